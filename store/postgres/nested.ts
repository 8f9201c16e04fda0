/**
 * The SQL that renders an array or jsonb in Postgres as a cell. Anybody can put any JSON in a jsonb column, so each value is
 * tested before it is cast: an audit must report a stray one, and not fail on it.
 */
import { isNested, type ColumnType, type NestedType, type ScalarType } from '../../changelog/column-type.js';
import { literal } from './quote.js';
import { scalarCell, type ScalarSql } from './scalar-cell.js';

const TEXT: ScalarType = { kind: 'string', nullable: true };
const NULL_ITEM = literal('\\N');
const NAMED_FLOATS = `('NaN', 'Infinity', '-Infinity', '-0.0')`;
const FLOAT_RANGES = { 32: '1e-45 AND 3.4028235e38', 64: '3e-324 AND 1.7976931348623158e308' };
const NUMBER = '-?[0-9]+([.][0-9]+)?(e[+-]?[0-9]{1,3})?';
const DATE = '[0-9]{4}-[0-9]{2}-[0-9]{2}';
const CLOCK = '[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?';

const quoted = (cell: string): string => `'"' || replace(${cell}, '"', ${literal('\\"')}) || '"'`;
const stray = (value: string): string => `'?' || ${quoted(scalarCell(TEXT, value, false))}`;
const asItem = ({ kind }: ScalarType, cell: string): string => (kind === 'string' || kind === 'bytes' ? quoted(cell) : cell);

function list(item: string, order: string, from: string): string {
  return `(SELECT '[' || coalesce(string_agg(${item}, ',' ORDER BY ${order}), '') || ']' FROM ${from})`;
}

/** The cell of a scalar that JSON spells as `text`, or NULL if that is none of this type. */
function spelledCell(type: ScalarType, text: string, isKey: boolean): string {
  const when = (pattern: string, cell: string): string => `WHEN ${text} ~ ${literal(`^(${pattern})$`)} THEN ${cell}`;
  const withoutZeros = (time: string): string => `regexp_replace(${time}, '[.]0*$|([.][0-9]*[1-9])0+$', ${literal('\\1')})`;
  const cast = (to: string): string => scalarCell(type, `(${text})::${to}`, isKey);
  switch (type.kind) {
    case 'string':
      return scalarCell(type, text, isKey);
    // The second spelling, here and for an instant, is that of to_jsonb.
    case 'bytes':
      return `CASE ${when('[A-Za-z0-9+/=]*', text)} ${when('\\\\x([0-9a-f]{2})*', cast('bytea'))} END`;
    case 'boolean':
      return `CASE ${when('true|false', text)} END`;
    case 'date':
      return `CASE ${when(DATE, text)} END`;
    case 'time':
      return `CASE ${when(CLOCK, withoutZeros(text))} END`;
    case 'timestamp': {
      const own = when(`${DATE}[T ]${CLOCK}${type.instant ? 'Z' : ''}`, withoutZeros(`translate(${text}, 'TZ', ' ')`));
      return `CASE ${own} ${type.instant ? when(`${DATE}T${CLOCK}[+-][0-9]{2}(:[0-9]{2}){1,2}`, cast('timestamptz')) : ''} END`;
    }
    case 'float': {
      const fits = `CASE WHEN ${text} IN ${NAMED_FLOATS} THEN true
        ${when(NUMBER, `${text}::numeric = 0 OR abs(${text}::numeric) BETWEEN ${FLOAT_RANGES[type.bits]}`)} END`;
      return `CASE WHEN ${fits} THEN ${cast(`float${type.bits / 8}`)} END`;
    }
    default:
      return `CASE ${when(NUMBER, `trim_scale(${text}::numeric)::text`)} END`;
  }
}

/** Whether jsonb holds a value of the type in this kind of JSON. */
function isOfKind(type: ColumnType, json: string): string {
  const is = (kind: string): string => `jsonb_typeof(${json}) = '${kind}'`;
  if (type.kind === 'float') return `(${is('number')} OR ${json} #>> '{}' IN ${NAMED_FLOATS})`;
  if (type.kind === 'integer' || type.kind === 'decimal' || type.kind === 'interval') return is('number');
  return is(type.kind === 'boolean' || type.kind === 'array' ? type.kind : isNested(type) ? 'object' : 'string');
}

function jsonList(type: NestedType, json: string, isKey: boolean, depth: number): string {
  const e = `e${depth}`;
  const item = (own: ColumnType, value: string): string => jsonItem(own, value, isKey, depth + 1);
  if (type.kind === 'array') {
    return list(item(type.item, `${e}.x`), `${e}.n`, `jsonb_array_elements(${json}) WITH ORDINALITY ${e} (x, n)`);
  }
  if (type.kind === 'map') {
    const key = `coalesce(${asItem(type.key, spelledCell(type.key, `${e}.key`, true))}, ${stray(`${e}.key`)})`;
    const entries = `(SELECT ${key} || ',' || ${item(type.value, `${e}.value`)} AS entry FROM jsonb_each(${json}) ${e} OFFSET 0) entries`;
    return list('entries.entry', `convert_to(entries.entry, 'UTF8')`, entries);
  }
  const names = type.fields.map(({ name }) => literal(name));
  const fields = type.fields.map((field, f) => item(field.type, `(${json} -> ${names[f]})`));
  return `CASE WHEN ${json} - ARRAY[${names.join(', ')}] = '{}' THEN '[' || array_to_string(ARRAY[${fields.join(', ')}], ',') || ']' END`;
}

function jsonItem(type: ColumnType, json: string, isKey: boolean, depth: number): string {
  const cell = isNested(type) ? jsonList(type, json, isKey, depth) : asItem(type, spelledCell(type, `(${json} #>> '{}')`, isKey));
  // In place of the whole value, JSON's null is not the column's NULL.
  const isNull = depth === 0 ? `${json} IS NULL` : `coalesce(${json}, 'null') = 'null'`;
  return `coalesce(CASE WHEN ${isNull} THEN ${NULL_ITEM} WHEN ${isOfKind(type, json)} THEN ${cell} END, ${stray(json)})`;
}

export function jsonCell(type: NestedType, json: string, isKey: boolean): string {
  return jsonItem(type, json, isKey, 0);
}

export function arrayCell(item: ScalarType, array: string, isKey: boolean, scalar: ScalarSql): string {
  const cell = `coalesce(${asItem(item, scalar(item, 'e.x', isKey))}, ${NULL_ITEM})`;
  return `CASE WHEN array_ndims(${array}) > 1 OR array_lower(${array}, 1) <> 1 THEN ${stray(array)}
    WHEN ${array} IS NOT NULL THEN ${list(cell, 'e.n', `unnest(${array}) WITH ORDINALITY e (x, n)`)} END`;
}
