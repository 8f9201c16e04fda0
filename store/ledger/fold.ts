/**
 * The auditor's own account of a changelog, kept between audits. It is summed by Postgres from decoded changes, and owes nothing
 * to the connector's netting or rules.
 */
import { allRows, Changes } from '../../changelog/changes.js';
import type { Position } from '../../changelog/messages.js';
import type { Counts } from '../../changelog/row.js';
import { Refusal } from '../../runtime/faults.js';
import { bigintArray, intArray, rowArray, valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { bucketOf, postgresRelation } from '../postgres/relation.js';
import type { Relation } from '../relation.js';
import { foldTable, type Entry } from './pipelines.js';
import type { Move } from './positions.js';

export interface FoldPosition extends Position {
  /** How long ago the fold began, or last had nothing left to read. */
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
/** The order of a key's records in different partitions. */
export const LATEST_FIRST = 'record_time_ms DESC, arrival DESC, partition DESC';
const RECORD = ['record_offset', 'record_time_ms', 'arrival', 'is_partial'];
const CHANGES = 'unnest($1::text[], $2::text[], $3::int[], $4::int[]';

/** Starts the fold if it has not been, and gives a position to each partition that has none. */
export async function openFold(sql: Sql, { id, definition }: Entry): Promise<void> {
  const own =
    definition.changelog === 'retract'
      ? 'count bigint NOT NULL, PRIMARY KEY (id)'
      : `partition integer, record_offset bigint NOT NULL, record_time_ms bigint NOT NULL, arrival bigint NOT NULL,
         is_partial boolean NOT NULL, PRIMARY KEY (id, partition)`;
  await sql.query(
    `CREATE TABLE IF NOT EXISTS ${foldTable(id)}
     (id bytea, key_text text COLLATE "C" NOT NULL, row_text text COLLATE "C", width integer NOT NULL, ${own})`,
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

export async function emptyFold(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query(`DELETE FROM ${foldTable(id)}`);
}

export async function forgetFold(sql: Sql, entry: Entry): Promise<void> {
  const { id } = entry;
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

/** `agoMs` ago, the partition held nothing that the fold has not read by now. */
export async function markCaughtUp(sql: Sql, { id }: Entry, partition: number, agoMs: number): Promise<void> {
  await sql.query(
    `UPDATE trueup.fold_positions SET caught_up_at = clock_timestamp() - $3::float8 * interval '1 millisecond'
     WHERE pipeline = $1 AND partition = $2`,
    [id, partition, agoMs],
  );
}

async function addCounts(sql: Sql, table: string, arrays: Buffer[]): Promise<void> {
  const [{ spent }] = await sql.query<{ spent: string | null }>(
    `WITH summed AS (
       INSERT INTO ${table} AS f (id, key_text, row_text, width, count)
       SELECT ${idOf('r')}, k, r, width, sum(weight) FROM ${CHANGES}) AS change (k, r, width, weight)
       GROUP BY k, r, width HAVING sum(weight) <> 0
       ON CONFLICT (id) DO UPDATE SET count = f.count + excluded.count RETURNING id, count
     ) SELECT (array_agg(id) FILTER (WHERE count = 0))::text AS spent FROM summed`,
    arrays,
  );
  if (spent !== null) await sql.query(`DELETE FROM ${table} WHERE id = ANY ($1::bytea[])`, [spent]);
}

/** Keeps a key's last record in each partition. A removal stays too, since it may outrank a row in another partition. */
async function keepLatest(sql: Sql, table: string, arrays: Buffer[]): Promise<void> {
  await sql.query(
    `INSERT INTO ${table} (id, key_text, row_text, width, partition, ${RECORD.join()})
     SELECT DISTINCT ON (k COLLATE "C", partition) ${idOf('k')}, k, CASE WHEN weight > 0 THEN r END, width, partition, ${RECORD.join()}
     FROM ${CHANGES}, $5::int[], $6::bigint[], $7::bigint[], $8::bigint[], $9::int[]::boolean[])
       WITH ORDINALITY AS change (k, r, width, weight, partition, ${RECORD.join()}, place)
     ORDER BY k COLLATE "C", partition, place DESC
     ON CONFLICT (id, partition) DO UPDATE SET ${['row_text', 'width', ...RECORD].map((it) => `${it} = excluded.${it}`).join()}`,
    arrays,
  );
}

export async function addToFold(
  sql: Sql,
  { id, definition }: Entry,
  { changes, partitions, offsets, times, arrivals, arePartial }: Omit<FoldInput, 'place'>,
): Promise<void> {
  if (changes.count === 0) return;
  const rows = allRows(changes);
  const arrays = [
    rowArray(rows, 'key'),
    rowArray(rows, 'row'),
    ...[changes.widths, changes.weights].map((values) => intArray(values.subarray(0, changes.count))),
  ];
  if (definition.changelog === 'retract') await addCounts(sql, foldTable(id), arrays);
  else
    await keepLatest(sql, foldTable(id), [
      ...arrays,
      intArray(partitions),
      ...[offsets, times, arrivals].map(bigintArray),
      intArray(arePartial),
    ]);
}

function foldQuery({ id, definition: { changelog, key, columns } }: Entry): string {
  const padded = String.raw`row_text || repeat(E'\t\\N', ${columns.length} - width)`;
  const list = `${key.length > 0 ? 'key_text' : padded} AS key_text, ${padded} AS row_text`;
  if (changelog === 'retract') return `SELECT ${list}, count FROM ${foldTable(id)}`;
  return `SELECT ${list}, 1 AS count
    FROM (SELECT DISTINCT ON (id) * FROM ${foldTable(id)} ORDER BY id, ${LATEST_FIRST}) latest
    WHERE row_text IS NOT NULL`;
}

export function foldRelation(sql: Sql, entry: Entry): Relation {
  return postgresRelation(sql, foldQuery(entry));
}

/** The buckets that hold a retraction of nothing, or a key with several live rows. */
export async function bucketsWithAnomalies(sql: Sql, entry: Entry): Promise<number[]> {
  const { changelog, key } = entry.definition;
  if (changelog !== 'retract') return [];
  const rows = await sql.query<{ bucket: number }>(
    `SELECT DISTINCT ${bucketOf('key_text')} AS bucket FROM (${foldQuery(entry)}) fold
     GROUP BY key_text HAVING min(count) < 0 ${key.length > 0 ? 'OR sum(count) > 1' : ''}`,
  );
  return rows.map(({ bucket }) => bucket);
}

/** The rows of those of these keys that have any, with a cell for every column. */
export async function foldRowsOf(sql: Sql, entry: Entry, keys: readonly string[]): Promise<Map<string, Counts>> {
  const rows = await sql.query<{ key: string; row: string; count: number }>(
    `SELECT key_text AS key, row_text AS row, count FROM (${foldQuery(entry)}) fold WHERE key_text = ANY ($1::text[])`,
    [valueArray('text', keys)],
  );
  const byKey = new Map<string, Counts>();
  for (const { key, row, count } of rows) byKey.set(key, (byKey.get(key) ?? new Map<string, number>()).set(row, count));
  return byKey;
}
