/** A rebuild in the ledger: a shadow entry, which in the end takes the pipeline's name. */
import type { Positions } from '../../changelog/messages.js';
import type { Definition } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import type { Postgres, Sql } from '../postgres/postgres.js';
import type { Address } from '../table.js';
import { storeDefinition } from './definitions.js';
import { outlasting } from './lock.js';
import { deleteEntry, findEntry, insertEntry, shadowName, type Entry, type Swap } from './pipelines.js';
import { insertOrigins } from './positions.js';

/** Where a pipeline's rows belong, and what they are. */
export type Place = Pick<Entry, 'address' | 'definition'>;

/** Where a rebuild begins to read. */
export interface Beginning {
  readonly origins: Positions;
  readonly isRestart: boolean;
}

/** Rebuilds and resets of one pipeline exclude each other. A rebuild may take hours, so the second does not wait. */
export function withoutRebuild<T>(postgres: Postgres, name: string, work: () => Promise<T>): Promise<T> {
  function refuse(): never {
    throw new Refusal('A rebuild or a reset of this pipeline is running. Wait for it to end, or stop it.');
  }
  return outlasting((it) => postgres.exclusively(`trueup rebuild ${name}`, refuse, it), work);
}

export async function isRebuilding(sql: Sql, name: string): Promise<boolean> {
  const found = 'SELECT FROM trueup.pipelines WHERE name = $2 OR (name = $1 AND swap IS NOT NULL)';
  return (await sql.query(found, [name, shadowName(name)])).length > 0;
}

export async function insertShadow(
  sql: Sql,
  name: string,
  { address, definition }: Place,
  request: string,
  { origins, isRestart }: Beginning,
): Promise<void> {
  await insertEntry(sql, shadowName(name), address, definition);
  const [made] = await sql.query<{ id: number }>(
    'UPDATE trueup.pipelines SET rebuild_request = $2, is_restart = $3 WHERE name = $1 RETURNING id',
    [shadowName(name), request, isRestart],
  );
  await insertOrigins(sql, made, 0, origins);
}

/** Whether taking the shadow's place now would take the table back in time. */
export async function isBehind(sql: Sql, shadow: Entry, old: Entry): Promise<boolean> {
  const behind = await sql.query(
    `SELECT FROM trueup.positions o LEFT JOIN trueup.positions s ON (s.pipeline, s.partition) = ($1, o.partition)
     WHERE o.pipeline = $2 AND o.next_offset > coalesce(s.next_offset, 0) LIMIT 1`,
    [shadow.id, old.id],
  );
  return behind.length > 0;
}

/** The shadow becomes the pipeline, with no table yet. The old entry's workers can commit nothing more, since its uid is gone. */
export async function promote(
  sql: Sql,
  name: string,
  shadow: Entry,
  to: { readonly address: Address; readonly definition: Definition; readonly swap?: Swap },
): Promise<void> {
  const old = await findEntry(sql, name);
  if (old) await deleteEntry(sql, old);
  await sql.query(
    `WITH revised AS (UPDATE trueup.revisions SET definition = $6::text::json WHERE pipeline = $1)
     UPDATE trueup.pipelines SET name = $2, target_schema = $3, target_table = $4, swap = $5::text::json, table_oid = NULL,
       table_identity = NULL, halted = NULL, rebuilt_at = clock_timestamp()
     WHERE id = $1`,
    [
      shadow.id,
      name,
      to.address.schema,
      to.address.table,
      to.swap ? JSON.stringify(to.swap) : null,
      storeDefinition(to.definition),
    ],
  );
}

/** The retractions that an upsert table holds aside for want of their rows. */
export async function countEarlyRetractions(sql: Sql, { id }: Entry): Promise<number> {
  const query = 'SELECT count(*) FROM trueup.side_rows WHERE pipeline = $1 AND count < 0';
  return (await sql.query<{ count: number }>(query, [id]))[0].count;
}

/** Whether a rebuild has put another entry in the place of this one. */
export async function wasRebuilt(sql: Sql, { name, uid }: Entry): Promise<boolean> {
  const query = 'SELECT FROM trueup.pipelines WHERE name = $1 AND uid <> $2 AND rebuilt_at IS NOT NULL';
  return (await sql.query(query, [name, uid])).length > 0;
}
