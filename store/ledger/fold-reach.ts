/**
 * How a fold finds the sessions near one. Each group has a stretch of one number line, on which a window's `reach` is indexed. That
 * is rough, and finds too many. `opens` and `closes` are exact: the group's hash, and then the edge.
 */
import { createHash } from 'node:crypto';
import type { Definition } from '../../changelog/pipeline.js';
import { windowReader } from '../../changelog/window.js';
import { valueArray } from '../postgres/arrays.js';
import { TEXTS, type Field } from './fold-input.js';
import { KEY_HASHES } from './fold-rows.js';
import { foldTable, type Entry } from './pipelines.js';

export const WINDOW = ['reach', 'opens', 'closes'];
export const WINDOW_COLUMNS = 'reach int8range NOT NULL, opens text COLLATE "C" NOT NULL, closes text COLLATE "C" NOT NULL';

/** The milliseconds of the years 1970 to 2109. Times outside them share the ends of the stretch. */
const TIME_BITS = 42;
const REACHES = 'text[]::int8range[]';

/** Windows of different groups never pass, since one's hash cannot be both below and above the other's. */
export const holds = (outer: string, inner: string): string =>
  `${outer}.opens <= ${inner}.opens AND ${inner}.closes <= ${outer}.closes`;

/** The arrays of `WINDOW`, for these keys. A key that merges with nothing is a group of its own. */
export function windowFields(definition: Definition, keys: readonly string[]): Field[] {
  if (!definition.merging) return [];
  const read = windowReader(definition, definition.merging);
  const [reaches, opens, closes]: string[][] = [[], [], []];
  for (const key of keys) {
    const span = read(key);
    const { group, start, end, startMs, endMs } =
      span && span.start <= span.end ? span : { group: `\n${key}`, start: '', end: '', startMs: 0, endMs: 0 };
    const hash = createHash('md5').update(group).digest();
    const stretch = BigInt(hash.readInt32BE() >> (TIME_BITS - 31)) << BigInt(TIME_BITS);
    const point = (ms: number): bigint => stretch + BigInt(Math.max(0, Math.min(ms || 0, 2 ** TIME_BITS - 1)));
    const name = hash.toString('base64url');
    reaches.push(`[${point(startMs)},${point(Math.max(startMs, endMs))}]`);
    opens.push(name + start);
    closes.push(name + end);
  }
  return [
    ['reach', REACHES, valueArray('text', reaches)],
    ['opens', TEXTS, valueArray('text', opens)],
    ['closes', TEXTS, valueArray('text', closes)],
  ];
}

/** An array of key hashes, and its parameters. */
export interface Hashes {
  readonly array: string;
  readonly parameters: readonly Buffer[];
}

/** The hashes of all the keys that records of these keys can bear on. `window` is their `windowFields`. */
export function hashesNear({ id }: Entry, keys: Buffer, window: readonly Field[]): Hashes {
  if (window.length === 0) return { array: KEY_HASHES, parameters: [keys] };
  const [[, , reaches]] = window;
  return {
    array: `ARRAY(SELECT unnest(${KEY_HASHES}) UNION SELECT key_hash FROM (SELECT DISTINCT unnest($2::${REACHES})) AS near (wanted),
      LATERAL (SELECT key_hash FROM ${foldTable(id)} WHERE reach && wanted OFFSET 0) found)`,
    parameters: [keys, reaches],
  };
}
