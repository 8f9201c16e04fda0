import type { Definition, Engine } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { takeNamedLock } from '../postgres/named-lock.js';
import type { Postgres, Sql, Transaction } from '../postgres/postgres.js';
import type { Address } from '../table.js';
import { loadDefinition, storeDefinition, type StoredDefinition } from './definitions.js';
import { contend, lockPipeline } from './lock.js';

/** A pipeline as the ledger knows it. */
export interface Entry {
  readonly id: number;
  readonly uid: string;
  readonly name: string;
  readonly address: Address;
  readonly revision: number;
  readonly definition: Definition;
  /** How many columns it began with. */
  readonly firstWidth: number;
  /** Which table of that name was claimed. Null until one is. */
  readonly identity: string | null;
  /** The last batch when the entry was read. */
  readonly batch: number;
  readonly committedAt: Date | null;
  /** Why a worker last gave up on it, until one starts it again. */
  readonly halted: string | null;
  /** Set if a rebuild made it: what was asked of that, and when it took the pipeline's name. */
  readonly rebuildRequest: string | null;
  readonly rebuiltAt: Date | null;
  /** The user has said that the job began with no state at its first offsets. */
  readonly isRestart: boolean;
  /** The ledger keeps its event time. */
  readonly hasWindow: boolean;
  /** Set while ClickHouse has yet to follow the ledger in a rebuild's swap. The identity is null until it has. */
  readonly swap: Swap | null;
}

export interface Swap {
  /** The table that has the new rows, in the same database. */
  readonly table: string;
  /** The uid of the entry whose couriers wrote the old rows. */
  readonly former: string;
}

export interface Revision {
  readonly definition: Definition;
  /** Each partition's offset when it came into force. A partition that is absent was added later. */
  readonly began: Readonly<Record<number, number | undefined>>;
}

type EntryRow = Omit<Entry, 'address' | 'definition' | 'committedAt' | 'rebuiltAt'> & {
  engine: Engine;
  schema: string;
  table: string;
  definition: StoredDefinition;
  committed_at: string | null;
  rebuilt_at: string | null;
};

/** A rebuild fills a shadow: an entry with a table of its own. No pipeline's name has a space. */
export const shadowName = (name: string): string => `${name} rebuild`;

/** The name that the user knows, given a pipeline's or its shadow's. */
export const configuredName = (name: string): string => name.split(' ')[0];

export async function findEntry(sql: Sql, name: string): Promise<Entry | undefined> {
  const rows = await sql.query<EntryRow>(
    `SELECT id, uid, name, engine, target_schema AS schema, target_table AS table, p.revision, definition, batch, halted,
       coalesce(table_oid::oid::text, table_identity) AS identity, to_json(committed_at) AS committed_at,
       rebuild_request AS "rebuildRequest", to_json(rebuilt_at) AS rebuilt_at, is_restart AS "isRestart", swap,
       EXISTS (SELECT FROM trueup.event_times WHERE pipeline = p.id) AS "hasWindow",
       (SELECT json_array_length(definition -> 'columns') FROM trueup.revisions WHERE pipeline = p.id AND revision = 1) AS "firstWidth"
     FROM trueup.pipelines p JOIN trueup.revisions r ON (r.pipeline, r.revision) = (p.id, p.revision)
     WHERE name = $1`,
    [name],
  );
  return rows.map(({ engine, schema, table, definition, committed_at, rebuilt_at, ...rest }) => ({
    ...rest,
    address: { engine, schema, table },
    definition: loadDefinition(definition),
    committedAt: committed_at === null ? null : new Date(committed_at),
    rebuiltAt: rebuilt_at === null ? null : new Date(rebuilt_at),
  }))[0];
}

/** Runs `work` with the pipeline's entry, while no other worker can register, commit to or reset the pipeline. */
export function withEntry<T>(
  postgres: Postgres,
  name: string,
  work: (sql: Transaction, entry?: Entry) => Promise<T>,
): Promise<T> {
  return contend(postgres, name, true, async (sql) => {
    // A new pipeline has no row to lock.
    await takeNamedLock(sql, `trueup register ${name}`);
    await lockPipeline(sql, name);
    return work(sql, await findEntry(sql, name));
  });
}

