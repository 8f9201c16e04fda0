/** The SQL that renders a value in ClickHouse as a cell, with all that is nested in it. */
import { isNested, partTypes, type ColumnType, type NestedType, type ScalarType } from '../../changelog/column-type.js';
import { placesOf, type ResultColumn } from '../source-columns.js';
import { literal } from './quote.js';
import { variantOf } from './result-type.js';

/** The cell of a scalar that is not NULL. */
export type ScalarSql = (type: ScalarType, value: string, isKey: boolean, held: ResultColumn) => string;

/** `held` is the type that `value` has in ClickHouse. */
export function renderCell(column: ColumnType, held: ResultColumn, value: string, isKey: boolean, scalar: ScalarSql): string {
  function list(type: NestedType, { parts = [] }: ResultColumn, own: string, depth: number): string {
    const [types, x, y] = [partTypes(type), `_trueup_x${depth}`, `_trueup_y${depth}`];
    const item = (p: number, place: number, sql: string): string =>
      cell(types[p], parts[place], sql, depth + 1, type.kind === 'map' && p === 0);
    if (type.kind === 'array') return `arrayStringConcat(arrayMap(${x} -> ${item(0, 0, x)}, ${own}), ',')`;
    if (type.kind === 'map') {
      const entry = `concat(${item(0, 0, x)}, ',', ${item(1, 1, y)})`;
      return `arrayStringConcat(arraySort(arrayMap((${x}, ${y}) -> ${entry}, mapKeys(${own}), mapValues(${own}))), ',')`;
    }
    // The lambda names the row, whose SQL would otherwise be repeated for each field.
    const fields = placesOf(type, parts).map((place, p) => item(p, place, `tupleElement(${x}, ${place + 1})`));
    return `arrayMap(${x} -> concat(${fields.join(`, ',', `)}, ''), [${own}])[1]`;
  }

  function cell(type: ColumnType, found: ResultColumn, sql: string, depth: number, isMapKey: boolean): string {
    const variant = variantOf(found.type);
    const own = `assumeNotNull(${variant === undefined ? sql : `variantElement(${sql}, ${literal(variant)})`})`;
    let text = isNested(type)
      ? `concat('[', ${list(type, found, own, depth)}, ']')`
      : scalar(type, own, isKey || isMapKey, found);
    if (depth > 0 && (type.kind === 'string' || type.kind === 'bytes'))
      text = `concat('"', replaceAll(${text}, '"', '\\\\"'), '"')`;
    return `if(isNull(${sql}), '\\\\N', ${text})`;
  }

  return cell(column, held, value, 0, false);
}
