/** The sums of a delta changelog. They are exact: a cell is read as a whole number of its column's smallest units. */
import { Refusal } from '../runtime/faults.js';
import { spellType, typeName, type ColumnType } from './column-type.js';
import { keyColumns, rowColumns, type Column, type Definition } from './pipeline.js';
import { jsonWriter } from './row-json.js';
import { NULL_CELL } from './row.js';

const MOST_DIGITS = 38;
const SHOWN_KEY_LENGTH = 200;

/** Gives `row` with the summed columns of the other rows added to its own. It refuses a total that its column cannot hold. */
export type Total = (row: string, others: readonly string[]) => string;

interface Summed extends Column {
  /** In a canonical row. */
  readonly place: number;
  readonly scale: number;
  readonly least: bigint;
  readonly most: bigint;
}

function summed(column: Column, place: number): Summed {
  const { type } = column;
  if (type.kind === 'integer') {
    const half = 1n << BigInt(type.bits - 1);
    return { ...column, place, scale: 0, least: -half, most: half - 1n };
  }
  if (type.kind !== 'decimal') throw new Error(`The column ${column.name} cannot be summed.`);
  const most = 10n ** BigInt(type.precision) - 1n;
  return { ...column, place, scale: type.scale, least: -most, most };
}

function unitsOf(cell: string, scale: number): bigint {
  const point = cell.indexOf('.');
  return BigInt(point < 0 ? cell + '0'.repeat(scale) : cell.slice(0, point) + cell.slice(point + 1).padEnd(scale, '0'));
}

function cellOf(units: bigint, scale: number): string {
  if (scale === 0) return String(units);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  const fraction = digits.slice(-scale).replace(/0+$/, '');
  return `${units < 0n ? '-' : ''}${digits.slice(0, -scale)}${fraction && '.'}${fraction}`;
}

function wider(type: ColumnType): ColumnType | undefined {
  if (type.kind === 'integer' && type.bits < 64) return { ...type, bits: 64 };
  if (type.kind !== 'decimal') return { kind: 'decimal', precision: MOST_DIGITS, scale: 0, nullable: type.nullable };
  return type.precision < MOST_DIGITS ? { ...type, precision: MOST_DIGITS } : undefined;
}

function overflow({ name, type, scale }: Summed, units: bigint, key: string): Refusal {
  const next = wider(type);
  const fix = next
    ? `Widen the column to ${name}: ${spellType(next)}, and run again to go on from there.`
    : 'No type is wider. Declare fewer digits after the point, or have the job write larger units, and run "trueup rebuild".';
  const shown = key.length > SHOWN_KEY_LENGTH ? `${key.slice(0, SHOWN_KEY_LENGTH)}…` : key;
  return new Refusal(
    `The total of ${name} for the key ${shown} comes to ${cellOf(units, scale)}, which is out of range for ${typeName(type)}. ` +
      `Nothing of this batch was written. ${fix}`,
  );
}

export function totalling(definition: Definition): Total {
  const columns = rowColumns(definition);
  const sums = columns.flatMap((column, place) => (definition.sum?.includes(column.name) ? [summed(column, place)] : []));
  const keyJson = jsonWriter(keyColumns(definition));

  return (row, others) => {
    if (others.length === 0) return row;
    const cells = row.split('\t');
    const all = [cells, ...others.map((other) => other.split('\t'))];
    for (const column of sums) {
      let units: bigint | undefined;
      for (const { [column.place]: cell = NULL_CELL } of all) {
        if (cell !== NULL_CELL) units = (units ?? 0n) + unitsOf(cell, column.scale);
      }
      if (units === undefined) continue;
      if (units < column.least || units > column.most) throw overflow(column, units, keyJson(row));
      while (cells.length < column.place) cells.push(NULL_CELL);
      cells[column.place] = cellOf(units, column.scale);
    }
    return cells.join('\t');
  };
}
