import type { Bound } from '../../changelog/bounds.js';
import type { Column } from '../../changelog/pipeline.js';
import { NULL_CELL } from '../../changelog/row.js';
import { addLines, noDigests } from '../digests.js';
import { bitmapOf, BUCKET_BITS, KEY_HASH, MOST_LISTED, type CountedRow, type Filter, type Relation } from '../relation.js';
import type { ClickHouse } from './clickhouse.js';
import { isCell, plainColumn, renderRow } from './columns.js';
import { literal } from './quote.js';

const DAY_MS = 86_400_000;

export interface RelationSql {
  /** In the order of a canonical row. */
  readonly columns: readonly Column[];
  readonly keyWidth: number;
  readonly valueOf: (column: Column) => string;
  /** The stored date or time, where `valueOf` gives a cell. */
  readonly rawOf?: (column: Column) => string;
  readonly count: string;
  /** It may end in a WHERE. */
  readonly from: string;
}

function parseLine(line: string): CountedRow {
  const [bucket, count] = line.split('\t', 2);
  return { bucket: Number(bucket), count: Number(count), row: line.slice(bucket.length + count.length + 2) };
}

function keyHashOf(key: string): string {
  const { bits, prime, factor, ignored, longestNumber } = KEY_HASH;
  const text = `trim(TRAILING ${literal(ignored)} FROM ${key})`;
  return `toUInt32(if(length(${text}) <= ${longestNumber} AND match(${text}, '^-?[0-9]+$'),
    toUInt64(abs(toInt64(toInt128OrZero(${text}) % ${prime}) * ${factor}) % ${prime}), bitShiftRight(halfMD5(${text}), ${64 - bits})))`;
}

const placeOf = (bits: number): string => `bitShiftRight(_trueup_key_hash, ${KEY_HASH.bits - bits})`;

function inBuckets(buckets: readonly number[]): string {
  const bucket = placeOf(BUCKET_BITS);
  if (buckets.length <= MOST_LISTED) return `${bucket} IN (${buckets.join()})`;
  return `bitTest(reinterpretAsUInt8(substring(unhex('${bitmapOf(buckets)}'), intDiv(${bucket}, 8) + 1, 1)), ${bucket} % 8)`;
}

function cellTest({ from, before, keepsNull }: Bound, cell: string): string {
  const test = `${cell} >= ${literal(from)}${before === undefined ? '' : ` AND ${cell} < ${literal(before)}`}`;
  return `if(${cell} = ${literal(NULL_CELL)}, ${keepsNull}, ${test})`;
}

/** A test that an index can use. It is wider than the bound by any zone's offset, and names no day that some type would wrap. */
function looseTests({ from, before, keepsNull }: Bound, raw: string): string[] {
  const test = (operator: string, cell: string | undefined, days: number): string[] => {
    if (cell === undefined || cell < '1971' || cell >= '2105') return [];
    const day = new Date(Date.parse(cell.slice(0, 10)) + days * DAY_MS).toISOString().slice(0, 10);
    return [`(${raw} ${operator} '${day}'${keepsNull ? ` OR ${raw} IS NULL` : ''})`];
  };
  return [...test('>=', from, -1), ...test('<', before, 2)];
}

const where = (tests: readonly string[]): string => (tests.length > 0 ? `WHERE ${tests.join(' AND ')}` : '');

export function clickHouseRelation(
  clickhouse: ClickHouse,
  { columns, keyWidth, valueOf, rawOf, count, from }: RelationSql,
): Relation {
  const keyHash = keyHashOf(renderRow(columns.slice(0, keyWidth || undefined), keyWidth, valueOf));

  function counted({ bounds = [], buckets }: Filter): string {
    const [list, tests] = [
      [`${keyHash} AS _trueup_key_hash`, `${renderRow(columns, keyWidth, valueOf)} AS _trueup_row`],
      [] as string[],
    ];
    for (const [b, bound] of bounds.entries()) {
      const column = columns[bound.place];
      const raw = isCell(column) ? rawOf?.(column) : plainColumn(column);
      list.push(`${renderRow([column], 0, valueOf)} AS _trueup_cell${b}`, `${raw ?? 0} AS _trueup_time${b}`);
      tests.push(...(raw ? looseTests(bound, `_trueup_time${b}`) : []), cellTest(bound, `_trueup_cell${b}`));
    }
    if (buckets) tests.push(inBuckets(buckets));
    return `(SELECT ${list.join(', ')}, toInt64(${count}) AS _trueup_count FROM ${from}) ${where(tests)}`;
  }

  return {
    dialect: 'portable',
    async digests(request) {
      const digests = noDigests(request.bits);
      // UInt64 wraps around, as a digest does.
      const query = `SELECT ${placeOf(request.bits)} AS _trueup_place, sum(_trueup_count), sum(toUInt64(_trueup_count) * halfMD5(_trueup_row))
        FROM ${counted(request)} GROUP BY _trueup_place`;
      for await (const lines of clickhouse.lines(query)) addLines(digests, lines);
      return digests;
    },
    async *rows(buckets) {
      const query = `SELECT ${placeOf(BUCKET_BITS)} AS _trueup_bucket, sum(_trueup_count) AS _trueup_sum, _trueup_row FROM ${counted({ buckets })}
        GROUP BY _trueup_bucket, _trueup_row HAVING _trueup_sum != 0 ORDER BY _trueup_bucket`;
      for await (const lines of clickhouse.lines(query)) yield lines.map(parseLine);
    },
  };
}
