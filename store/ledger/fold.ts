/**
 * The auditor's own account of a changelog, kept between audits. It is summed by Postgres from decoded changes, and owes nothing
 * to the connector's netting or rules.
 */
import { allRows, Changes } from '../../changelog/changes.js';
import type { Position } from '../../changelog/messages.js';
import type { Counts } from '../../changelog/row.js';
import { Refusal } from '../../runtime/faults.js';
import { bigintArray, intArray, rowArray, valueArray } from '../postgres/arrays.js';
import { keyHashOf } from '../postgres/key-hash.js';
import type { Sql } from '../postgres/postgres.js';
import { foldRows, KEY_HASHES, storedUnder } from './fold-rows.js';
import { openUpkeep, touchSummary } from './fold-summary.js';
import { foldTable, type Entry } from './pipelines.js';
import type { Move } from './positions.js';

export interface FoldPosition extends Position {
  /** No unread record is older than this, unless it is older than the fold. */
  readonly behindMs: number;
  /** Records were removed before the fold read them, so it is in doubt until it gets to this offset. */
  readonly doubtfulUntil: number;
}

/** Changes in the order in which they were read. The arrays run alongside, and only an upsert changelog needs them. */
export class FoldInput {
  readonly changes = new Changes();
  readonly partitions: number[] = [];
  readonly offsets: number[] = [];
  readonly times: number[] = [];
  /** Breaks a tie between two partitions' times. */
  readonly arrivals: number[] = [];
  readonly arePartial: number[] = [];

  /** Says of the changes since the last call which record they came from. */
  place(partition: number, offset: number, time: number, arrival: number, isPartial: boolean): void {
    while (this.partitions.length < this.changes.count) {
      this.partitions.push(partition);
      this.offsets.push(offset);
      this.times.push(time);
      this.arrivals.push(arrival);
      this.arePartial.push(Number(isPartial));
    }
  }
}

export const idOf = (text: string): string => `substr(sha256(convert_to(${text}, 'UTF8')), 1, 16)`;
const RECORD = ['record_offset', 'record_time_ms', 'arrival', 'is_partial'];

/** What follows FROM, for changes that are given as arrays. It has the columns of a retract changelog's fold, but for `id`. */
function changesFrom({ types, names } = { types: '', names: '' }): string {
  return `(SELECT ${keyHashOf('key_text')} AS key_hash, *
    FROM unnest($1::text[] COLLATE "C", $2::text[] COLLATE "C", $3::int[], $4::int[]${types})
    WITH ORDINALITY AS given (key_text, row_text, width, count${names}, place) OFFSET 0) change`;
}

/** Starts the fold if it has not been, and gives a position to each partition that has none. */
export async function openFold(sql: Sql, { id, definition }: Entry): Promise<void> {
  const own =
    definition.changelog === 'retract'
      ? 'count bigint NOT NULL, PRIMARY KEY (key_hash, id)'
      : `partition integer, record_offset bigint NOT NULL, record_time_ms bigint NOT NULL, arrival bigint NOT NULL,
         is_partial boolean NOT NULL, PRIMARY KEY (key_hash, id, partition)`;
  await sql.query(
    `CREATE TABLE IF NOT EXISTS ${foldTable(id)}
     (key_hash integer, id bytea, key_text text COLLATE "C" NOT NULL, row_text text COLLATE "C", width integer NOT NULL, ${own})`,
  );
  await sql.query(
    `INSERT INTO trueup.fold_positions (pipeline, partition, next_offset, mark)
     SELECT pipeline, partition, first_offset, first_mark FROM trueup.positions WHERE pipeline = $1 ON CONFLICT DO NOTHING`,
    [id],
  );
}

/** What came after the letters that the fold has met is no longer known. */
export async function forgetLetters(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('DELETE FROM trueup.fold_letters WHERE letter IN (SELECT id FROM trueup.dead_letters WHERE pipeline = $1)', [
    id,
  ]);
}

export async function emptyFold(sql: Sql, entry: Entry): Promise<void> {
  await touchSummary(sql, entry, {});
  await sql.query(`DELETE FROM ${foldTable(entry.id)}`);
}

export async function forgetFold(sql: Sql, entry: Entry): Promise<void> {
  const { id } = entry;
  await touchSummary(sql, entry, {});
  await forgetLetters(sql, entry);
  await sql.query(`DROP TABLE IF EXISTS ${foldTable(id)}`);
  await sql.query('DELETE FROM trueup.fold_positions WHERE pipeline = $1', [id]);
}

export async function readFoldPositions(sql: Sql, { id }: Entry): Promise<Map<number, FoldPosition>> {
  const rows = await sql.query<FoldPosition & { partition: number }>(
    `SELECT partition, next_offset AS offset, mark, doubtful_until AS "doubtfulUntil",
       (extract(epoch FROM clock_timestamp() - caught_up_at) * 1000)::bigint AS "behindMs"
     FROM trueup.fold_positions WHERE pipeline = $1`,
    [id],
  );
  return new Map(rows.map(({ partition, ...position }) => [partition, position]));
}

/** A compare-and-set, as the connector's is: an audit that has lost its turn along with a connection must not fold anything twice. */
export async function moveFold(
  sql: Sql,
  { id }: Entry,
  partition: number,
  { from, to }: Move,
  doubtfulUntil: number,
): Promise<void> {
  const moved = await sql.query(
    `UPDATE trueup.fold_positions SET next_offset = $4, mark = $5, doubtful_until = greatest(doubtful_until, $6),
       whole_from = CASE WHEN $6 > 0 THEN $4 ELSE whole_from END
     WHERE pipeline = $1 AND partition = $2 AND next_offset = $3 RETURNING partition`,
    [id, partition, from, to.offset, to.mark, doubtfulUntil],
  );
  if (moved.length === 0) throw overtaken();
}

