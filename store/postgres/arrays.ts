/**
 * Array parameters in Postgres's binary form, which needs no quoting and no string for each cell. A statement reads them
 * with `unnest`, which on a server is nearly as fast as COPY and, unlike COPY, also works on PGlite.
 */
import { Bytes, copyBytes } from '../../changelog/bytes.js';
import type { Rows } from '../../changelog/changes.js';
import { HASH_WORDS } from '../../changelog/row-hash.js';

/** The oid of each type of element, and of its array. */
const OIDS = {
  bool: [16, 1000],
  bytea: [17, 1001],
  int8: [20, 1016],
  int4: [23, 1007],
  text: [25, 1009],
  float8: [701, 1022],
  date: [1082, 1182],
  time: [1083, 1183],
  interval: [1186, 1187],
  timestamp: [1114, 1115],
  timestamptz: [1184, 1185],
  numeric: [1700, 1231],
  uuid: [2950, 2951],
} as const;
export type Element = keyof typeof OIDS;
export const ARRAY_TYPES = Object.values(OIDS).map(([, array]) => array);

export const HEADER_BYTES = 20;
export const LENGTH_BYTES = 4;
export const NULL_LENGTH = -1;

/** After the header each element has its length, and then its content. */
export function startArray(element: Element, count: number, contentBytes: number): Bytes {
  const array = Bytes.ofSize(HEADER_BYTES + count * LENGTH_BYTES + contentBytes);
  // One dimension, which may hold NULLs, and is counted from 1.
  [1, 1, OIDS[element][0], count, 1].forEach((word, i) => array.view.setInt32(i * 4, word));
  return array;
}

function fixedArray(
  element: Element,
  count: number,
  size: number,
  write: (view: DataView, at: number, i: number) => void,
): Buffer {
  const { u8, view } = startArray(element, count, count * size);
  for (let i = 0, at = HEADER_BYTES; i < count; i++, at += LENGTH_BYTES + size) {
    view.setInt32(at, size);
    write(view, at + LENGTH_BYTES, i);
  }
  return u8;
}

export function intArray(values: ArrayLike<number>): Buffer {
  return fixedArray('int4', values.length, 4, (view, at, i) => view.setInt32(at, values[i]));
}

export function bigintArray(values: ArrayLike<number>): Buffer {
  return fixedArray('int8', values.length, 8, (view, at, i) => {
    view.setInt32(at, Math.floor(values[i] / 2 ** 32));
    view.setInt32(at + 4, values[i] | 0);
  });
}

/** The hashes of some rows: whole as `uuid`, or their first half as `int8`. */
export function hashArray(element: 'uuid' | 'int8', hashes: Int32Array, picks: Int32Array): Buffer {
  const words = element === 'uuid' ? HASH_WORDS : HASH_WORDS / 2;
  return fixedArray(element, picks.length, words * 4, (view, at, p) => {
    for (let w = 0; w < words; w++) view.setInt32(at + w * 4, hashes[picks[p] * HASH_WORDS + w]);
  });
}

export function valueArray(element: 'text' | 'bytea', values: readonly (Buffer | string | null)[]): Buffer {
  const size = values.reduce((sum, value) => sum + (value === null ? 0 : Buffer.byteLength(value)), 0);
  const { u8, view } = startArray(element, values.length, size);
  let at = HEADER_BYTES;
  for (const value of values) {
    const start = at + LENGTH_BYTES;
    const length = value === null ? 0 : typeof value === 'string' ? u8.write(value, start) : value.copy(u8, start);
    view.setInt32(at, value === null ? NULL_LENGTH : length);
    at = start + length;
  }
  return u8;
}

/** Whole canonical rows, or their keys, as `text`. */
export function rowArray({ changes, picks }: Rows, part: 'row' | 'key'): Buffer {
  const { starts, bytes } = changes;
  const ends = part === 'row' ? starts.subarray(1) : changes.keyEnds;
  const size = picks.reduce((sum, i) => sum + ends[i] - starts[i], 0);
  const array = startArray('text', picks.length, size);
  let at = HEADER_BYTES;
  for (const i of picks) {
    array.view.setInt32(at, ends[i] - starts[i]);
    at = copyBytes(bytes, starts[i], ends[i], array, at + LENGTH_BYTES);
  }
  return array.u8;
}
