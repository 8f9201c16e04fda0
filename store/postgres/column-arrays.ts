/** Rows as one binary array for each column. Parsing the same values from text would take Postgres a fifth longer. */
import { readHex, type Bytes } from '../../changelog/bytes.js';
import { bitOf, copyText, epochDays, textLength, ticksOfDay, writeScaled, writeTicks } from '../../changelog/cells/binary.js';
import { IS_NULL, splitColumns, type Cells } from '../../changelog/cells/split.js';
import type { Rows } from '../../changelog/changes.js';
import { isNested, type ColumnType, type ScalarType } from '../../changelog/column-type.js';
import type { Column } from '../../changelog/pipeline.js';
import { HEADER_BYTES, LENGTH_BYTES, NULL_LENGTH, startArray, valueArray, type Element } from './arrays.js';
import { declaredType, POSTGRES_LIMITS } from './columns.js';
import { nestedText } from './nested-text.js';

const MINUS = 0x2d;
const DOT = 0x2e;
/** Postgres counts from 2000-01-01. */
const FIRST_DAY = 10_957;
const NUMERIC_HEADER_BYTES = 8;
const NUMERIC_NEGATIVE = 0x4000;
const GROUP_DIGITS = 4;
const INTERVAL_BYTES = 16;
/** No value is longer than its cell by more than this. */
const MOST_GROWTH = INTERVAL_BYTES;

/** Writes the value of the cell from `start` to `end`, and returns where it ends. */
type ValueWriter = (from: Bytes, start: number, end: number, to: Bytes, at: number) => number;

/** Digits go in groups of four, counted outwards from the point. */
const writeNumeric: ValueWriter = ({ u8 }, start, end, { view }, at) => {
  const first = u8[start] === MINUS ? start + 1 : start;
  let point = first;
  while (point < end && u8[point] !== DOT) point++;
  const wholeGroups = Math.ceil((point - first) / GROUP_DIGITS);
  let next = at + NUMERIC_HEADER_BYTES;
  for (let i = point - wholeGroups * GROUP_DIGITS; i < end; next += 2) {
    let group = 0;
    for (const last = i + GROUP_DIGITS; i < last; i++) group = group * 10 + (i >= first && i < end ? u8[i] & 15 : 0);
    view.setInt16(next, group);
    if (i === point) i++;
  }
  view.setInt16(at, (next - at - NUMERIC_HEADER_BYTES) >> 1);
  view.setInt16(at + 2, wholeGroups - 1);
  view.setInt16(at + 4, first > start ? NUMERIC_NEGATIVE : 0);
  view.setInt16(at + 6, point < end ? end - point - 1 : 0);
  return next;
};

const writeTime: ValueWriter = ({ u8 }, start, end, { view }, at) => {
  writeTicks(u8, start, end, POSTGRES_LIMITS.secondDigits, FIRST_DAY, view, at, false);
  return at + 8;
};

/** An interval is its microseconds, its days and its months. */
function intervalWriter(unit: 'months' | 'millis'): ValueWriter {
  return ({ u8 }, start, end, to, at) => {
    to.u8.fill(0, at, at + INTERVAL_BYTES);
    if (unit === 'months') writeScaled(u8, start, end, 0, to.view, at + 12, 4, false);
    else writeScaled(u8, start, end, 3, to.view, at, 8, false);
    return at + INTERVAL_BYTES;
  };
}

const WRITERS = {
  bytea: ({ u8 }, start, end, to, at) => at + to.u8.write(u8.toString('latin1', start, end), at, 'base64'),
  text: (from, start, end, to, at) => copyText(from, start, end, textLength(from, start, end), to, at),
  bool: ({ u8 }, start, _, { view }, at) => (view.setInt8(at, bitOf(u8, start)), at + 1),
  int4: ({ u8 }, start, end, { view }, at) => (writeScaled(u8, start, end, 0, view, at, 4, false), at + 4),
  int8: ({ u8 }, start, end, { view }, at) => (writeScaled(u8, start, end, 0, view, at, 8, false), at + 8),
  float8: ({ u8 }, start, _, { view }, at) => {
    view.setInt32(at, readHex(u8, start));
    view.setInt32(at + 4, readHex(u8, start + 8));
    return at + 8;
  },
  numeric: writeNumeric,
  date: ({ u8 }, start, _, { view }, at) => (view.setInt32(at, epochDays(u8, start) - FIRST_DAY), at + 4),
  time: ({ u8 }, start, end, { view }, at) => {
    view.setBigInt64(at, BigInt(ticksOfDay(u8, start, end, POSTGRES_LIMITS.secondDigits)));
    return at + 8;
  },
  timestamp: writeTime,
  timestamptz: writeTime,
} satisfies Partial<Record<Element, ValueWriter>>;

const ELEMENTS = {
  string: 'text',
  bytes: 'bytea',
  boolean: 'bool',
  float: 'float8',
  decimal: 'numeric',
  date: 'date',
  time: 'time',
  interval: 'interval',
} as const;

function elementOf(type: ScalarType): keyof typeof WRITERS | 'interval' {
  if (type.kind === 'integer') return type.bits === 64 ? 'int8' : 'int4';
  if (type.kind === 'timestamp') return type.instant ? 'timestamptz' : 'timestamp';
  return ELEMENTS[type.kind];
}

function columnArray(type: ColumnType, { bytes, starts, ends, size }: Cells): Buffer {
  if (isNested(type)) {
    const text = (start: number, p: number): string | null =>
      start === IS_NULL ? null : nestedText(bytes.u8.toString('utf8', start, ends[p]), type);
    return valueArray('text', Array.from(starts, text));
  }
  const element = elementOf(type);
  const write: ValueWriter = type.kind === 'interval' ? intervalWriter(type.unit) : WRITERS[element as keyof typeof WRITERS];
  const array = startArray(element, starts.length, size + (element === 'text' ? 0 : starts.length * MOST_GROWTH));
  let at = HEADER_BYTES;
  for (let p = 0; p < starts.length; p++) {
    const content = at + LENGTH_BYTES;
    const next = starts[p] === IS_NULL ? content : write(bytes, starts[p], ends[p], array, content);
    array.view.setInt32(at, starts[p] === IS_NULL ? NULL_LENGTH : next - content);
    at = next;
  }
  return array.u8.subarray(0, at);
}

/** The arrays of the rows' first columns, but for the `skipped` first of those. */
export function columnArrays({ changes, picks }: Rows, columns: readonly Column[], skipped = 0): Buffer[] {
  const nextColumn = splitColumns(changes, picks);
  return columns.flatMap(({ type }, c) => {
    const cells = nextColumn();
    return c < skipped ? [] : [columnArray(type, cells)];
  });
}

/** The values in parameter `n`, which `columnArrays` made. */
export function unnested(type: ColumnType, n: number): string {
  if (isNested(type)) return `unnest($${n}::text[])::${declaredType(type)}`;
  return `unnest($${n}::${elementOf(type)}[])${type.kind === 'float' ? `::${declaredType(type)}` : ''}`;
}
