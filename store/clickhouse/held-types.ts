/** Which types of a user's table hold a column's every value unchanged, and how to read them all alike. */
import { isNested, widens, type ColumnType, type Scalar } from '../../changelog/column-type.js';
import type { Column } from '../../changelog/pipeline.js';
import { asRendered } from '../source-columns.js';
import { declaredType, plainColumn, renderRow } from './columns.js';

const UTC = /^(Etc\/)?(UTC|UCT|GMT|Universal|Zulu)$/;

function unwrapped(found: string, wrapper: string): string {
  return found.startsWith(`${wrapper}(`) ? found.slice(wrapper.length + 1, -1) : found;
}

export function isNullable(found: string): boolean {
  return unwrapped(found, 'LowCardinality').startsWith('Nullable(');
}

function scalarHolds(found: string, type: ColumnType): boolean {
  const [, name, size, more] = /^(Int|Decimal|DateTime64|Time64)\(?(\d+)(?:, '?(.*?)'?)?\)?$/.exec(found) ?? [];
  const isWider = (to: Scalar): boolean => widens(type, { ...to, nullable: true });
  switch (type.kind) {
    case 'boolean':
      return found === 'UInt8';
    case 'float':
      return found === 'Float64';
    case 'integer':
    case 'decimal':
      if (name === 'Int') return type.kind === 'integer' && Number(size) >= type.bits;
      return name === 'Decimal' && isWider({ kind: 'decimal', precision: Number(size), scale: Number(more) });
    case 'time':
      return name === 'Time64' && isWider({ kind: 'time', precision: Number(size) });
    case 'timestamp':
      // Nanoseconds end in 2262. A time with no zone would be shown as another, unless the column's zone is UTC.
      if (name !== 'DateTime64' || (size === '9' && type.precision < 9)) return false;
      return (type.instant || UTC.test(more)) && isWider({ ...type, precision: Number(size) });
    default:
      return false;
  }
}

/** `found` is spelled as in system.columns, with its zone. */
export function holds(found: string, type: ColumnType): boolean {
  if (found === declaredType(type)) return true;
  if (isNested(type) || (type.nullable && !isNullable(found))) return false;
  const bare = unwrapped(unwrapped(found, 'LowCardinality'), 'Nullable');
  return bare === declaredType({ ...type, nullable: false }) || scalarHolds(bare, type);
}

/** The column as it must be rendered, whichever type holds it. */
export function asStored(column: Column): Column {
  return isNested(column.type) ? column : asRendered({ ...column, type: { ...column.type, nullable: true } });
}

/** Nothing is cast to the column's own type, which could hide an edit that does not fit it. */
export function storedValue(column: Column): string {
  return column.type.kind === 'timestamp' ? `toTimeZone(${plainColumn(column)}, 'UTC')` : plainColumn(column);
}

/** A canonical row of a table or its view, with a cell for every column. */
export function storedRow(columns: readonly Column[], keyWidth: number): string {
  return renderRow(columns.map(asStored), keyWidth, storedValue);
}
