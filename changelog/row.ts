/**
 * The canonical row: UTF-8 cells with a tab between them, key columns first. NULLs at the end are dropped, though never a
 * key's cell or the first one, so an added column changes no row's identity. A cell does not depend on its declared width.
 *
 *   NULL                 \N
 *   STRING               the text, with \\ \t \n \r \0 for those five characters
 *   BOOLEAN              true, false
 *   integers, DECIMAL    plain digits, with no needless zero: 100, -0.25
 *   FLOAT, DOUBLE        the 64 bits of the double in upper-case hex, since no two engines print a float alike
 *   DATE                 2026-03-01
 *   TIMESTAMP, _LTZ      2026-03-01 10:00:00.5, with no needless zero. An instant is in UTC
 *
 * This file reads rows as strings, for all that is not the hot path. cells/ writes them.
 */
import type { ColumnType } from './column-type.js';
import type { Column } from './pipeline.js';

export const NULL_CELL = '\\N';
/** Stands for the key's stored value of this column. It is replaced before a row is netted. */
export const UNSENT_CELL = '\\U';
export const NULL_PAIR = Buffer.from(NULL_CELL).readUInt16LE();

export type Value = string | number | boolean | null;

/** A key's distinct rows, each with its summed count. None has a count of zero. */
export type Counts = Map<string, number>;

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', 0: '\0', '\\': '\\' };

export function addCount(counts: Counts, row: string, count: number): void {
  const sum = (counts.get(row) ?? 0) + count;
  if (sum === 0) counts.delete(row);
  else counts.set(row, sum);
}

/** The key's cells. With no key columns, a row is its own key. */
export function keyOf(row: string, keyWidth: number): string {
  let end = -1;
  for (let cell = 0; cell < keyWidth; cell++) {
    end = row.indexOf('\t', end + 1);
    if (end < 0) break;
  }
  return end < 0 ? row : row.slice(0, end);
}

/** The canonical form of a row that has a cell for every column, as the engines render it. */
export function dropTrailingNulls(row: string, keyWidth: number): string {
  const cells = row.split('\t');
  while (cells.length > Math.max(keyWidth, 1) && cells.at(-1) === NULL_CELL) cells.pop();
  return cells.join('\t');
}

export function unescapeText(cell: string): string {
  return cell.replace(/\\(.)/g, (_, letter: string) => UNESCAPED[letter]);
}

function floatValue(cell: string, bits: number): number | string {
  const value = Buffer.from(cell, 'hex').readDoubleBE();
  if (!Number.isFinite(value)) return String(value);
  for (let digits = 1; bits === 32 && value !== 0 && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

function padFraction(text: string, digits: number): string {
  const [whole, fraction = ''] = text.split('.');
  return /\d$/.test(text) && (digits > 0 || fraction) ? `${whole}.${fraction.padEnd(digits, '0')}` : text;
}

/** A cell as `export` shows it. */
export function cellValue(cell: string, type: ColumnType): Value {
  if (cell === NULL_CELL) return null;
  switch (type.kind) {
    case 'string':
      return unescapeText(cell);
    case 'boolean':
      return cell === 'true';
    case 'integer':
      return type.bits < 64 && /^-?\d{1,15}$/.test(cell) ? Number(cell) : cell;
    case 'float':
      return floatValue(cell, type.bits);
    case 'decimal':
      return padFraction(cell, type.scale);
    case 'date':
      return cell;
    case 'timestamp':
      return padFraction(cell.replace(' ', 'T'), type.precision) + (type.instant ? 'Z' : '');
  }
}

/** Makes a function that writes a row, whose cells belong to `columns`, as a JSON object. */
export function jsonWriter(columns: readonly Column[]): (row: string) => string {
  const names = columns.map(({ name }) => JSON.stringify(name));
  return (row) => {
    const cells = row.split('\t');
    const members = columns.map(({ type }, i) => {
      const value = cellValue(cells[i] ?? NULL_CELL, type);
      // JSON.stringify drops the sign of -0.
      return `${names[i]}:${Object.is(value, -0) ? '-0.0' : JSON.stringify(value)}`;
    });
    return `{${members.join(',')}}`;
  };
}
