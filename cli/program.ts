/** The commands and their flags. A command's code is loaded only when it runs. */
import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Engine } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import { packageFile } from '../runtime/package-file.js';
import type { AuditOptions } from './commands/audit.js';
import type { DeadLetterOptions } from './commands/dead-letters.js';
import type { FindingsOptions } from './commands/findings.js';
import type { InitOptions } from './commands/init.js';
import type { LogOptions } from './commands/log.js';
import type { RebuildOptions } from './commands/rebuild.js';
import type { RepairOptions } from './commands/repair.js';
import type { RunOptions } from './commands/run.js';
import type { Context } from './context.js';
import { EXIT, type Exit } from './exit.js';
import { LOG_LEVELS, logFault, openLog } from './log.js';

const AFTER_HELP = `
Without a pipeline's name, a command covers all of them. Results go to standard output, and logs to standard error.

Exit status: 0 done, or the audit matched; 1 drift; 2 an error; 3 the audit was inconclusive.`;

interface Json {
  readonly json?: boolean;
}

function version(): string {
  const file = packageFile('package.json');
  return file ? (JSON.parse(readFileSync(file, 'utf8')) as { version: string }).version : 'unknown';
}

function count(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above zero.');
}

export async function runProgram(argv: readonly string[]): Promise<Exit> {
  let status: Exit = EXIT.done;
  const program = new Command('trueup')
    .description('Keeps a Postgres or ClickHouse table equal to a retraction changelog, and proves it.')
    .version(version())
    .option('-c, --config <file>', 'the configuration (default: trueup.yaml)')
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError('See "trueup --help".')
    .addHelpText('after', AFTER_HELP)
    .exitOverride();
  const common = (): { config?: string; logLevel: string } => program.opts();
  const command = (usage: string, description: string): Command => program.command(usage).description(description);
  const withJson = (usage: string, description: string): Command =>
    command(usage, description).option('--json', 'one JSON object a line');

  async function logged(work: (log: Log) => Promise<Exit>): Promise<void> {
    const log = await openLog(common().logLevel);
    status = await work(log).catch((error: unknown) => (logFault(log, error), EXIT.error));
  }

  const configured = (work: (context: Context) => Promise<Exit>, isPatient = false): Promise<void> =>
    logged(async (log) => {
      const [{ loadConfig }, { withContext }] = await Promise.all([import('./config/load.js'), import('./context.js')]);
      return withContext(loadConfig(common().config ?? 'trueup.yaml', process.env), log, isPatient, work);
    });

  command('demo', 'tell the whole story on embedded engines, and leave a configuration in ./trueup-demo')
    .option('--serve', 'then keep it running, with its status page, until Ctrl-C')
    .action(({ serve = false }: { serve?: boolean }) =>
      logged(async (log) => (await import('./commands/demo.js')).demo(common().config, serve, log)),
    );

  command('init [name]', "sample a topic or a file, or read the job's DDL, and write a configuration")
    .option('--topic <topic>', 'the topic to sample')
    .option('--brokers <addresses>', 'host:port, with commas between several')
    .option('--file <file>', 'a file with one message a line')
    .option('--kcat <file>', 'a dump made by kcat -J')
    .option('--ddl <file>', "the job's Flink SQL with its CREATE TABLE, or - for standard input")
    .option('--table <name>', "which of the DDL's tables, or of the input's source tables")
    .addOption(new Option('--engine <engine>', 'where the table goes').choices(['postgres', 'clickhouse']).default('postgres'))
    .option('--registry <url>', 'the schema registry, for Avro')
    .option('--sample <count>', 'how many records to read', count, 20_000)
    .action((name: string | undefined, options: InitOptions) =>
      logged(async (log) => (await import('./commands/init.js')).init(common().config ?? 'trueup.yaml', name, options, log)),
    );

  command('check [names...]', 'test the configuration, connections, privileges and tables, and write nothing')
    .option('--ddl', 'print the statements that make the tables')
    .action((names: string[], { ddl = false }: { ddl?: boolean }) =>
      configured(async (it) => (await import('./commands/check.js')).check(it, names, ddl)),
    );

  command('run [names...]', 'create what is missing, apply changes, and run scheduled audits')
    .option('--once', "stop at the input's current end, and run no audit")
    .addOption(new Option('--only <part>', 'only apply changes, or only run scheduled audits').choices(['connector', 'auditor']))
    .action((names: string[], options: RunOptions) =>
      configured(async (context) => (await import('./commands/run.js')).run(context, names, options), true),
    );

  withJson('audit [names...]', 'compare the table with the changelog and the source, and write the audit log')
    .option('--restart-fold', 'first take the table as right, when records have expired before an audit read them')
    .action((names: string[], options: AuditOptions) =>
      configured(async (it) => (await import('./commands/audit.js')).audit(it, names, options)),
    );

  withJson('findings <name>', 'show the wrong rows that the latest audit found')
    .option('--run <number>', 'those of this run of the audit log', count)
    .addOption(
      new Option('--cause <cause>', 'only those of this cause').choices(['sink', 'rejected', 'job', 'late', 'unsettled']),
    )
    .option('--limit <count>', 'how many keys of each cause (default: 10, and with --json all that the log has)', count)
    .action((name: string, options: FindingsOptions) =>
      configured(async (it) => (await import('./commands/findings.js')).findings(it, name, options)),
    );

  withJson('repair <name>', "show the fix for the latest audit's findings")
    .option('--apply', 'make it, and audit again')
    .action((name: string, options: RepairOptions) =>
      configured(async (it) => (await import('./commands/repair.js')).repair(it, name, options)),
    );

  command('rebuild <name>', "fill a new table from the input, and swap it for the pipeline's")
    .addOption(
      new Option('--from <start>', 'earliest, latest, or a time with its zone (default: where the table began)').conflicts(
        'offsets',
      ),
    )
    .option('--offsets <offsets>', 'the first offset of every partition, such as 0:120,1:340')
    .option('--force', 'swap even if the result looks wrong, or something on the old table would be lost')
    .addOption(new Option('--abandon', 'drop an unfinished rebuild').conflicts(['from', 'offsets', 'force']))
    .action((name: string, options: RebuildOptions) =>
      configured(async (it) => (await import('./commands/rebuild.js')).rebuildPipeline(it, name, options), true),
    );

  withJson('log [names...]', 'show the audit log, newest first')
    .option('--limit <count>', 'how many runs', count, 20)
    .option('--repairs', 'only repairs, rebuilds and restarts of the fold')
    .action((names: string[], options: LogOptions) =>
      configured(async (it) => (await import('./commands/log.js')).showLog(it, names, options)),
    );

  withJson('status [names...]', 'show positions, lag and the latest verdict').action((names: string[], { json = false }: Json) =>
    configured(async (it) => (await import('./commands/status.js')).status(it, names, json)),
  );

  withJson('lateness <name>', 'show how late events and revisions came, and what a longer lateness would have kept').action(
    (name: string, { json = false }: Json) =>
      configured(async (it) => (await import('./commands/lateness.js')).lateness(it, name, json)),
  );

  withJson('dead-letters <name>', 'show the rejected records, or deal with them')
    .addOption(new Option('--replay', 'try them again under the present configuration').conflicts('discard'))
    .option('--discard', 'give them up')
    .option('--id <id>', 'only the one with this id; may be repeated', (text, ids: number[] = []) => [...ids, count(text)])
    .action((name: string, options: DeadLetterOptions) =>
      configured(async (it) => (await import('./commands/dead-letters.js')).deadLetters(it, name, options)),
    );

  command('export <name>', 'print the live rows as JSON Lines')
    .option('--corrected', 'with the corrections that are in force')
    .action((name: string, { corrected = false }: { corrected?: boolean }) =>
      configured(async (it) => (await import('./commands/export.js')).exportRows(it, name, corrected)),
    );

  withJson('sql <statement>', 'run one statement on an engine, embedded or not, and print the rows')
    .addOption(new Option('--engine <engine>', 'where to run it').choices(['postgres', 'clickhouse']).makeOptionMandatory())
    .action((statement: string, options: Json & { engine: Engine }) =>
      configured(async (it) => (await import('./commands/sql.js')).runSql(it, statement, options)),
    );

  command('reset <name>', "drop a pipeline's table and positions, so that the next run starts afresh")
    .option('--apply', 'do it; without this it only says what it would do')
    .action((name: string, { apply = false }: { apply?: boolean }) =>
      configured(async (it) => (await import('./commands/reset.js')).resetPipeline(it, name, apply)),
    );

  await program.parseAsync(argv);
  return status;
}
