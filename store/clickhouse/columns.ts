/** How each column type is declared in ClickHouse, and the SQL between its values and canonical cells. */
import { isNested, type ColumnType, type RowField, type ScalarType } from '../../changelog/column-type.js';
import type { Column, Limits } from '../../changelog/pipeline.js';
import { NULL_CELL, unescapeText } from '../../changelog/row.js';
import { renderCell } from './nested.js';
import { identifier, literal } from './quote.js';
import { resultColumn } from './result-type.js';

export const CLICKHOUSE_LIMITS: Limits = {
  owner: 'ClickHouse',
  firstYear: 1900,
  lastYear: 2299,
  lastNanosecondYear: 2261,
  secondDigits: 9,
  nulInText: true,
  keyBytes: Infinity,
};

/** ClickHouse quotes a field's name only where it has to. */
function field({ name, type }: RowField): string {
  const isBare = /^[a-z_]\w*$/i.test(name) && !/^(all|distinct|from|null|select|table|values)$/i.test(name);
  return `${isBare ? name : identifier(name)} ${declaredType(type)}`;
}

function valueType(type: ColumnType): string {
  switch (type.kind) {
    case 'string':
    case 'bytes':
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
    case 'time':
      return `Time64(${type.precision})`;
    case 'interval':
      return type.unit === 'months' ? 'IntervalMonth' : 'IntervalMillisecond';
    case 'array':
      return `Array(${declaredType(type.item)})`;
    case 'map':
      return `Map(${declaredType(type.key)}, ${declaredType(type.value)})`;
    case 'row':
      return `Tuple(${type.fields.map(field).join(', ')})`;
  }
}

/** The type as system.columns spells it. Nullable holds nothing nested, and a Variant of one type does the same job. */
export function declaredType(type: ColumnType): string {
  return type.nullable ? `${isNested(type) ? 'Variant' : 'Nullable'}(${valueType(type)})` : valueType(type);
}

export function declaration({ name, type }: Column): string {
  return `${identifier(name)} ${declaredType(type)}`;
}

const ESCAPES = Object.entries({ '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r', '\0': '\\0' });

function withoutNeedlessZeros(text: string): string {
  return `if(position(${text}, '.') > 0, trim(TRAILING '.' FROM trim(TRAILING '0' FROM ${text})), ${text})`;
}

/** The cell of a value that is not NULL. */
export function scalarCell(type: ScalarType, value: string, isKey: boolean): string {
  switch (type.kind) {
    case 'string':
      return ESCAPES.reduce((text, [raw, escaped]) => `replaceAll(${text}, ${literal(raw)}, ${literal(escaped)})`, value);
    case 'bytes':
      return `base64Encode(${value})`;
    case 'boolean':
      return `if(${value}, 'true', 'false')`;
    case 'float': {
      const bits = `leftPad(hex(reinterpretAsUInt64(toFloat64(${value}))), 16, '0')`;
      return `multiIf(isNaN(${value}), '7FF8000000000000', ${isKey ? `${value} = 0` : 'false'}, '0000000000000000', ${bits})`;
    }
    case 'decimal':
    case 'time':
    case 'timestamp':
      return withoutNeedlessZeros(`toString(${value})`);
    default:
      return `toString(${value})`;
  }
}

/** A column whose SQL gives its cell, which `renderRow` then leaves as it is. */
export const asCell = (column: Column): Column & { isCell: true } => ({ ...column, isCell: true });
export const isCell = (column: Column): boolean => 'isCell' in column;

/** A canonical row with a cell for every column. `valueOf` gives each column's SQL. */
export function renderRow(columns: readonly Column[], keyWidth: number, valueOf: (column: Column) => string): string {
  const cells = columns.map((column, c) => {
    if (isCell(column)) return valueOf(column);
    return renderCell(
      column.type,
      resultColumn(column.name, declaredType(column.type)),
      valueOf(column),
      c < keyWidth,
      scalarCell,
    );
  });
  return `concat(${cells.join(`, '\\t', `)}, '')`;
}

export function plainColumn({ name }: Column): string {
  return identifier(name);
}

/** A condition that the index can use, and that holds wherever a key's column has this cell. Some types have none. */
export function keyCondition({ name, type }: Column, cell: string): string[] {
  if (isNested(type) || type.kind === 'float' || type.kind === 'time' || type.kind === 'interval') return [];
  if (cell === NULL_CELL) return [`${identifier(name)} IS NULL`];
  const text = literal(unescapeText(cell));
  if (type.kind === 'bytes') return [`${identifier(name)} = base64Decode(${text})`];
  return [`${identifier(name)} = ${type.kind === 'string' ? text : `CAST(${text}, ${literal(declaredType(type))})`}`];
}
