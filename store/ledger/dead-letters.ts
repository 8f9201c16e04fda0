import type { DeadLetter } from '../../changelog/dead-letter.js';
import type { KeyPattern } from '../../changelog/formats/images.js';
import { bigintArray, intArray, valueArray } from '../postgres/arrays.js';
import type { Parameter, Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

const PAGE_BYTES = 8 << 20;
/** What a dead letter costs beyond its message. */
export const LETTER_BYTES = 512;
const MOST_KEYS = 100_000;

export interface StoredLetter extends Omit<DeadLetter, 'keyPatterns'> {
  readonly id: number;
  readonly rejectedAt: string;
}

export type Outcome = 'replayed' | 'superseded' | 'discarded';

const OPEN = 'pipeline = $1 AND outcome IS NULL';
const storableReason = ({ reason }: Pick<DeadLetter, 'reason'>): string => reason.replaceAll('\0', '\\0');

export async function insertDeadLetters(sql: Sql, { id }: Entry, batch: number, letters: readonly DeadLetter[]): Promise<void> {
  const all = <T>(pick: (letter: DeadLetter) => T): T[] => letters.map(pick);
  await sql.query(
    `WITH counted AS (UPDATE trueup.pipelines SET letters = letters + cardinality($3::int[]) WHERE id = $1)
     INSERT INTO trueup.dead_letters (pipeline, batch, partition, record_offset, record_time_ms, key, value, column_name, reason, key_patterns, is_raw)
     SELECT $1, $2, * FROM unnest($3::int[], $4::bigint[], $5::bigint[], $6::bytea[], $7::bytea[], $8::text[], $9::text[], $10::text[]::json[], $11::int[]::boolean[])`,
    [
      id,
      batch,
      intArray(all((it) => it.partition)),
      bigintArray(all((it) => it.offset)),
      bigintArray(all((it) => it.timestamp)),
      ...[all((it) => it.key), all((it) => it.value)].map((values) => valueArray('bytea', values)),
      ...[all((it) => it.column), all(storableReason), all((it) => JSON.stringify(it.keyPatterns))].map((values) =>
        valueArray('text', values),
      ),
      intArray(all((it) => Number(it.isRaw ?? false))),
    ],
  );
}

/** The open ones of the batches after `afterBatch`. */
export async function countDeadLetters(sql: Sql, { id }: Entry, afterBatch = 0): Promise<number> {
  const text = `SELECT count(*) FROM trueup.dead_letters WHERE ${OPEN} AND batch > $2`;
  return (await sql.query<{ count: number }>(text, [id, afterBatch]))[0].count;
}

/** The ids of the open ones, or of those among `ids` that are. Oldest first, in pages whose messages fit in memory. */
export async function openLetters(sql: Sql, { id }: Entry, ids?: readonly number[]): Promise<number[][]> {
  const pages = await sql.query<{ ids: number[] }>(
    `SELECT json_agg(id ORDER BY id) AS ids FROM (
       SELECT id, sum(${LETTER_BYTES} + coalesce(length(key), 0) + coalesce(length(value), 0)) OVER (ORDER BY id) / ${PAGE_BYTES} AS page
       FROM trueup.dead_letters WHERE ${OPEN} AND ($2::bigint[] IS NULL OR id = ANY ($2))
     ) sized GROUP BY page ORDER BY page`,
    [id, ids ? bigintArray(ids) : null],
  );
  return pages.map((page) => page.ids);
}

/** Those of a page that are still open. */
export function readLetters(sql: Sql, { id }: Entry, page: readonly number[]): Promise<StoredLetter[]> {
  return sql.query<StoredLetter>(
    `SELECT id, partition, record_offset AS offset, record_time_ms AS timestamp, key, value, column_name AS column, reason,
       is_raw AS "isRaw", to_json(rejected_at) AS "rejectedAt"
     FROM trueup.dead_letters WHERE ${OPEN} AND id = ANY ($2::bigint[]) ORDER BY id`,
    [id, bigintArray(page)],
  );
}

/** The ids of those that are still open, as they then stay until the transaction ends. */
export async function holdLetters(sql: Sql, { id }: Entry, page: readonly number[]): Promise<Set<number>> {
  const text = `SELECT id FROM trueup.dead_letters WHERE ${OPEN} AND id = ANY ($2::bigint[]) FOR NO KEY UPDATE`;
  return new Set((await sql.query<{ id: number }>(text, [id, bigintArray(page)])).map((row) => row.id));
}

/** `which` has its parameters from $4 on. */
async function close(
  sql: Sql,
  { id, revision }: Entry,
  outcome: Outcome,
  which: string,
  ...values: Parameter[]
): Promise<number> {
  const rows = await sql.query<{ count: number }>(
    `WITH closed AS (
       UPDATE trueup.dead_letters SET outcome = $2, closed_at = now(), closed_by = $3 WHERE ${OPEN} AND ${which} RETURNING 1
     ) INSERT INTO trueup.letter_closings SELECT $1, count(*) FROM closed HAVING count(*) > 0 RETURNING count`,
    [id, outcome, revision, ...values],
  );
  return rows[0]?.count ?? 0;
}

/** Says how many of them were open. */
export function closeLetters(sql: Sql, entry: Entry, ids: readonly number[], outcome: Outcome): Promise<number> {
  return close(sql, entry, outcome, 'id = ANY ($4::bigint[])', bigintArray(ids));
}

export async function supersedeBefore(sql: Sql, entry: Entry, place: Pick<DeadLetter, 'partition' | 'offset'>): Promise<void> {
  await close(sql, entry, 'superseded', 'partition = $4 AND record_offset < $5', place.partition, place.offset);
}

/** Gives letters that stay open the reason why they do now. */
export async function restateLetters(
  sql: Sql,
  letters: readonly Pick<StoredLetter, 'id' | 'column' | 'reason'>[],
): Promise<void> {
  await sql.query(
    `UPDATE trueup.dead_letters l SET column_name = new.column_name, reason = new.reason
     FROM unnest($1::bigint[], $2::text[], $3::text[]) AS new (id, column_name, reason) WHERE l.id = new.id`,
    [
      bigintArray(letters.map((it) => it.id)),
      ...[letters.map((it) => it.column), letters.map(storableReason)].map((it) => valueArray('text', it)),
    ],
  );
}

export interface Rejected {
  readonly id: number;
  /** The MD5 of its value. */
  readonly digest: string;
  /** The revision of the pipeline that replayed it, if one has. */
  readonly replayedBy: number | null;
}

/** By "partition:offset", the records that were rejected there. */
export type RejectedPlaces = ReadonlyMap<string, readonly Rejected[]>;

/** Those whose offsets lie in a range, open or closed. */
export async function rejectedPlaces(sql: Sql, { id }: Entry, first: number, last: number): Promise<RejectedPlaces> {
  const rows = await sql.query<{ place: string; letters: Rejected[] }>(
    `SELECT partition || ':' || record_offset AS place, json_agg(json_build_object(
       'id', id, 'digest', md5(coalesce(value, '')), 'replayedBy', CASE outcome WHEN 'replayed' THEN closed_by END)) AS letters
     FROM trueup.dead_letters WHERE pipeline = $1 AND record_offset BETWEEN $2 AND $3 GROUP BY 1`,
    [id, first, last],
  );
  return new Map(rows.map(({ place, letters }) => [place, letters]));
}

/** The keys that the open dead letters would have changed, and how many more there are: letters with no key, and keys too many to hold. */
export async function rejectedKeys(
  sql: Sql,
  { id }: Entry,
  alsoDiscarded = false,
): Promise<{ patterns: KeyPattern[]; unnamed: number }> {
  const [{ patterns, total }] = await sql.query<{ patterns: string[] | null; total: number }>(
    `WITH keys AS (
       SELECT pattern::text, count(*) FROM trueup.dead_letters LEFT JOIN json_array_elements(key_patterns) AS pattern ON true
       WHERE pipeline = $1 AND (outcome IS NULL OR (outcome = 'discarded' AND $2)) GROUP BY 1
     ) SELECT (SELECT json_agg(pattern) FROM (SELECT pattern FROM keys WHERE pattern IS NOT NULL LIMIT ${MOST_KEYS}) held) AS patterns,
       coalesce(sum(CASE WHEN pattern IS NULL THEN count ELSE 1 END), 0)::bigint AS total FROM keys`,
    [id, alsoDiscarded],
  );
  return { patterns: (patterns ?? []).map((it) => JSON.parse(it) as KeyPattern), unnamed: total - (patterns?.length ?? 0) };
}
