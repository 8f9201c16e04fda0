/** Matches the result of an audit's source query to a pipeline's columns. */
import { isNested, partTypes, spellType, type ColumnType, type NestedType, type ScalarType } from '../changelog/column-type.js';
import type { Column } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';

/**
 * `instant` is a time with a zone, `either-time` one that may stand for that or a `timestamp`, and `interval` one that may count
 * `months` or `millis`.
 */
export type Family =
  | 'boolean'
  | 'bytes'
  | 'exact'
  | 'float'
  | 'date'
  | 'time'
  | 'timestamp'
  | 'instant'
  | 'either-time'
  | 'interval'
  | 'months'
  | 'millis'
  | 'array'
  | 'map'
  | 'row'
  | 'json'
  | 'other';

export interface ResultColumn {
  readonly name: string;
  /** As the engine spells it. */
  readonly type: string;
  readonly family: Family;
  /** An array's item, a map's key and value, or a row's fields, whose names may be empty. */
  readonly parts?: readonly ResultColumn[];
}

/** For each part of the type, the place of its own among `parts`, or -1. Fields go by name if they have one. */
export function placesOf(type: NestedType, parts: readonly ResultColumn[]): number[] {
  if (type.kind !== 'row' || parts.every(({ name }) => name === '')) return partTypes(type).map((_, p) => p);
  return type.fields.map((field) => parts.findIndex(({ name }) => name === field.name));
}

function acceptsParts(type: NestedType, parts: readonly ResultColumn[]): boolean {
  const types = partTypes(type);
  return (
    parts.length === types.length && placesOf(type, parts).every((place, p) => place >= 0 && accepts(types[p], parts[place]))
  );
}

/** No value is rounded or moved to another zone to make it fit: that could hide the very difference that is looked for. */
function accepts(type: ColumnType, { family, parts = [] }: ResultColumn): boolean {
  if (isNested(type)) return family === 'json' || (family === type.kind && acceptsParts(type, parts));
  switch (type.kind) {
    case 'string':
      return true;
    case 'integer':
    case 'decimal':
      return family === 'exact';
    case 'float':
      return family === 'exact' || family === 'float';
    case 'timestamp':
      return family === 'either-time' || family === (type.instant ? 'instant' : 'timestamp');
    case 'interval':
      return family === 'exact' || family === 'interval' || family === type.unit;
    default:
      return family === type.kind;
  }
}

export function matchColumn({ name, type }: Column, result: readonly ResultColumn[]): ResultColumn {
  const exact = result.filter((column) => column.name === name);
  // Postgres puts a name that is not quoted in lower case.
  const found = exact.length > 0 ? exact : result.filter((column) => column.name.toLowerCase() === name.toLowerCase());
  if (found.length !== 1) {
    const names = result.map((column) => column.name).join(', ');
    throw new Refusal(`The query must give one column named ${name}, and it gives: ${names}. Name it with AS.`);
  }
  if (accepts(type, found[0])) return found[0];
  const given = found[0].type.replace(/\s+/g, ' ');
  const fix = `Cast it in the query${isNested(type) ? ', in Postgres with to_jsonb' : ''}.`;
  throw new Refusal(`The query gives ${name} as ${given}, and the column is ${spellType(type)}. ${fix}`);
}

/** Any whole or decimal number renders as a decimal does, so the source's need not fit the column's type. */
const ANY_EXACT: ScalarType = { kind: 'decimal', precision: 38, scale: 0, nullable: true };

export function asRendered(column: Column): Column {
  return column.type.kind === 'integer' ? { ...column, type: ANY_EXACT } : column;
}

export function renderedType(type: ScalarType, { family }: ResultColumn): ScalarType {
  return family === 'exact' && (type.kind === 'integer' || type.kind === 'interval') ? ANY_EXACT : type;
}

/** The user's query, as what follows FROM. It runs read-only. */
export interface SourceQuery {
  readonly from: string;
  readonly timeoutMs: number;
  /** Otherwise it runs in the zone that its server gives a session. */
  readonly isUtc: boolean;
}
