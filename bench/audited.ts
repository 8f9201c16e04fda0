/** A source table, and a pipeline's table that has the same rows, for an auditor to compare. */
import type { Engine } from '../changelog/pipeline.js';
import { queryPostgres } from '../test/servers/postgres.js';
import { query } from './check.js';
import { TABLE } from './contenders/contender.js';
import { copyRows } from './contenders/postgres-rows.js';
import { KEY, namesOf } from './input/columns.js';
import type { Workload } from './input/workloads.js';
import { startNode } from './node-process.js';
import { commandOf, runOnce } from './product.js';
import { SERVERS, type Databases, type Rig } from './rig.js';
import { cpuSeconds, type Usage } from './usage.js';

export interface Audited {
  readonly rig: Rig;
  readonly engine: Engine;
  readonly workload: Workload;
  /** The URL of a Postgres database of its own. */
  readonly source: string;
  readonly target: Databases;
}

export interface Found extends Required<Usage> {
  /** How many wrong rows it reported. */
  readonly wrong: number;
}

/** `cpuSeconds` are those of the process and of the servers. */
export interface Timed extends Found {
  readonly seconds: number;
}

/** Gives `use` each engine's table in turn. */
export function withAudited(
  rig: Rig,
  engines: readonly Engine[],
  workload: Workload,
  use: (it: Audited) => Promise<void>,
): Promise<void> {
  const { columns } = workload;
  return rig.withDatabases(async ({ postgres: source }) => {
    await queryPostgres(
      source,
      `CREATE TABLE ${TABLE} (${columns.map(({ name, type }) => `${name} ${type.replace('STRING', 'text')}`).join()})`,
    );
    await copyRows(source, workload);
    const [topic] = await Promise.all([
      rig.topics.holding(workload),
      queryPostgres(source, `ALTER TABLE ${TABLE} ADD PRIMARY KEY (${KEY.name})`),
    ]);
    for (const engine of engines) {
      await rig.withDatabases(async (target) => {
        await runOnce(rig, target, [{ topic, engine, table: TABLE, columns }]);
        await use({ rig, engine, workload, source, target });
      });
    }
  });
}

/** Leaves no vacuum or merge to come in the middle of a run. */
export async function putAtRest({ rig, engine, source, target }: Audited): Promise<void> {
  await Promise.all([source, target.postgres].map((url) => queryPostgres(url, 'VACUUM ANALYZE')));
  if (engine === 'clickhouse')
    await query(target, engine, `OPTIMIZE TABLE ${TABLE} FINAL SETTINGS optimize_skip_merged_partitions = 1`);
  await rig.settle();
}

/** Changes one value in these rows of the target, and says how many they are. */
export async function spoil({ engine, target }: Audited, where: string): Promise<number> {
  const change = `customer = 'wrong' WHERE ${where}`;
  const statement =
    engine === 'postgres' ? `UPDATE ${TABLE} SET ${change}` : `ALTER TABLE ${TABLE} UPDATE ${change} SETTINGS mutations_sync = 2`;
  await query(target, engine, statement);
  const [{ rows }] = await query<{ rows: string }>(
    target,
    engine,
    `SELECT count(*) AS rows FROM ${TABLE} WHERE customer = 'wrong'`,
  );
  return Number(rows);
}

/** `trueup audit`, which must lay every wrong row at the door of `cause`. With `job`, every row of the source is wrong. */
export async function trueupAudit(
  { rig, engine, workload, source, target }: Audited,
  cause: 'sink' | 'job' = 'sink',
): Promise<Found> {
  const { columns } = workload;
  const list = cause === 'job' ? namesOf(columns).replace('quantity', 'quantity + 1 AS quantity') : namesOf(columns);
  const audit = {
    source: { postgres: source, query: `SELECT ${list} FROM ${TABLE}` },
    ...(cause === 'job' && { patience: '1ms' }),
  };
  const route = { topic: await rig.topics.holding(workload), engine, table: TABLE, columns, audit };
  const running = startNode(commandOf(rig, target, [route], 'audit', '--json'), { statuses: [0, 1] });
  const usage = await running.ended;
  const { causes } = JSON.parse(running.output()) as { causes: Record<string, number> };
  const isBlamedRightly = Object.entries(causes).every(([name, count]) => name === cause || count === 0);
  return { ...usage, wrong: isBlamedRightly ? causes[cause] : NaN };
}

export async function timed({ rig }: Audited, run: () => Promise<Found>): Promise<Timed> {
  const ofServers = () => SERVERS.reduce((sum, server) => sum + cpuSeconds(rig.pids[server]), 0);
  const [before, started] = [ofServers(), performance.now()];
  const found = await run();
  return { ...found, seconds: (performance.now() - started) / 1000, cpuSeconds: found.cpuSeconds + ofServers() - before };
}