/** The entry of a pipeline that has a table. */
export async function requireEntry(sql: Sql, name: string): Promise<Entry> {
  const entry = await findEntry(sql, name);
  if (entry?.identity) return entry;
  if (entry?.swap) throw new Refusal(`A rebuild was cut off in its swap. Run "trueup run ${name} --once" to finish that.`);
  throw new Refusal(`This pipeline has not run yet. Run "trueup run ${name} --once" first.`);
}

export async function ownerOf(sql: Sql, { engine, schema, table }: Address): Promise<string | undefined> {
  const rows = await sql.query<{ name: string }>(
    'SELECT name FROM trueup.pipelines WHERE (engine, target_schema, target_table) = ($1, $2, $3)',
    [engine, schema, table],
  );
  return rows[0]?.name;
}

export async function insertEntry(
  sql: Sql,
  name: string,
  { engine, schema, table }: Address,
  definition: Definition,
): Promise<void> {
  await sql.query(
    `WITH made AS (INSERT INTO trueup.pipelines (name, engine, target_schema, target_table) VALUES ($1, $2, $3, $4) RETURNING id)
     INSERT INTO trueup.revisions SELECT id, 1, $5::text::json, '{}' FROM made`,
    [name, engine, schema, table, storeDefinition(definition)],
  );
}

export async function setIdentity(sql: Sql, { id, address }: Entry, identity: string): Promise<void> {
  const assignment = address.engine === 'postgres' ? 'table_oid = $2::text::oid' : 'table_identity = $2';
  await sql.query(`UPDATE trueup.pipelines SET ${assignment}, swap = NULL WHERE id = $1`, [id, identity]);
}

/** Needs the pipeline's lock. */
export async function reviseDefinition(sql: Sql, { id }: Entry, definition: Definition): Promise<void> {
  await sql.query(
    `WITH moved AS (UPDATE trueup.pipelines SET revision = revision + 1 WHERE id = $1 RETURNING revision)
     INSERT INTO trueup.revisions
     SELECT $1, revision, $2::text::json,
       (SELECT coalesce(json_object_agg(partition, next_offset), '{}') FROM trueup.positions WHERE pipeline = $1)
     FROM moved`,
    [id, storeDefinition(definition)],
  );
}

/** Oldest first. */
export async function readRevisions(sql: Sql, { id }: Entry): Promise<Revision[]> {
  const rows = await sql.query<{ definition: StoredDefinition; began: Revision['began'] }>(
    'SELECT definition, began FROM trueup.revisions WHERE pipeline = $1 ORDER BY revision',
    [id],
  );
  return rows.map(({ definition, began }) => ({ definition: loadDefinition(definition), began }));
}

export async function setHalted(sql: Sql, name: string, reason: string | null): Promise<void> {
  await sql.query('UPDATE trueup.pipelines SET halted = $2 WHERE name = $1 AND halted IS DISTINCT FROM $2', [name, reason]);
}

/** Drops all that the ledger holds of the pipeline's rows. */
export async function forgetKeys(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<void> {
  for (const table of ['side_rows', 'key_rows', 'sessions'])
    await sql.query(`DELETE FROM trueup.${table} WHERE pipeline = $1`, [id]);
}

/** Forgets the pipeline, all but its audit log. */
export async function deleteEntry(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('DELETE FROM trueup.pipelines WHERE id = $1', [id]);
  await forgetKeys(sql, { id });
  for (const table of ['suspects', 'unsettled_keys', 'wrong_keys', 'units', 'unit_keys'])
    await sql.query(`DELETE FROM trueup.${table} WHERE pipeline = $1`, [id]);
  await sql.query(`DROP TABLE IF EXISTS ${foldTable(id)}`);
}

export function foldTable(id: number): string {
  return `trueup.fold_${id}`;
}