export function overtaken(): Refusal {
  return new Refusal('Another audit of this pipeline has overtaken this one. Audit it again.');
}

/** `agoMs` ago the partitions ended at these offsets. The fold is caught up to that time once it gets there, now or in a later audit. */
export async function noteEnds(sql: Sql, { id }: Entry, ends: ReadonlyMap<number, number>, agoMs: number): Promise<void> {
  await sql.query(
    `UPDATE trueup.fold_positions SET seen_end = new_end, seen_at = new_at,
       caught_up_at = greatest(caught_up_at, CASE WHEN next_offset >= new_end THEN new_at ELSE seen_at END)
     FROM unnest($2::int[], $3::bigint[]) AS given (p, new_end), (SELECT clock_timestamp() - $4::float8 * interval '1 ms' AS new_at) survey
     WHERE pipeline = $1 AND partition = p AND next_offset >= least(seen_end, new_end)`,
    [id, intArray([...ends.keys()]), bigintArray([...ends.values()]), agoMs],
  );
}

async function addCounts(sql: Sql, table: string, arrays: Buffer[]): Promise<void> {
  // In the index's order, so that its pages are visited once each.
  const [{ hashes, ids }] = await sql.query<{ hashes: string | null; ids: string | null }>(
    `WITH summed AS (
       INSERT INTO ${table} AS f (key_hash, id, key_text, row_text, width, count)
       SELECT key_hash, ${idOf('row_text')}, key_text, row_text, width, sum(count) FROM ${changesFrom()}
       GROUP BY key_hash, row_text, key_text, width HAVING sum(count) <> 0 ORDER BY key_hash
       ON CONFLICT (key_hash, id) DO UPDATE SET count = f.count + excluded.count RETURNING key_hash, id, count
     ) SELECT array_agg(key_hash)::text AS hashes, array_agg(id)::text AS ids FROM summed WHERE count = 0`,
    arrays,
  );
  if (hashes === null) return;
  // OFFSET makes each a look-up in the index. The planner would often read the whole fold.
  await sql.query(
    `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT place FROM unnest($1::integer[], $2::bytea[]) AS spent (hash, own),
       LATERAL (SELECT ctid AS place FROM ${table} WHERE key_hash = hash AND id = own OFFSET 0) found))`,
    [hashes, ids],
  );
}

/** Keeps a key's last record in each partition. A removal stays too, since it may outrank a row in another partition. */
async function keepLatest(sql: Sql, table: string, arrays: Buffer[]): Promise<void> {
  const more = {
    types: ', $5::int[], $6::bigint[], $7::bigint[], $8::bigint[], $9::int[]::boolean[]',
    names: `, partition, ${RECORD.join()}`,
  };
  await sql.query(
    `INSERT INTO ${table} (key_hash, id, key_text, row_text, width${more.names})
     SELECT DISTINCT ON (key_hash, key_text, partition)
       key_hash, ${idOf('key_text')}, key_text, CASE WHEN count > 0 THEN row_text END, width${more.names}
     FROM ${changesFrom(more)} ORDER BY key_hash, key_text, partition, place DESC
     ON CONFLICT (key_hash, id, partition) DO UPDATE SET ${['row_text', 'width', ...RECORD].map((it) => `${it} = excluded.${it}`).join()}`,
    arrays,
  );
}

export async function addToFold(
  sql: Sql,
  entry: Entry,
  { changes, partitions, offsets, times, arrivals, arePartial }: Omit<FoldInput, 'place'>,
): Promise<void> {
  if (changes.count === 0) return;
  const [table, rows] = [foldTable(entry.id), allRows(changes)];
  const arrays = [
    rowArray(rows, 'key'),
    rowArray(rows, 'row'),
    ...[changes.widths, changes.weights].map((values) => intArray(values.subarray(0, changes.count))),
  ];
  const upkeep = await openUpkeep(sql, entry, arrays[0]);
  if (entry.definition.changelog === 'retract') {
    await addCounts(sql, table, arrays);
    await upkeep?.count(1, changesFrom(), arrays);
  } else {
    const records = [intArray(partitions), ...[offsets, times, arrivals].map(bigintArray), intArray(arePartial)];
    await upkeep?.count(-1, upkeep.touched);
    await keepLatest(sql, table, [...arrays, ...records]);
    await upkeep?.count(1, upkeep.touched);
  }
  await upkeep?.save();
}

/** The rows of those of these keys that have any, with a cell for every column. */
export async function foldRowsOf(sql: Sql, entry: Entry, keys: readonly string[]): Promise<Map<string, Counts>> {
  const rows = await sql.query<{ key: string; row: string; count: number }>(
    `SELECT key_text AS key, row_text AS row, count FROM (${foldRows(entry.definition, storedUnder(entry, KEY_HASHES))}) fold`,
    [valueArray('text', keys)],
  );
  // Other keys may have the same hashes.
  const [wanted, byKey] = [new Set(keys), new Map<string, Counts>()];
  for (const { key, row, count } of rows) {
    if (wanted.has(key)) byKey.set(key, (byKey.get(key) ?? new Map<string, number>()).set(row, count));
  }
  return byKey;
}
