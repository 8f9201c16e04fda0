/** Workers in this process, each with connections of its own. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { work, type RunOptions } from '../../cli/commands/run.js';
import { loadConfig } from '../../cli/config/load.js';
import { withContext, type Context } from '../../cli/context.js';
import { add, until, type Project } from '../product/project.js';

/** Short leases, and with them short pauses between two looks at a queue. */
export const QUICK = { timeouts: { frozen: '2s', backoff: '200ms' } };

/** Configures a pipeline of one row for each name, with those `audit` settings. */
export function configure(project: Project, audits: Record<string, object>, settings = {}): Project {
  // A worker that met the file half rewritten would halt.
  if (!existsSync(join(project.folder, 'in.jsonl'))) project.write('in.jsonl', `${add({ id: 1, note: 'a private value' })}\n`);
  const pipeline = (table: string, audit: object) => ({
    from: { file: 'in.jsonl' },
    format: 'debezium-json',
    changelog: 'retract',
    key: ['id'],
    columns: { id: 'INT NOT NULL', note: 'STRING' },
    into: { engine: 'postgres', table },
    audit,
  });
  const pipelines = Object.entries(audits).map(([name, audit]) => [name, pipeline(name, audit)]);
  return project.configure(Object.fromEntries(pipelines), settings);
}

export function logged<T>(project: Project, lines: string[], act: (context: Context) => Promise<T>): Promise<T> {
  const log = pino({ level: 'debug' }, { write: (line) => void lines.push(line) });
  return withContext(loadConfig(join(project.folder, 'trueup.yaml'), {}), log, true, act);
}

export function startWorker(project: Project, options: RunOptions = {}, names: string[] = []) {
  const [stopping, lines] = [new AbortController(), [] as string[]];
  const signals = { stopping: stopping.signal, abandoned: new AbortController().signal };
  let context: Context;
  const ended = logged(project, lines, (it) => work((context = it), names, options, signals));
  const stop = () => (stopping.abort(), ended);
  onTestFinished(async () => void (await stop().catch(() => undefined)));
  const count = (text: string) => lines.filter((line) => line.includes(text)).length;
  return {
    ended,
    stop,
    count,
    said: (text: string, times = 1) => until(`the worker says "${text}"`, () => count(text) >= times),
    query: async (sql: string) => (await context.stores.ledger()).query(sql),
  };
}

export interface Run {
  verdict: string | null;
  began: Date;
  ended: Date;
}

export function runsOf(project: Project, name: string): Promise<Run[]> {
  const runs = project.query(
    'postgres',
    `SELECT verdict, started_at AS began, finished_at AS ended FROM trueup.audit_runs r
     LEFT JOIN trueup.audit_results x ON x.run = r.id WHERE r.pipeline = '${name}' ORDER BY r.id`,
  ) as Promise<unknown> as Promise<Run[]>;
  return runs.catch((error) => (error.code === '42P01' ? [] : Promise.reject(error)));
}

export async function verdictsOf(project: Project, name: string): Promise<(string | null)[]> {
  return (await runsOf(project, name)).map(({ verdict }) => verdict);
}

/** Waits until so many more audits have matched. */
export async function matches(project: Project, name: string, more = 1): Promise<void> {
  const count = async () => (await verdictsOf(project, name)).filter((it) => it === 'match').length;
  const goal = (await count()) + more;
  await until(`${name} has matched ${goal} times`, async () => (await count()) >= goal);
}

export async function hasMatched(project: Project, name: string): Promise<void> {
  await until(`${name} has matched`, async () => (await verdictsOf(project, name)).includes('match'));
}
