/** The digests and the rows of any query in Postgres that gives rows with counts. */
import type { Bound } from '../../changelog/bounds.js';
import { addLines, noDigests } from '../digests.js';
import type { CountedRow, Dialect, DigestRequest, Filter, Relation } from '../relation.js';
import { pages } from './cursor.js';
import { md5Bits, placeOf } from './key-hash.js';
import type { Parameter, Sql } from './postgres.js';
import { literal } from './quote.js';

/** A query for `key_hash`, `count` and `item`: the row's cells, or else its typed hash. It may give a row more than once. */
export type Select = (item: 'cells' | 'typed', filter: Filter) => string;

/** `of` gives the SQL of a bound's column, and `suffix` follows each time. */
export function boundTest({ from, before, keepsNull }: Bound, of: string, suffix = ''): string {
  const test = `${of} >= ${literal(from + suffix)}${before === undefined ? '' : ` AND ${of} < ${literal(before + suffix)}`}`;
  return keepsNull ? `(${test} OR ${of} IS NULL)` : test;
}

export function cellTests(row: string, bounds: readonly Bound[] = []): string[] {
  return bounds.map((it) => boundTest(it, String.raw`nullif(split_part(${row}, E'\t', ${it.place + 1}), E'\\N') COLLATE "C"`));
}

export function where(tests: readonly string[]): string {
  return tests.length > 0 ? `WHERE ${tests.join(' AND ')}` : '';
}

/** `query` gives `place`, `count` and `sum`. One value is read far faster than so many rows. */
export async function linesFrom(sql: Sql, query: string, parameters?: readonly Parameter[]): Promise<string[]> {
  const [{ lines }] = await sql.query<{ lines: string | null }>(
    `SELECT string_agg(concat_ws(E'\\t', place, count, sum), ' ') AS lines FROM (${query}) summed`,
    parameters,
  );
  return lines?.split(' ') ?? [];
}

export function digestLines(
  sql: Sql,
  select: Select,
  request: DigestRequest,
  parameters?: readonly Parameter[],
): Promise<string[]> {
  const [item, hash] =
    request.dialect === 'typed' ? (['typed', 'item'] as const) : (['cells', `${md5Bits('item', 64)}::bigint`] as const);
  // Without OFFSET the planner expects a group for each key, and sorts the rows instead of summing them in parallel.
  const query = `SELECT place, sum(count) AS count,
      coalesce(sum(hash) FILTER (WHERE count = 1), 0) + coalesce(sum(hash::numeric * count) FILTER (WHERE count <> 1), 0) AS sum
    FROM (SELECT ${placeOf('key_hash', request.bits)} AS place, count, ${hash} AS hash FROM (${select(item, request)}) counted OFFSET 0) hashed
    GROUP BY place`;
  return linesFrom(sql, query, parameters);
}

/** `sql` is a transaction. */
export function countedRelation(sql: Sql, dialect: Dialect, select: Select): Relation {
  return {
    dialect,
    digests: async (request) => addLines(noDigests(request.bits), await digestLines(sql, select, request)),
    rows: (buckets) =>
      pages<CountedRow>(
        sql,
        `SELECT ${placeOf('key_hash')} AS bucket, item COLLATE "C" AS row, sum(count)::bigint AS count
         FROM (${select('cells', { buckets })}) counted GROUP BY 1, 2 HAVING sum(count) <> 0 ORDER BY 1`,
      ),
  };
}
