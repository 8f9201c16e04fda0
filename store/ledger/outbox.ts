/** Committed blocks that ClickHouse may not have yet. Each names the one before it, so they form a chain. */
import { randomBytes } from 'node:crypto';
import type { Definition } from '../../changelog/pipeline.js';
import type { Mending } from '../mend.js';
import type { Sql } from '../postgres/postgres.js';
import { gone } from './commit.js';
import { loadDefinition, type StoredDefinition } from './definitions.js';
import { HELD_AT } from './holds.js';
import type { Entry } from './pipelines.js';

/** One row of a block, by which the block's arrival can be seen. A cell that is too long to look up is null. */
export interface Witness {
  readonly hash: string;
  readonly weight: number;
  readonly cells: readonly (string | null)[];
}

/** All about a block but its bytes. */
export interface Parcel {
  readonly batch: number;
  readonly id: string;
  readonly previous: string;
  /** The one that it was encoded by. */
  readonly definition: Definition;
  readonly witnesses: readonly Witness[];
  readonly isWitnessed: boolean;
  /** It has no rows, and stands for the removal of all that the table has. */
  readonly isEmptying: boolean;
  /** It has no block yet, only what a repair wants of the table. */
  readonly isMending: boolean;
  /** Whether another courier is at it, or an audit holds it back. */
  readonly isLeased: boolean;
  /** Whether the overlay is owed corrections of sessions, or their lifting, up to this batch. */
  readonly followsUnits: boolean;
}

export interface Lease {
  readonly tries: number;
  readonly tokenNumber: number;
  /** What the table's Watch noted before any try. */
  readonly witnessed: readonly unknown[];
}

const THE_BLOCK = 'pipeline = $1 AND batch = $2 AND id = $3';

/**
 * Returned by a statement that must outlive a crash, whatever the server's default. After a try that the ledger forgot, the
 * witnesses would be counted with the block already in the table, and it would look lost. The flush also saves the removal of
 * the block before, so the marker never gets ahead of the outbox.
 */
const DURABLY = `CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`;

/** The number of the batch, or 0 for the empty id that a chain starts from. */
export function batchOfBlock(id: string): number {
  return Number(id.split('-')[0]);
}

/** Gives the block's id. Its random part tells it from the block of the same number in a ledger that was restored. */
export async function enqueue(
  sql: Sql,
  entry: Entry,
  batch: number,
  block: Buffer | null,
  witnesses: readonly Witness[],
): Promise<string> {
  const id = `${batch}-${randomBytes(8).toString('hex')}`;
  await sql.query(
    `WITH moved AS (UPDATE trueup.pipelines SET last_block = $3 WHERE id = $1)
     INSERT INTO trueup.outbox (pipeline, batch, id, previous, revision, witnesses, block)
     SELECT $1, $2, $3, last_block, revision, $4::text::json, $5 FROM trueup.pipelines WHERE id = $1`,
    // The driver would copy the block once more for a parameter that came after it.
    [entry.id, batch, id, JSON.stringify(witnesses), block],
  );
  return id;
}

export async function enqueueMending(sql: Sql, entry: Entry, batch: number, mending: Mending): Promise<void> {
  const id = await enqueue(sql, entry, batch, null, []);
  await sql.query(`UPDATE trueup.outbox SET mending = $4::text::json WHERE ${THE_BLOCK}`, [
    entry.id,
    batch,
    id,
    JSON.stringify(mending),
  ]);
}

/** Undefined if it has become a block, or has gone. */
export async function readMending(sql: Sql, entry: Entry, { batch, id }: Parcel): Promise<Mending | undefined> {
  const rows = await sql.query<{ mending: Mending | null }>(`SELECT mending FROM trueup.outbox WHERE ${THE_BLOCK}`, [
    entry.id,
    batch,
    id,
  ]);
  return rows[0]?.mending ?? undefined;
}

/** The first block stands. Nothing is inserted until there is one, so it was worked out from a table that had none of it. */
export async function resolveMending(
  sql: Sql,
  entry: Entry,
  { batch, id }: Parcel,
  block: Buffer,
  witnesses: readonly Witness[],
): Promise<void> {
  await sql.query(
    `UPDATE trueup.outbox SET mending = NULL, witnesses = $4::text::json, block = $5 WHERE ${THE_BLOCK} AND mending IS NOT NULL`,
    [entry.id, batch, id, JSON.stringify(witnesses), block],
  );
}

export async function outboxDepth(sql: Sql, { id }: Entry): Promise<number> {
  return (await sql.query<{ count: number }>('SELECT count(*) FROM trueup.outbox WHERE pipeline = $1', [id]))[0].count;
}

