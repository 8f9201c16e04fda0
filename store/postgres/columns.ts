/** How each column type is declared in Postgres, and the SQL between its values and canonical cells. */
import { isNested, type ColumnType, type ScalarType } from '../../changelog/column-type.js';
import type { Column, Limits } from '../../changelog/pipeline.js';
import { arrayCell, jsonCell } from './nested.js';
import { identifier } from './quote.js';
import { scalarCell } from './scalar-cell.js';

export const POSTGRES_LIMITS: Limits = {
  owner: 'Postgres',
  firstYear: 1,
  lastYear: 9999,
  lastNanosecondYear: 9999,
  secondDigits: 6,
  nulInText: false,
  // A B-tree entry holds 2,704 bytes, with some for each column's header and alignment.
  keyBytes: 2000,
};

const LONGEST_VARCHAR = 10 << 20;

/** The item of an array that Postgres has a type for. Its arrays of arrays must be rectangular, and cannot hold a NULL array. */
export function arrayItem(type: ColumnType): ScalarType | undefined {
  return type.kind === 'array' && !isNested(type.item) ? type.item : undefined;
}

/** The type as `format_type` spells it. */
export function declaredType(type: ColumnType): string {
  switch (type.kind) {
    // Not character(n), which would pad.
    case 'string':
      return type.length !== undefined && type.length <= LONGEST_VARCHAR ? `character varying(${type.length})` : 'text';
    case 'bytes':
      return 'bytea';
    case 'boolean':
    case 'interval':
    case 'date':
      return type.kind;
    case 'integer':
      return { 8: 'smallint', 16: 'smallint', 32: 'integer', 64: 'bigint' }[type.bits];
    case 'float':
      return type.bits === 32 ? 'real' : 'double precision';
    case 'decimal':
      return `numeric(${type.precision},${type.scale})`;
    case 'timestamp':
      return `timestamp(${Math.min(type.precision, POSTGRES_LIMITS.secondDigits)}) ${type.instant ? 'with' : 'without'} time zone`;
    case 'time':
      return `time(${Math.min(type.precision, POSTGRES_LIMITS.secondDigits)}) without time zone`;
    default: {
      const item = arrayItem(type);
      return item ? `${declaredType(item)}[]` : 'jsonb';
    }
  }
}

export function declaration({ name, type }: Column): string {
  return `${identifier(name)} ${declaredType(type)}${type.nullable ? '' : ' NOT NULL'}`;
}

/** Whether two values have one canonical cell. -0 equals 0 in Postgres, and a month equals 30 days, but their cells differ. */
export function sameCell(type: ColumnType, a: string, b: string): string {
  if (type.kind === 'float') return `float8send(${a}) IS NOT DISTINCT FROM float8send(${b})`;
  if (type.kind === 'interval' || arrayItem(type)) return `${a}::text IS NOT DISTINCT FROM ${b}::text`;
  return type.nullable ? `${a} IS NOT DISTINCT FROM ${b}` : `${a} = ${b}`;
}

export function cell(type: ColumnType, value: string, isKey: boolean): string {
  if (!isNested(type)) return scalarCell(type, value, isKey);
  const item = arrayItem(type);
  return item ? arrayCell(item, value, isKey, scalarCell) : jsonCell(type, value, isKey);
}

/** A canonical row, given the SQL of its cells. */
export function joinCells(cells: readonly string[]): string {
  return String.raw`array_to_string(ARRAY[${cells.join(', ')}], E'\t', E'\\N')`;
}

/** A canonical row with a cell for every column. `valueOf` gives each column's SQL. */
export function renderRow(columns: readonly Column[], keyWidth: number, valueOf: (column: Column) => string): string {
  return joinCells(columns.map((column, c) => cell(column.type, valueOf(column), c < keyWidth)));
}

/** Gives a column's SQL in the relation that has this alias. */
export function columnOf(alias: string): (column: Column) => string {
  return ({ name }) => `${alias}.${identifier(name)}`;
}
