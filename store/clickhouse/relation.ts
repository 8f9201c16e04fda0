import type { Column } from '../../changelog/pipeline.js';
import { BUCKET_BITS, type CountedRow, type Relation } from '../relation.js';
import type { ClickHouse } from './clickhouse.js';
import { renderRow } from './columns.js';
import { literal } from './quote.js';

export interface RelationSql {
  /** In the order of a canonical row. */
  readonly columns: readonly Column[];
  readonly keyWidth: number;
  readonly valueOf: (column: Column) => string;
  readonly count: string;
  readonly from: string;
}

function parseLine(line: string): CountedRow {
  const [bucket, count] = line.split('\t', 2);
  return { bucket: Number(bucket), count: Number(count), row: line.slice(bucket.length + count.length + 2) };
}

export function clickHouseRelation(clickhouse: ClickHouse, { columns, keyWidth, valueOf, count, from }: RelationSql): Relation {
  const key = renderRow(columns.slice(0, keyWidth || undefined), keyWidth, valueOf);
  const counted = `(SELECT bitShiftRight(halfMD5(${key}), ${64 - BUCKET_BITS}) AS _trueup_bucket,
    ${renderRow(columns, keyWidth, valueOf)} AS _trueup_row, toInt64(${count}) AS _trueup_count FROM ${from})`;
  return {
    async digests(bounds) {
      const digests = new Map<number, { count: number; sum: bigint }>();
      const tests = bounds.map(({ place, from, before, keepsNull }) => {
        const cell = `splitByChar('\\t', _trueup_row)[${place + 1}]`;
        return `${cell} >= ${literal(from)}${keepsNull ? '' : ` AND ${cell} < ${literal(before ?? ':')}`}`;
      });
      const where = tests.length > 0 ? `WHERE ${tests.join(' AND ')}` : '';
      // UInt64 wraps around, which is the modulus.
      const query = `SELECT _trueup_bucket, sum(_trueup_count), sum(toUInt64(_trueup_count) * halfMD5(_trueup_row))
        FROM ${counted} ${where} GROUP BY _trueup_bucket`;
      for await (const lines of clickhouse.lines(query)) {
        for (const { bucket, count, row } of lines.map(parseLine)) digests.set(bucket, { count, sum: BigInt(row) });
      }
      return digests;
    },
    async *rows(buckets) {
      const query = `SELECT _trueup_bucket, sum(_trueup_count) AS _trueup_sum, _trueup_row FROM ${counted}
        WHERE _trueup_bucket IN (${buckets.join()}) GROUP BY _trueup_bucket, _trueup_row HAVING _trueup_sum != 0 ORDER BY _trueup_bucket`;
      for await (const lines of clickhouse.lines(query)) yield lines.map(parseLine);
    },
  };
}