/** The blocks that the marker may name now: the last that has left the outbox, and the first that is in it. */
export async function possibleMarks(sql: Sql, { uid }: Entry): Promise<string[]> {
  const [found] = await sql.query<{ blocks: string[] }>(
    `SELECT coalesce(
       (SELECT json_build_array(previous, o.id) FROM trueup.outbox o WHERE pipeline = p.id ORDER BY o.batch LIMIT 1),
       json_build_array(last_block)) AS blocks
     FROM trueup.pipelines p WHERE uid = $1`,
    [uid],
  );
  if (!found) throw gone();
  return found.blocks;
}

export async function firstParcel(sql: Sql, { id }: Entry, courier: string): Promise<Parcel | undefined> {
  const rows = await sql.query<Omit<Parcel, 'definition'> & { definition: StoredDefinition }>(
    `SELECT batch, id, previous, definition, witnesses, witnessed IS NOT NULL AS "isWitnessed",
       block IS NULL AND mending IS NULL AS "isEmptying", mending IS NOT NULL AS "isMending",
       coalesce(courier <> $2 AND leased_until > now(), false) OR coalesce(batch > ${HELD_AT}, false) AS "isLeased",
       EXISTS (SELECT FROM trueup.corrections c WHERE c.pipeline = $1 AND is_owed AND ends <> '' AND c.batch <= o.batch) AS "followsUnits"
     FROM trueup.outbox o JOIN trueup.revisions USING (pipeline, revision) WHERE pipeline = $1 ORDER BY batch LIMIT 1`,
    [id, courier],
  );
  return rows.map((row) => ({ ...row, definition: loadDefinition(row.definition) }))[0];
}

/**
 * Counts a try before it is made, and keeps the first counts of the witnesses. The lease only saves work: two couriers at one
 * block do no harm. Undefined if the block has gone, or another courier has it.
 */
export async function takeLease(
  sql: Sql,
  entry: Entry,
  { batch, id }: Parcel,
  { courier, leaseMs, witnessed }: { courier: string; leaseMs: number; witnessed: Lease['witnessed'] },
): Promise<Lease | undefined> {
  const rows = await sql.query<Lease>(
    `UPDATE trueup.outbox SET tries = tries + 1, courier = $4, leased_until = now() + $5::float8 * interval '1 millisecond',
       witnessed = coalesce(witnessed, $6::text::json)
     WHERE ${THE_BLOCK} AND (courier IS NULL OR courier = $4 OR leased_until <= now())
     RETURNING tries, token_number AS "tokenNumber", witnessed, ${DURABLY}`,
    [entry.id, batch, id, courier, leaseMs, JSON.stringify(witnessed)],
  );
  return rows[0];
}

/** Undefined if the block has gone. */
export async function countTries(sql: Sql, entry: Entry, { batch, id }: Parcel): Promise<number | undefined> {
  const rows = await sql.query<{ tries: number }>(`SELECT tries FROM trueup.outbox WHERE ${THE_BLOCK}`, [entry.id, batch, id]);
  return rows[0]?.tries;
}

export async function readBlock(sql: Sql, entry: Entry, { batch, id }: Parcel): Promise<Buffer | undefined> {
  const rows = await sql.query<{ block: Buffer }>(`SELECT block FROM trueup.outbox WHERE ${THE_BLOCK}`, [entry.id, batch, id]);
  return rows[0]?.block;
}

/** Gives the count of tries so far. Undefined if another courier has done so first, or has delivered the block. */
export async function replaceToken(
  sql: Sql,
  entry: Entry,
  { batch, id }: Parcel,
  { tokenNumber }: Lease,
): Promise<number | undefined> {
  const rows = await sql.query<{ tries: number }>(
    `UPDATE trueup.outbox SET token_number = token_number + 1 WHERE ${THE_BLOCK} AND token_number = $4 RETURNING tries, ${DURABLY}`,
    [entry.id, batch, id, tokenNumber],
  );
  return rows[0]?.tries;
}

export async function removeBlock(sql: Sql, entry: Entry, { batch, id }: Parcel): Promise<void> {
  await sql.query(`DELETE FROM trueup.outbox WHERE ${THE_BLOCK}`, [entry.id, batch, id]);
}

/** Frees the space of delivered blocks. Autovacuum comes by once a minute, in which a backlog can fill a gigabyte. */
export async function sweep(sql: Sql): Promise<void> {
  // Truncating would lock the commits out.
  await sql.query('VACUUM (SKIP_LOCKED, TRUNCATE false) trueup.outbox');
}
