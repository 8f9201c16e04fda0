import { BadRecord } from '../../changelog/bad-record.js';
import { Bytes } from '../../changelog/bytes.js';
import { readTree } from '../../changelog/json/tree.js';
import type { Column, Limits } from '../../changelog/pipeline.js';
import { columnCell, rendered } from '../../changelog/reading/column-cell.js';
import { withConnectSchema } from '../../changelog/reading/connect-schema.js';
import { plainCell } from './plain-cells.js';
import { reject, type Json } from './plain-json.js';

// The plain twin of the way from a message to its values: the wrapper, paths, placeholders and the source table.

/** A value with the column that reads it, which differs between a message's key and its value. */
export interface Found {
  readonly json: Json;
  readonly column: Column;
  /** `json` lies on the path to the value, and is no object. */
  readonly isInTheWay?: true;
}

export const NULL: Json = { kind: 'null' };
const TEXT = '__debezium_unavailable_value';
const BASE64 = 'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==';
const HSTORE = { [TEXT]: TEXT };
export const PLACEHOLDERS = [
  ...[TEXT, BASE64, HSTORE, JSON.stringify(HSTORE)],
  ...[[TEXT], [BASE64], ['b68a35a7-17ad-35b3-af2a-ae46edb4545a'], [...Buffer.from(TEXT)]],
].map((value) => JSON.stringify(value));

/** Compact, in Latin-1 so that every byte is kept. */
function spelled(json: Json): string {
  if (json.kind === 'array') return `[${json.items.map(spelled).join()}]`;
  if (json.kind === 'object') return `{${json.fields.map(([, own], f) => `${spelled(json.names[f])}:${spelled(own)}`).join()}}`;
  return json.kind === 'string' ? `"${json.bytes.toString('latin1')}"` : json.kind === 'word' ? json.text : 'null';
}

export const isPlaceholder = (json: Json) => PLACEHOLDERS.includes(spelled(json));
export function isReal({ json }: Found): boolean {
  const isLong = (json.kind === 'string' ? json.bytes.length : 'size' in json ? json.size : 0) > 20;
  return json.kind !== 'null' && json.kind !== 'word' && isLong && !isPlaceholder(json);
}

export const pathOf = ({ name, read }: Column) => read?.path ?? [name];

export function fieldOf(object: Json | undefined, name: string): Json | undefined {
  const found = object?.kind === 'object' ? object.fields.filter(([own]) => own === name) : [];
  return found.length > 1 ? reject() : found[0]?.[1];
}

export function valueIn(row: Json | undefined, column: Column): Found | undefined {
  const [first, ...rest] = pathOf(column);
  let json = fieldOf(row, first);
  for (const step of rest) {
    if (!json || json.kind === 'null' || isPlaceholder(json)) break;
    if (json.kind !== 'object') return { json, column, isInTheWay: true };
    json = fieldOf(json, step);
  }
  return json && { json, column };
}

/** What a schema implies has tests of its own, so here the product's cell reads it. */
export function cellOf({ json, column, isInTheWay }: Found, isKey: boolean, limits: Limits): string | undefined {
  if (isInTheWay) return undefined;
  if (!column.read?.implied || json.kind === 'null') return plainCell(json, column.type, isKey, limits);
  const isBareText = json.kind === 'string' && !json.bytes.includes('\\');
  const bytes = new Bytes(
    Buffer.from(isBareText ? `"${spelled(json).slice(1, -1).replaceAll('"', '\\"')}"` : spelled(json), 'latin1'),
  );
  const { token, start, end } = readTree(bytes);
  try {
    return rendered(columnCell(column, isKey, limits), [token, bytes, start, end]);
  } catch (error) {
    if (error instanceof BadRecord) return undefined;
    throw error;
  }
}

export interface Schema {
  readonly type?: string;
  readonly field?: string;
  readonly fields?: Schema[];
  readonly items?: Schema;
}

export const schemaOfField = (struct: Schema | undefined, name: string) =>
  Array.isArray(struct?.fields) ? struct.fields.find((own) => own?.field === name) : undefined;

/** Undefined unless it is Connect's wrapper. `columns` are those whose fields it would have if it were not. */
export function unwrap(root: Json, columns: readonly Column[]): { payload: Json; schema: Schema | undefined } | undefined {
  if (root.kind !== 'object') return undefined;
  const names = root.names.map(spelled).sort().join();
  if (names !== '"payload"' && names !== '"payload","schema"') return undefined;
  const stated = fieldOf(root, 'schema');
  if (stated && stated.kind !== 'null' && stated.kind !== 'object') return undefined;
  const schema = JSON.parse(Buffer.from(spelled(stated ?? NULL), 'latin1').toString()) ?? undefined;
  const has = (name: string) => columns.some((column) => pathOf(column)[0] === name);
  if (has('payload') && (!stated || (has('schema') && !schemaOfField(schema, 'payload')))) return undefined;
  return { payload: fieldOf(root, 'payload')!, schema };
}

export const underPrimitive = (column: Column, schema: Schema | undefined): Column =>
  withConnectSchema([{ name: 'it', type: column.type }], { fields: [{ ...schema, field: 'it' }] })[0];

/** The parts of the name of the table that a message is from, or none. */
export function tableOf(root: Json, type: string): string[] {
  if (type === 'json' || type === 'tuple-json') return [];
  const [holder, names] =
    type === 'debezium-json'
      ? [fieldOf(root, 'source'), ['db', 'schema', 'table']]
      : [root, type === 'ogg-json' ? ['table'] : ['database', 'table']];
  const parts = names.map((name) => fieldOf(holder, name)).map((part) => (part?.kind === 'string' ? part.text : ''));
  return parts.at(-1) === '' ? [] : type === 'ogg-json' ? parts[0].split('.') : parts.filter(Boolean);
}

export function isNamed(parts: readonly string[], wanted: string): boolean {
  const [own, asked] = [parts.join('.').split('.'), wanted.split('.')];
  const shared = Math.min(own.length, asked.length);
  return (
    own.slice(-shared).join() === asked.slice(-shared).join() ||
    (own.length > 2 && [own[0], ...own.slice(2)].join('.') === wanted)
  );
}
