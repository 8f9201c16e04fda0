/** Small pipelines that are named after their table, and end in their engine's name. */
import { expect } from 'vitest';
import { add, ENGINES, jsonLines, Project, until, type Engine, type Running } from '../product/project.js';

export const FILE = 'orders.jsonl';
export const COLUMNS = { id: 'INT NOT NULL', total: 'INT' };
export const QUICK = { timeouts: { backoff: '100ms' } };

export const engineOf = (name: string): Engine => (name.endsWith('postgres') ? 'postgres' : 'clickhouse');
export const namesOf = (stem: string) => ENGINES.map((engine) => `${stem}_${engine}`);
export const [IN_POSTGRES, IN_CLICKHOUSE] = namesOf('orders');
export const BOTH = [IN_POSTGRES, IN_CLICKHOUSE];

export const orders = (...ids: number[]) => ids.map((id) => add({ id, total: id * 10 }));

export type Settings = { into?: object } & Record<string, unknown>;

/** A retract pipeline from `FILE` for each name, unless `settings` say otherwise. */
export function pipelines(names: readonly string[], settings: Settings = {}): Record<string, object> {
  const describe = (name: string) => ({
    from: { file: FILE },
    format: 'debezium-json',
    changelog: 'retract',
    key: ['id'],
    columns: COLUMNS,
    batch: { interval: '10ms' },
    ...settings,
    into: { engine: engineOf(name), table: name, ...settings.into },
  });
  return Object.fromEntries(names.map((name) => [name, describe(name)]));
}

/** A project whose pipelines have applied the orders 1 and 2. */
export async function applied(configured = pipelines(BOTH)): Promise<Project> {
  const project = (await Project.onServers(QUICK)).configure(configured);
  project.append(FILE, orders(1, 2));
  await project.demand('run', '--once');
  return project;
}

export async function idsIn(project: Project, name: string, relation = `${name}_live`): Promise<number[]> {
  return (await project.query(engineOf(name), `SELECT id FROM ${relation} ORDER BY id`)).map(({ id }) => Number(id));
}

export async function expectIds(project: Project, names: readonly string[], ids: readonly number[]): Promise<void> {
  for (const name of names) expect(await idsIn(project, name), name).toEqual(ids);
}

export async function outboxDepth(project: Project): Promise<number> {
  return Number((await project.query('postgres', 'SELECT count(*) FROM trueup.outbox'))[0].count);
}

export interface Watched extends Running {
  /** The error that each pipeline has logged so far. One of the whole process is under the empty name. */
  errors(): Record<string, string>;
  /** Waits for a condition, and fails with the log if the process ends first. */
  until(what: string, holds: () => unknown): Promise<void>;
  logs(pattern: RegExp): Promise<void>;
  /** Waits until the tables have just these rows, and no block is on its way. */
  reaches(names: readonly string[], ids: readonly number[]): Promise<void>;
  /** Demands the exit status 2, and gives the errors. */
  refusals(): Promise<Record<string, string>>;
  /** Sends SIGTERM, and demands the exit status 0. */
  stop(): Promise<void>;
}

export function watch(project: Project, ...args: string[]): Watched {
  const running = project.start(...args);
  let [stderr, hasEnded] = ['', false];
  running.child.stderr?.on('data', (piece) => (stderr += piece));
  void running.ended.then(() => (hasEnded = true));

  const watched: Watched = {
    ...running,
    errors() {
      const lines = jsonLines(stderr.slice(0, stderr.lastIndexOf('\n') + 1)).filter(({ level }) => level === 'error');
      return Object.fromEntries(lines.map(({ pipeline = '', msg }) => [pipeline, msg]));
    },
    until: (what, holds) =>
      until(what, async () => {
        const isLastLook = hasEnded;
        if (await holds()) return true;
        if (isLastLook) throw new Error('The process ended.');
      }).catch((error: Error) => Promise.reject(new Error(`Waiting until ${what}: ${error.message}\n${running.log()}`))),
    logs: (pattern) => watched.until(`the log has ${pattern}`, () => pattern.test(running.log())),
    reaches: (names, ids) =>
      watched.until(`the rows are ${ids.join()}`, async () => {
        const found = await Promise.all(names.map((name) => idsIn(project, name).catch(() => undefined)));
        return found.every((own) => own?.join() === ids.join()) && (await outboxDepth(project)) === 0;
      }),
    async refusals() {
      const { status, log } = await running.ended;
      expect(status, log).toBe(2);
      expect(log).not.toMatch(/Waiting for|bug in trueup/);
      return watched.errors();
    },
    async stop() {
      running.child.kill('SIGTERM');
      const { status, log } = await running.ended;
      expect(status, log).toBe(0);
    },
  };
  return watched;
}

export const refusalsOf = (project: Project, ...names: string[]) => watch(project, 'run', ...names, '--once').refusals();

/** What the errors are when just these pipelines were refused, with messages that match. */
export function saying(names: readonly string[], pattern: RegExp): Record<string, unknown> {
  return Object.fromEntries(names.map((name) => [name, expect.stringMatching(pattern)]));
}

/** Runs the command that each message names, with "earliest" for a time, and then the pipelines. */
export async function followRebuilds(project: Project, refusals: Record<string, string>): Promise<void> {
  await Promise.all(
    Object.entries(refusals).map(([name, message]) => {
      const command = /run "trueup (.*?)"/.exec(message)?.[1].replace('TIME', 'earliest').split(' ') ?? [];
      expect(command.slice(0, 2), message).toEqual(['rebuild', name]);
      return project.demand(...command);
    }),
  );
  await project.demand('run', ...Object.keys(refusals), '--once');
}
