import { layoutOf } from '../../changelog/layout.js';
import { rowColumns, type Column, type Definition } from '../../changelog/pipeline.js';
import { BUCKET_BITS, type CountedRow, type Relation } from '../relation.js';
import { columnOf, renderRow } from './columns.js';
import { pages } from './cursor.js';
import { asStored } from './held-types.js';
import { namesOf } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier, literal } from './quote.js';
import type { Address } from '../table.js';

/** The first bits of a text's MD5, whatever the database's encoding. */
function md5Bits(text: string, bits: number): string {
  return `('x' || md5(convert_to(${text}, 'UTF8')))::bit(${bits})`;
}

export function bucketOf(key: string): string {
  return `${md5Bits(key, BUCKET_BITS)}::integer`;
}

/** `query` gives `key_text`, `row_text` and `count`, and may give a row more than once. `sql` is a transaction. */
export function postgresRelation(sql: Sql, query: string): Relation {
  const bucket = bucketOf('key_text');
  return {
    async digests(bounds) {
      const tests = bounds.map(({ place, from, before, keepsNull }) => {
        const cell = `split_part(row_text, E'\\t', ${place + 1}) COLLATE "C"`;
        return `${cell} >= ${literal(from)}${keepsNull ? '' : ` AND ${cell} < ${literal(before ?? ':')}`}`;
      });
      const where = tests.length > 0 ? `WHERE ${tests.join(' AND ')}` : '';
      const rows = await sql.query<{ bucket: number; count: number; sum: string }>(
        `SELECT ${bucket} AS bucket, sum(count)::bigint AS count, sum(count::numeric * ${md5Bits('row_text', 64)}::bigint)::text AS sum
         FROM (${query}) counted ${where} GROUP BY 1`,
      );
      return new Map(rows.map(({ bucket, count, sum }) => [bucket, { count, sum: BigInt.asUintN(64, BigInt(sum)) }]));
    },
    rows: (buckets) =>
      pages<CountedRow>(
        sql,
        `SELECT ${bucket} AS bucket, row_text AS row, sum(count)::bigint AS count FROM (${query}) counted
         WHERE ${bucket} = ANY ('{${buckets.join()}}') GROUP BY 1, 2 HAVING sum(count) <> 0 ORDER BY 1`,
      ),
  };
}

/** The select list of a relation's query. `columns` are in the order of a canonical row. */
export function countedRows(
  columns: readonly Column[],
  keyWidth: number,
  valueOf: (column: Column) => string,
  count: string,
): string {
  const key = renderRow(columns.slice(0, keyWidth || undefined), keyWidth, valueOf);
  return `${key} AS key_text, ${renderRow(columns, keyWidth, valueOf)} AS row_text, ${count} AS count`;
}

export async function tableRelation(sql: Sql, address: Address, definition: Definition): Promise<Relation> {
  const layout = layoutOf(definition);
  const { table } = namesOf(address);
  const count = layout.into.mode === 'sign' ? `t.${identifier(layout.internal.sign)}` : '1';
  const list = countedRows(await asStored(sql, table, rowColumns(layout)), layout.key.length, columnOf('t'), count);
  return postgresRelation(sql, `SELECT ${list} FROM ${table} t`);
}
