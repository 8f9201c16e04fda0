/** What the fold knows of single keys and dead letters, for unsent values and for replays. */
import { bigintArray, valueArray } from '../postgres/arrays.js';
import { keyHashOf } from '../postgres/key-hash.js';
import type { Sql } from '../postgres/postgres.js';
import { idOf, NO_PARTITION } from './fold-input.js';
import { hashesNear, windowFields, type Hashes } from './fold-reach.js';
import { LATEST_FIRST, storedUnder } from './fold-rows.js';
import { foldTable, type Entry } from './pipelines.js';

/** A key's last record in one partition of an upsert changelog. */
export interface LastRecord {
  readonly key: string;
  /** Null for a removal. */
  readonly row: string | null;
  readonly partition: number;
  readonly offset: number;
  readonly timestamp: number;
  /** It took values from the key's row before it. */
  readonly isPartial: boolean;
  /** No record has been lost since. */
  readonly isSure: boolean;
}

/** By key, and for each the latest first. */
export async function lastRecords(sql: Sql, { id }: Entry, keys: readonly string[]): Promise<Map<string, LastRecord[]>> {
  const rows = await sql.query<LastRecord>(
    `SELECT key, row_text AS row, f.partition, record_offset AS offset, record_time_ms AS timestamp, is_partial AS "isPartial",
       record_offset >= coalesce(whole_from, 0) AS "isSure"
     FROM unnest($2::text[]) AS wanted (key)
       CROSS JOIN LATERAL (SELECT * FROM ${foldTable(id)} WHERE key_hash = ${keyHashOf('key')} AND id = ${idOf('key')} OFFSET 0) f
       LEFT JOIN trueup.fold_positions p ON (p.pipeline, p.partition) = ($1, f.partition)
     ORDER BY ${LATEST_FIRST}`,
    [id, valueArray('text', [...new Set(keys)])],
  );
  const byKey = new Map<string, LastRecord[]>();
  for (const row of rows) byKey.set(row.key, [...(byKey.get(row.key) ?? []), row]);
  return byKey;
}

/** The rows that unsent values may be taken from. */
export function sureRows(records: ReadonlyMap<string, readonly LastRecord[]>): string[] {
  return [...records.values()].flatMap(([{ row, isSure }]) => (row !== null && isSure ? [row] : []));
}

/** A key's last firing in one partition, under `delta` or `merging`. The offset is below zero if it has had none. */
export interface LastFiring extends Pick<LastRecord, 'key' | 'partition' | 'offset' | 'timestamp'> {
  /** With its own deltas, and not the totals. Null once it is removed or merged away. */
  readonly row: string | null;
  readonly arrival: number;
  /** The key's last tombstone there. */
  readonly removal: Pick<LastRecord, 'offset' | 'timestamp'> | null;
}

function firingsUnder(sql: Sql, entry: Entry, { array, parameters }: Hashes): Promise<LastFiring[]> {
  return sql.query<LastFiring>(
    `SELECT key_text AS key, row_text AS row, partition, record_offset AS offset, record_time_ms AS timestamp, arrival,
       CASE WHEN removed_offset IS NOT NULL THEN json_build_object('offset', removed_offset, 'timestamp', removed_stamp[1]) END AS removal
     FROM ${storedUnder(entry, array)} ORDER BY ${LATEST_FIRST}`,
    parameters,
  );
}

/** Those of these keys, of the sessions that overlap them, and of a few others. The latest is first. */
export function firingsNear(sql: Sql, entry: Entry, keys: readonly string[]): Promise<LastFiring[]> {
  return firingsUnder(sql, entry, hashesNear(entry, valueArray('text', keys), windowFields(entry.definition, keys)));
}

/** For each live key, the partition of its last firing. The latest comes first in `firings`. */
export function partitionsOf(firings: readonly LastFiring[]): Map<string, number> {
  return new Map(firings.toReversed().flatMap(({ key, row, partition }) => (row === null ? [] : [[key, partition]])));
}

/** The same for these keys, less those that a restart of the fold found in the table alone. */
export async function lastPartitions(sql: Sql, entry: Entry, keys: readonly string[]): Promise<Map<string, number>> {
  const wanted = new Set(keys);
  const firings = await firingsUnder(sql, entry, hashesNear(entry, valueArray('text', keys), []));
  return partitionsOf(firings.filter(({ key, partition }) => wanted.has(key) && partition !== NO_PARTITION));
}

/** The lowest and the highest offset of the pipeline's dead letters, open or closed. With none, no offset lies between them. */
export async function letterSpan(sql: Sql, { id }: Entry): Promise<{ first: number; last: number }> {
  const [span] = await sql.query<{ first: number; last: number }>(
    `SELECT coalesce(min(record_offset), 0) AS first, coalesce(max(record_offset), -1) AS last FROM trueup.dead_letters WHERE pipeline = $1`,
    [id],
  );
  return span;
}

export async function noteLetters(sql: Sql, letters: readonly number[]): Promise<void> {
  if (letters.length === 0) return;
  await sql.query('INSERT INTO trueup.fold_letters SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING', [bigintArray(letters)]);
}

/**
 * Which of these letters the fold has met, and knows every later record of. A record that compaction took unread has a successor with
 * its key, which speaks for it unless that is beyond the fold, or a dead letter too.
 */
export async function notedLetters(sql: Sql, { id }: Entry, letters: readonly number[]): Promise<Set<number>> {
  const rows = await sql.query<{ id: number }>(
    `SELECT id FROM (
       SELECT id, pipeline, partition, record_offset, max(record_offset) OVER (PARTITION BY partition, md5(key)) AS last_offset
       FROM trueup.dead_letters WHERE pipeline = $1
     ) l JOIN trueup.fold_letters ON letter = id LEFT JOIN trueup.fold_positions USING (pipeline, partition)
     WHERE id = ANY ($2::bigint[])
       AND (coalesce(whole_from, 0) <= record_offset OR (next_offset >= doubtful_until AND last_offset = record_offset))`,
    [id, bigintArray(letters)],
  );
  return new Set(rows.map((row) => row.id));
}

/** Whether any record was gone before the fold came to it. */
export async function hasMissedRecords(sql: Sql, { id }: Entry): Promise<boolean> {
  return (await sql.query('SELECT FROM trueup.fold_positions WHERE pipeline = $1 AND whole_from > 0', [id])).length > 0;
}
