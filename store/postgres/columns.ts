/** How each column type is declared in Postgres, and the SQL between its values and canonical cells. */
import type { ColumnType } from '../../changelog/column-type.js';
import type { Column, Limits } from '../../changelog/pipeline.js';
import { identifier } from './quote.js';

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

/** The type as `format_type` spells it. */
export function declaredType(type: ColumnType): string {
  switch (type.kind) {
    case 'string':
      return 'text';
    case 'boolean':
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
  }
}

export function declaration({ name, type }: Column): string {
  return `${identifier(name)} ${declaredType(type)}${type.nullable ? '' : ' NOT NULL'}`;
}

/** Whether two values have one canonical cell. -0 equals 0 in Postgres, but is another cell. */
export function sameCell(type: ColumnType, a: string, b: string): string {
  if (type.kind === 'float') return `float8send(${a}) IS NOT DISTINCT FROM float8send(${b})`;
  return type.nullable ? `${a} IS NOT DISTINCT FROM ${b}` : `${a} = ${b}`;
}

const ESCAPES = [String.raw`E'\\', E'\\\\'`, String.raw`E'\t', E'\\t'`, String.raw`E'\n', E'\\n'`, String.raw`E'\r', E'\\r'`];

function cell(type: ColumnType, value: string, isKey: boolean): string {
  switch (type.kind) {
    case 'string':
      return ESCAPES.reduce((text, pair) => `replace(${text}, ${pair})`, `${value}::text COLLATE "C"`);
    case 'decimal':
      return `trim_scale(${value})::text`;
    case 'float': {
      // Adding zero turns -0 into 0.
      const bits = `upper(encode(float8send(${value}::float8${isKey ? ' + 0' : ''}), 'hex'))`;
      return `CASE WHEN ${value} = 'NaN' THEN '7FF8000000000000' ELSE ${bits} END`;
    }
    case 'timestamp':
      return type.instant ? `(${value} AT TIME ZONE 'UTC')::text` : `${value}::text`;
    default:
      return `${value}::text`;
  }
}

/** A canonical row with a cell for every column. `valueOf` gives each column's SQL. */
export function renderRow(columns: readonly Column[], keyWidth: number, valueOf: (column: Column) => string): string {
  const cells = columns.map((column, c) => cell(column.type, valueOf(column), c < keyWidth));
  return String.raw`array_to_string(ARRAY[${cells.join(', ')}], E'\t', E'\\N')`;
}

/** Gives a column's SQL in the relation that has this alias. */
export function columnOf(alias: string): (column: Column) => string {
  return ({ name }) => `${alias}.${identifier(name)}`;
}
