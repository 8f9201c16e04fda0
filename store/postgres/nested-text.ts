/** A nested cell as the text that Postgres casts to an array or to jsonb. */
import { itemsOf, unquoted } from '../../changelog/cells/list.js';
import type { NestedType, ScalarType } from '../../changelog/column-type.js';
import { cellJson, cellValue, scalarJson } from '../../changelog/row-json.js';
import { NULL_CELL } from '../../changelog/row.js';
import { arrayItem } from './columns.js';

/** Nothing is padded to the declared width, so that a value is the same jsonb after a widening. */
function jsonbScalar(cell: string, type: ScalarType): string {
  if (type.kind === 'integer' || type.kind === 'decimal') return cell;
  const json = scalarJson(cell, type.kind === 'time' || type.kind === 'timestamp' ? { ...type, precision: 0 } : type);
  // A number in jsonb has no negative zero.
  return json === '-0.0' ? `"${json}"` : json;
}

function element(cell: string, type: ScalarType): string {
  if (type.kind === 'bytes') return `\\x${Buffer.from(cell, 'base64').toString('hex')}`;
  if (type.kind === 'interval') return `${cell} ${type.unit === 'months' ? 'months' : 'milliseconds'}`;
  if (type.kind === 'float') return scalarJson(cell, type).replaceAll('"', '');
  if (type.kind === 'timestamp' && type.instant) return `${cell}Z`;
  return type.kind === 'string' ? String(cellValue(cell, type)) : cell;
}

export function nestedText(cell: string, type: NestedType): string {
  const item = arrayItem(type);
  if (!item) return cellJson(cell, type, jsonbScalar);
  const elements = itemsOf(cell).map((own) =>
    own === NULL_CELL ? 'NULL' : `"${element(unquoted(own), item).replace(/["\\]/g, '\\$&')}"`,
  );
  return `{${elements.join()}}`;
}
