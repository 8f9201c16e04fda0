/** The SQL that renders a scalar in Postgres as its cell. NULL stays NULL. */
import type { ScalarType } from '../../changelog/column-type.js';

const ESCAPES = [String.raw`E'\\', E'\\\\'`, String.raw`E'\t', E'\\t'`, String.raw`E'\n', E'\\n'`, String.raw`E'\r', E'\\r'`];

export type ScalarSql = (type: ScalarType, value: string, isKey: boolean) => string;

/** An interval that is not all of the column's unit has no count, and is rendered as Postgres prints it. */
function intervalCell(unit: 'months' | 'millis', value: string): string {
  const months = `(extract(year FROM ${value}) * 12 + extract(month FROM ${value}))`;
  return unit === 'months'
    ? `CASE WHEN ${value} = make_interval(months => ${months}::int) THEN ${months}::text ELSE ${value}::text END`
    : `CASE WHEN ${months} = 0 THEN trim_scale(extract(epoch FROM ${value}) * 1000)::text ELSE ${value}::text END`;
}

export const scalarCell: ScalarSql = (type, value, isKey) => {
  switch (type.kind) {
    case 'string':
      return ESCAPES.reduce((text, pair) => `replace(${text}, ${pair})`, `${value}::text COLLATE "C"`);
    case 'bytes':
      return String.raw`replace(encode(${value}, 'base64'), E'\n', '')`;
    case 'decimal':
      return `trim_scale(${value})::text`;
    case 'float': {
      // Adding zero turns -0 into 0.
      const bits = `upper(encode(float8send(${value}::float8${isKey ? ' + 0' : ''}), 'hex'))`;
      return `CASE WHEN ${value} = 'NaN' THEN '7FF8000000000000' ELSE ${bits} END`;
    }
    case 'timestamp':
      return type.instant ? `(${value} AT TIME ZONE 'UTC')::text` : `${value}::text`;
    case 'interval':
      return intervalCell(type.unit, value);
    default:
      return `${value}::text`;
  }
};
