/** The product's commands without a process for each, for tests that make many runs. */
import { join } from 'node:path';
import { auditPipeline } from '../../auditor/audit.js';
import { jsonWriter } from '../../changelog/row-json.js';
import { replayLetters } from '../../cli/commands/dead-letters.js';
import { loadConfig } from '../../cli/config/load.js';
import { choose, withContext, type Context } from '../../cli/context.js';
import { runPipeline } from '../../connector/run.js';
import { SILENT } from '../../runtime/log.js';
import { readFindings, readRuns } from '../../store/ledger/audit-log.js';
import { openLetters, readLetters } from '../../store/ledger/dead-letters.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { openTable } from '../../store/tables.js';
import type { Project } from './project.js';

function commands(project: Project, context: Context) {
  const { stores, log, retry } = context;
  const current = (name: string) => choose(loadConfig(join(project.folder, 'trueup.yaml'), {}), [name])[0];
  return {
    context,
    /** As it is configured now. */
    pipeline: current,
    /** Keeps nothing from an earlier run but the connections. */
    async run(name: string) {
      const [stopping, abandoned] = [new AbortController().signal, new AbortController().signal];
      const pipeline = current(name);
      return runPipeline(
        { stores, log, retry, pipelineCount: 1, stopping, abandoned },
        pipeline,
        await context.source(pipeline),
        true,
      );
    },
    async replay(name: string, ids?: number[]) {
      return replayLetters(context, current(name), ids);
    },
    /** The open dead letters. */
    async letters(name: string) {
      const postgres = await stores.ledger();
      const entry = await requireEntry(postgres, name);
      return readLetters(postgres, entry, (await openLetters(postgres, entry)).flat());
    },
    /** As sorted lines of JSON. */
    async rows(name: string) {
      const entry = await requireEntry(await stores.ledger(), name);
      const lines: string[] = [];
      const { columns } = entry.definition;
      await (await openTable(stores, entry)).live(columns, async (rows) => lines.push(...rows.map(jsonWriter(columns))) >= 0);
      return lines.sort();
    },
    /** Follows the input until the result is called. */
    follow(name: string) {
      const [stop, pipeline] = [new AbortController(), current(name)];
      const worker = { stores, log, retry, pipelineCount: 1, stopping: stop.signal, abandoned: new AbortController().signal };
      const running = context.source(pipeline).then((source) => runPipeline(worker, pipeline, source, false));
      const ended = running.catch((error) => (error === stop.signal.reason ? undefined : Promise.reject(error)));
      return () => (stop.abort(), ended);
    },
    /** `onWait` is called when the audit begins to watch its suspects. */
    async audit(name: string, { onWait, signal }: { onWait?: () => unknown; signal?: AbortSignal } = {}) {
      const info = (text: unknown) => void (String(text).includes('may only be behind') && onWait?.());
      const listening: typeof log = Object.assign(Object.create(log), { info, child: () => listening });
      const run = await auditPipeline({ ...context, log: listening, signal }, current(name));
      const [result] = await readRuns(await stores.ledger(), [name], 1, run);
      const findings = (await readFindings(await stores.ledger(), run)).map(({ key, expected, actual, ...rest }) => ({
        ...rest,
        key: JSON.parse(key),
        expected: JSON.parse(expected),
        actual: JSON.parse(actual),
      }));
      return { ...result, findings };
    },
  };
}

export type InProcess = ReturnType<typeof commands>;

/** The project's pipelines may be configured anew meanwhile, but not its servers. */
export function inProcess<T>(project: Project, work: (trueup: InProcess) => Promise<T>): Promise<T> {
  const config = loadConfig(join(project.folder, 'trueup.yaml'), {});
  return withContext(config, SILENT, false, (context) => work(commands(project, context)));
}
