/** How each column type is declared in ClickHouse, and the SQL between its values and canonical cells. */
import type { ColumnType } from '../../changelog/column-type.js';
import type { Column, Limits } from '../../changelog/pipeline.js';
import { NULL_CELL, unescapeText } from '../../changelog/row.js';
import { identifier, literal } from './quote.js';

export const CLICKHOUSE_LIMITS: Limits = {
  owner: 'ClickHouse',
  firstYear: 1900,
  lastYear: 2299,
  lastNanosecondYear: 2261,
  secondDigits: 9,
  nulInText: true,
  keyBytes: Infinity,
};

function scalarType(type: ColumnType): string {
  switch (type.kind) {
    case 'string':
      return 'String';
    case 'boolean':
      return 'Bool';
    case 'integer':
      return `Int${type.bits}`;
    case 'float':
      return `Float${type.bits}`;
    case 'decimal':
      return `Decimal(${type.precision}, ${type.scale})`;
    case 'date':
      return 'Date32';
    // A time with no zone is kept as if it were in UTC, where no hour is missing or comes twice.
    case 'timestamp':
      return `DateTime64(${type.precision}, 'UTC')`;
  }
}

/** The type as system.columns spells it. */
export function declaredType(type: ColumnType): string {
  return type.nullable ? `Nullable(${scalarType(type)})` : scalarType(type);
}

export function declaration({ name, type }: Column): string {
  return `${identifier(name)} ${declaredType(type)}`;
}

const ESCAPES = Object.entries({ '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r', '\0': '\\0' });

function withoutNeedlessZeros(text: string): string {
  return `if(position(${text}, '.') > 0, trim(TRAILING '.' FROM trim(TRAILING '0' FROM ${text})), ${text})`;
}

function cell(type: ColumnType, value: string, isKey: boolean): string {
  switch (type.kind) {
    case 'string':
      return ESCAPES.reduce((text, [raw, escaped]) => `replaceAll(${text}, ${literal(raw)}, ${literal(escaped)})`, value);
    case 'boolean':
      return `if(${value}, 'true', 'false')`;
    case 'float': {
      const bits = `leftPad(hex(reinterpretAsUInt64(toFloat64(${value}))), 16, '0')`;
      return `multiIf(isNaN(${value}), '7FF8000000000000', ${isKey ? `${value} = 0` : 'false'}, '0000000000000000', ${bits})`;
    }
    case 'decimal':
    case 'timestamp':
      return withoutNeedlessZeros(`toString(${value})`);
    default:
      return `toString(${value})`;
  }
}

/** A canonical row with a cell for every column. `valueOf` gives each column's SQL. */
export function renderRow(columns: readonly Column[], keyWidth: number, valueOf: (column: Column) => string): string {
  const cells = columns.map((column, c) => {
    const value = valueOf(column);
    return `if(isNull(${value}), '\\\\N', ${cell(column.type, `assumeNotNull(${value})`, c < keyWidth)})`;
  });
  return `concat(${cells.join(`, '\\t', `)}, '')`;
}

export function plainColumn({ name }: Column): string {
  return identifier(name);
}

/** A condition that the index can use, and that holds wherever a key's column has this cell. Some types have none. */
export function keyCondition({ name, type }: Column, cell: string): string[] {
  if (type.kind === 'float') return [];
  if (cell === NULL_CELL) return [`${identifier(name)} IS NULL`];
  const text = literal(unescapeText(cell));
  return [`${identifier(name)} = ${type.kind === 'string' ? text : `CAST(${text}, ${literal(declaredType(type))})`}`];
}
