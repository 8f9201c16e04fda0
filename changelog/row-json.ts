/** Canonical cells and rows as `export` and the audit log spell them. */
import { itemsOf, unquoted } from './cells/list.js';
import { isNested, type ColumnType, type ScalarType } from './column-type.js';
import type { Column } from './pipeline.js';
import { NULL_CELL, unescapeText } from './row.js';

export type Value = string | number | boolean | null;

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
