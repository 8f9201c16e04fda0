import { cpSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { parse, parseDocument } from 'yaml';
import { openTopics, uniqueName } from '../kafka/topics.js';
import { ENGINES, jsonLines, KAFKA, Project, start, type Engine, type Row, type Running } from '../product/project.js';
import { queryPostgres } from '../servers/index.js';
import { runProgram } from '../servers/programs.js';
import { launch } from '../servers/server.js';

const EXAMPLES = fileURLToPath(new URL('../../examples', import.meta.url));
const QUICK_JVM = ['-Xmx768m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];
const PATIENCE_MS = 240_000;

interface Pipeline {
  into: { table: string };
  audit: { source: { query: string } };
}

export const exampleText = (path: string) => readFileSync(join(EXAMPLES, path), 'utf8');

export type Example = Awaited<ReturnType<typeof buildExample>>;

/** A copy of an example's folder, built as its README says, with topics and databases of its own. `shop` is the source's URL. */
export async function buildExample(name: string, shop: string, variables: Record<string, string> = {}) {
  const project = await Project.onServers();
  const { folder, settings } = project;
  const isLeftOver = (path: string) => ['target', 'state', 'connect.offsets'].includes(basename(path));
  cpSync(join(EXAMPLES, name), folder, { recursive: true, filter: (path) => !isLeftOver(path) });
  await runProgram('mvn', ['-B', '-q', 'dependency:copy-dependencies'], {
    cwd: folder,
    env: { MAVEN_OPTS: QUICK_JVM.join(' '), ...process.env },
  });

  const prefix = uniqueName();
  const databases = { DATABASE_URL: settings.postgres!, CLICKHOUSE_URL: settings.clickhouse!, SHOP_DB: shop };
  const env = { KAFKA, PREFIX: prefix, ...databases, ...variables };
  const pipelines: Record<string, Pipeline> = parse(exampleText(`${name}/trueup.yaml`), { merge: true }).pipelines;
  const topics = await openTopics([KAFKA]);
  onTestFinished(async () => {
    const made = (await topics.admin.listTopics()).filter((topic) => topic.startsWith(prefix));
    for (const topic of made) await topics.remove(topic);
    await topics.close();
  });
  let worker: Running | undefined;
  let producerLog = () => '';

  async function until(what: string, holds: () => unknown): Promise<void> {
    for (const began = Date.now(); !(await holds()); await sleep(200)) {
      if (Date.now() - began > PATIENCE_MS || (worker && worker.child.exitCode !== null))
        throw new Error(`Gave up waiting until ${what}.\ntrueup:\n${worker?.log()}\nThe producer:\n${producerLog()}`);
    }
  }

  async function demand(...args: string[]): Promise<string> {
    const { status, stdout, log } = await start(args, folder, env).ended;
    expect(status, `trueup ${args.join(' ')}\n${log}\n${stdout}`).toBe(0);
    return stdout;
  }

  const queryOf = (table: string) => Object.values(pipelines).find(({ into }) => into.table === table)!.audit.source.query;

  return {
    prefix,
    topics,
    until,
    demand,
    call: (...args: string[]) => start(args, folder, env).ended,
    query: (engine: Engine, sql: string) => project.query(engine, sql),
    javac: (file: string) => runProgram('javac', ['-cp', 'target/dependency/*', '-d', 'target', file], { cwd: folder }),

    /** Starts the producer, and returns once it has logged `ready`. */
    async java(args: string[], ready: string) {
      const producer = await launch(
        {
          name,
          folder,
          program: 'java',
          args: [...QUICK_JVM, `-Djava.io.tmpdir=${folder}`, '-cp', 'target:target/dependency/*', ...args],
          options: { env: { ...process.env, ...env } },
          stopSignal: 'SIGTERM',
          isReady: (log) => log.includes(ready),
        },
        {},
      );
      onTestFinished(producer.kill);
      producerLog = () => readFileSync(producer.logFile, 'utf8').slice(-4000);
      return producer;
    },

    follow() {
      worker = start(['run'], folder, env);
    },

    /** Waits until `table` has as many rows as its source in both engines, and the same sum in each of `columns`. */
    async arrival(table: string, columns: string[]): Promise<void> {
      const sums = ['count(*) AS n', ...columns.map((column) => `sum(${column}) AS sum_${column}`)].join();
      const numbers = (rows: Row[]) => rows.flatMap(Object.values).map(Number).join();
      const expected = numbers(await queryPostgres(shop, `SELECT ${sums} FROM (${queryOf(table)}) AS source`));
      for (const engine of ENGINES) {
        const actual = () => project.query(engine, `SELECT ${sums} FROM ${table}_live`).then(numbers, () => 'no table');
        await until(`${table} in ${engine} sums to ${expected}`, async () => (await actual()) === expected);
      }
    },

    /** Audits every pipeline beside the worker, which then stops. `rows` is by table. */
    async expectMatch(rows: Record<string, number>): Promise<void> {
      const matches = Object.entries(pipelines).map(([pipeline, { into }]) => ({
        pipeline,
        verdict: 'match',
        table_rows: rows[into.table],
        source_rows: rows[into.table],
        dead_letters: 0,
      }));
      expect(jsonLines(await demand('audit', '--json'))).toMatchObject(matches);
      worker?.child.kill('SIGTERM');
      expect(await worker?.ended).toMatchObject({ status: 0 });
    },

    /** What `init` writes for the topic runs as it is, and gives the rows of `table`'s source. `columns` names them as `init` does. */
    async expectInitToServe(topic: string, table: string, columns = '*'): Promise<void> {
      const [pipeline, file] = [`guessed_${table}`, `guessed-${table}.yaml`];
      project.write(file, 'postgres: ${DATABASE_URL}\n');
      await demand('init', pipeline, '--topic', `${prefix}.${topic}`, '--brokers', KAFKA, '--config', file);
      const written = parseDocument(readFileSync(join(folder, file), 'utf8'));
      const source = { postgres: shop, query: `SELECT ${columns} FROM (${queryOf(table)}) AS source` };
      written.setIn(['pipelines', pipeline, 'audit'], { source });
      project.write(file, String(written));
      await demand('run', '--once', '--config', file);
      expect(jsonLines(await demand('audit', '--json', '--config', file))).toMatchObject([{ verdict: 'match', dead_letters: 0 }]);
    },
  };
}
