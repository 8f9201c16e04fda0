/**
 * The canonical row: UTF-8 cells with a tab between them, key columns first. NULLs at the end are dropped, though never a
 * key's cell or the first one, so an added column changes no row's identity. A cell does not depend on its declared width.
 *
 *   NULL                 \N
 *   STRING               the text, with \\ \t \n \r \0 for those five characters
 *   BYTES                base64, padded
 *   BOOLEAN              true, false
 *   integers, DECIMAL    plain digits, with no needless zero: 100, -0.25
 *   FLOAT, DOUBLE        the 64 bits of the double in upper-case hex, since no two engines print a float alike
 *   DATE                 2026-03-01
 *   TIME                 10:00:00.5, with no needless zero
 *   TIMESTAMP, _LTZ      2026-03-01 10:00:00.5, with no needless zero. An instant is in UTC
 *   INTERVAL             its count of months or of milliseconds
 *   ARRAY, ROW           [1,\N,"a \"b\""]: a list of its values' cells, with STRING and BYTES in quotes
 *   MAP                  ["a",1,"b",2]: a list of keys and values in turn, with the entries in the order of their bytes
 *
 * Where an engine holds something that is no value of the nested type, it renders that as ?"its own text".
 *
 * This file reads rows as strings, for all that is not the hot path. cells/ writes them.
 */
import { itemsOf, unquoted } from './cells/list.js';
import { isNested, type ColumnType, type ScalarType } from './column-type.js';
import type { Column } from './pipeline.js';

export const NULL_CELL = '\\N';
/** Stands for the key's stored value of this column. It is replaced before a row is netted. */
export const UNSENT_CELL = '\\U';
export const NULL_PAIR = Buffer.from(NULL_CELL).readUInt16LE();

export type Value = string | number | boolean | null;

/** A key's distinct rows, each with its summed count. None has a count of zero. */
export type Counts = Map<string, number>;

/** Shared, so never added to. */
export const NOTHING: Counts = new Map();

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', 0: '\0', '\\': '\\', '"': '"' };

export function addCount(counts: Counts, row: string, count: number): void {
  const sum = (counts.get(row) ?? 0) + count;
  if (sum === 0) counts.delete(row);
  else counts.set(row, sum);
}

export function areEqual(a: Counts, b: Counts): boolean {
  return a.size === b.size && [...a].every(([row, count]) => b.get(row) === count);
}

export function liveRows(counts: Counts): Counts {
  return new Map([...counts].filter(([, count]) => count > 0));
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

/** The reverse. */
export function withAllCells(row: string, width: number): string {
  return row + `\t${NULL_CELL}`.repeat(width - row.split('\t').length);
}

export function unescapeText(cell: string): string {
  return cell.replace(/\\(.)/g, (_, letter: string) => UNESCAPED[letter]);
}

function floatValue(cell: string, bits: number): number | string {
  const value = Buffer.from(cell, 'hex').readDoubleBE();
  if (!Number.isFinite(value)) return String(value);
  for (let digits = 1; bits === 32 && value !== 0 && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    // Halfway between two floats, a reader that rounds only once may come to the other.
    const other = 2 * short - value;
    if (Math.fround(short) === value && (other === value || Math.fround(other) !== other)) return short;
  }
  return value;
}

function padFraction(text: string, digits: number): string {
  const [whole, fraction = ''] = text.split('.');
  return /\d$/.test(text) && (digits > 0 || fraction) ? `${whole}.${fraction.padEnd(digits, '0')}` : text;
}

/** A cell as `export` shows it. A nested one is given as its JSON. */
export function cellValue(cell: string, type: ColumnType): Value {
  if (cell === NULL_CELL) return null;
  if (isNested(type)) return cellJson(cell, type);
  switch (type.kind) {
    case 'string':
      return unescapeText(cell);
    case 'boolean':
      return cell === 'true';
    case 'integer':
      return type.bits < 64 && /^-?\d{1,15}$/.test(cell) ? Number(cell) : cell;
    case 'interval':
      return /^-?\d{1,15}$/.test(cell) ? Number(cell) : cell;
    case 'float':
      return floatValue(cell, type.bits);
    case 'decimal':
      return padFraction(cell, type.scale);
    case 'bytes':
    case 'date':
      return cell;
    case 'time':
      return padFraction(cell, type.precision);
    case 'timestamp':
      return padFraction(cell.replace(' ', 'T'), type.precision) + (type.instant ? 'Z' : '');
  }
}

export function scalarJson(cell: string, type: ScalarType): string {
  const value = cellValue(cell, type);
  // JSON.stringify drops the sign of -0.
  return Object.is(value, -0) ? '-0.0' : JSON.stringify(value);
}

/** A cell as JSON. `spell` gives that of each scalar that is not NULL. */
export function cellJson(cell: string, type: ColumnType, spell = scalarJson): string {
  if (cell === NULL_CELL) return 'null';
  if (!isNested(type)) return spell(cell, type);
  if (cell.startsWith('?')) return JSON.stringify(unescapeText(unquoted(cell.slice(1))));
  const items = itemsOf(cell);
  const json = (i: number, own: ColumnType): string =>
    items[i].startsWith('?') ? cellJson(items[i], type) : cellJson(unquoted(items[i]), own, spell);
  if (type.kind === 'array') return `[${items.map((_, i) => json(i, type.item)).join()}]`;
  if (type.kind === 'row')
    return `{${type.fields.map((field, f) => `${JSON.stringify(field.name)}:${json(f, field.type)}`).join()}}`;
  const name = (key: string): string => (key.startsWith('"') ? key : `"${key}"`);
  return `{${items.flatMap((_, i) => (i % 2 ? [] : `${name(json(i, type.key))}:${json(i + 1, type.value)}`)).join()}}`;
}

/** Makes a function that writes a row, whose cells belong to `columns`, as a JSON object. */
export function jsonWriter(columns: readonly Column[]): (row: string) => string {
  const names = columns.map(({ name }) => JSON.stringify(name));
  return (row) => {
    const cells = row.split('\t');
    const members = columns.map(({ type }, i) => `${names[i]}:${cellJson(cells[i] ?? NULL_CELL, type)}`);
    return `{${members.join(',')}}`;
  };
}
