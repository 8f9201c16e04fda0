/** The queries that read a fold. Its index begins with the key's hash, so it finds both keys and buckets. */
import { hasFirings } from '../../changelog/key-state.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { UNSENT_CELL } from '../../changelog/row.js';
import { cellTests, where, type Select } from '../postgres/counted.js';
import { inBuckets, keyHashOf, placeOf } from '../postgres/key-hash.js';
import type { Sql } from '../postgres/postgres.js';
import { literal } from '../postgres/quote.js';
import { typedHash, type Value } from '../postgres/typed-hash.js';
import { BUCKET_BITS, KEY_HASH, MOST_LISTED } from '../relation.js';
import { cellOrSum, eachSum, sumPlaces, UNKNOWN } from './fold-sums.js';
import { foldTable, type Entry } from './pipelines.js';

/** The order of a key's records in different partitions. */
export const LATEST_FIRST = 'record_time_ms DESC, arrival DESC, partition DESC';

/** The hashes of the keys in the first parameter. */
export const KEY_HASHES = `ARRAY(SELECT DISTINCT ${keyHashOf('key')} FROM unnest($1::text[]) AS given (key))`;

/** What follows FROM, for what is stored under the hashes in this array. OFFSET makes each a look-up in the index. */
export function storedUnder({ id }: Entry, hashes: string): string {
  return `unnest(${hashes}) AS wanted (hash), LATERAL (SELECT * FROM ${foldTable(id)} WHERE key_hash = hash OFFSET 0) stored`;
}

/** What follows FROM, for these buckets or for all. */
export function storedIn({ id }: Entry, buckets?: readonly number[]): string {
  if (!buckets) return foldTable(id);
  if (buckets.length > MOST_LISTED) return `(SELECT * FROM ${foldTable(id)} WHERE ${inBuckets('key_hash', buckets)}) stored`;
  const size = 2 ** (KEY_HASH.bits - BUCKET_BITS);
  return `unnest('{${buckets.join()}}'::integer[]) AS wanted (bucket), LATERAL (
    SELECT * FROM ${foldTable(id)} WHERE key_hash BETWEEN bucket * ${size} AND bucket * ${size} + ${size - 1} OFFSET 0) stored`;
}

/** A query for `key_hash`, `key_text`, `row_text` and `count`, with a cell for every column. */
export function foldRows(definition: Definition, stored: string): string {
  const { changelog, key, columns } = definition;
  const padded = String.raw`row_text || repeat(E'\t\\N', ${columns.length} - width)`;
  const list = `key_hash, ${key.length > 0 ? 'key_text' : padded} AS key_text, ${padded} AS row_text`;
  if (changelog === 'retract') return `SELECT ${list}, count FROM ${stored}`;
  if (hasFirings(definition)) {
    const cells = columns.map((_, place) => cellOrSum(definition, place, `cells[${place + 1}]`));
    return String.raw`SELECT key_hash, key_text, array_to_string(ARRAY[${cells.join()}], E'\t') AS row_text, 1 AS count FROM (
      SELECT DISTINCT ON (key_hash, id) key_hash, key_text, string_to_array(${padded}, E'\t') AS cells,
        ${eachSum(definition, (s) => `sum(sums${s}) OVER (PARTITION BY key_hash, id)`)} AS sums
      FROM ${stored} WHERE row_text IS NOT NULL ORDER BY key_hash, id, ${LATEST_FIRST}) latest`;
  }
  return `SELECT ${list}, 1 AS count
    FROM (SELECT DISTINCT ON (key_hash, id) * FROM ${stored} ORDER BY key_hash, id, ${LATEST_FIRST}) latest
    WHERE row_text IS NOT NULL`;
}

/** Between two of a key's deltas its total may be out of the column's range, so it is not cast to that. */
function valuesOf(definition: Definition): Value[] {
  const summed = sumPlaces(definition);
  return rowColumns(definition).map(({ type }, place) => {
    const cell = `cells[${place + 1}]`;
    const value = `replace(${cell}, ${literal(UNSENT_CELL)}, ${UNKNOWN})::numeric`;
    return summed.includes(place) ? { type, cell, held: { type: 'numeric', value } } : { type, cell };
  });
}

export function selectFold(definition: Definition, stored: (buckets?: readonly number[]) => string): Select {
  return (item, { bounds, buckets }) => {
    const rows = `(${foldRows(definition, stored(buckets))}) fold ${where(cellTests('row_text', bounds))}`;
    if (item === 'cells') return `SELECT key_hash, count, row_text AS item FROM ${rows}`;
    const hash = typedHash(valuesOf(definition));
    // The last tab keeps a row that is one empty text from having no cell at all.
    return String.raw`SELECT key_hash, count, ${hash} AS item
      FROM (SELECT key_hash, count, string_to_array(row_text || E'\t', E'\t', E'\\N') AS cells FROM ${rows} OFFSET 0) split`;
  };
}

/** The buckets that hold a retraction of nothing, or a key with several live rows. */
export async function bucketsWithAnomalies(sql: Sql, { changelog, key }: Definition, stored: string): Promise<number[]> {
  if (changelog !== 'retract') return [];
  const test = key.length > 0 ? 'GROUP BY key_hash, key_text HAVING min(count) < 0 OR sum(count) > 1' : 'WHERE count < 0';
  const [{ buckets }] = await sql.query<{ buckets: number[] | null }>(
    `SELECT json_agg(DISTINCT ${placeOf('key_hash')}) AS buckets FROM (SELECT key_hash FROM ${stored} ${test}) odd`,
  );
  return buckets ?? [];
}
