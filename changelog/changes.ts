import { Bytes, copyBytes, equalBytes } from './bytes.js';
import { TAB } from './row.js';

const FIRST_ROWS = 256;

function grown(array: Int32Array, size: number): Int32Array {
  const larger = new Int32Array(size);
  larger.set(array);
  return larger;
}

/**
 * Canonical rows, end to end in one buffer, each with a weight: above zero adds it, below zero retracts it. Under an upsert
 * changelog a row with a weight below zero is only a key, and removes it.
 */
export class Changes {
  count = 0;
  bytes: Bytes;
  /** Row i runs from `starts[i]` to `starts[i + 1]`. */
  starts: Int32Array;
  /** Where the key's cells end. With no key, where the row does. */
  keyEnds: Int32Array;
  /** How many cells each row has. */
  widths: Int32Array;
  weights: Int32Array;
  /** What the further copies of rows with large weights will take, as far as anyone counts it. */
  copyBytes = 0;

  /** It has room for so much at first, and grows. */
  constructor(rows = FIRST_ROWS, byteLength = rows * 64) {
    this.bytes = Bytes.ofSize(byteLength);
    this.starts = new Int32Array(rows + 1);
    this.keyEnds = new Int32Array(rows);
    this.widths = new Int32Array(rows);
    this.weights = new Int32Array(rows);
  }

  get byteLength(): number {
    return this.starts[this.count];
  }

  /** Makes room for one more row, of at most `size` bytes, to be written at `byteLength`. */
  reserve(size: number): void {
    this.bytes = this.bytes.withRoom(this.byteLength, size);
    if (this.count === this.weights.length) {
      const rows = Math.max(this.count * 2, FIRST_ROWS);
      this.starts = grown(this.starts, rows + 1);
      this.keyEnds = grown(this.keyEnds, rows);
      this.widths = grown(this.widths, rows);
      this.weights = grown(this.weights, rows);
    }
  }

  /** Takes in the row that was written at `byteLength`. */
  push(keyEnd: number, end: number, width: number, weight: number): void {
    const i = this.count++;
    this.keyEnds[i] = keyEnd;
    this.starts[i + 1] = end;
    this.widths[i] = width;
    this.weights[i] = weight;
  }

  pushText(row: string, keyWidth: number, weight: number): void {
    this.reserve(Buffer.byteLength(row));
    const start = this.byteLength;
    const end = start + this.bytes.u8.write(row, start);
    let [keyEnd, width] = [end, 1];
    for (let at = start, { u8 } = this.bytes; at < end; at++) if (u8[at] === TAB && width++ === keyWidth) keyEnd = at;
    this.push(keyEnd, end, width, weight);
  }

  haveEqualKeys(i: number, j: number): boolean {
    const { starts, keyEnds, bytes } = this;
    const length = keyEnds[i] - starts[i];
    return length === keyEnds[j] - starts[j] && equalBytes(bytes.view, starts[i], bytes.view, starts[j], length);
  }

  rowText(i: number): string {
    return this.bytes.u8.toString('utf8', this.starts[i], this.starts[i + 1]);
  }

  keyText(i: number): string {
    return this.bytes.u8.toString('utf8', this.starts[i], this.keyEnds[i]);
  }
}

/** Some of a batch's rows, by index. */
export interface Rows {
  readonly changes: Changes;
  readonly picks: Int32Array;
}

/** A batch's changes in the order in which they were read. Those with a weight of zero do not count. */
export interface Records {
  readonly changes: Changes;
  /** The partition of each change. It is made when it is asked for. */
  partitions(): Int32Array;
}

/** The change at index `record` has put `taker` in the place of `key`. One of the two is its own key. */
export interface Merge {
  readonly record: number;
  readonly key: string;
  readonly taker: string;
}

/** Each key that a batch has merged away, with the key that took its place. That one may have been merged away too. */
export interface Merges extends ReadonlyMap<string, string> {
  /** Every merge in turn, also of keys that have fired again since. */
  readonly steps?: readonly Merge[];
}

export function indexes(count: number): Int32Array {
  const all = new Int32Array(count);
  for (let i = 0; i < count; i++) all[i] = i;
  return all;
}

/** Like `filter`, which is slow on a typed array. */
export function where(items: Int32Array, fits: (item: number) => boolean): Int32Array {
  const kept = new Int32Array(items.length);
  let count = 0;
  for (let p = 0; p < items.length; p++) if (fits(items[p])) kept[count++] = items[p];
  return kept.subarray(0, count);
}

/** The values at these places. */
export function valuesAt(values: Int32Array, places: Int32Array): Int32Array {
  const found = new Int32Array(places.length);
  for (let p = 0; p < places.length; p++) found[p] = values[places[p]];
  return found;
}

export function allRows(changes: Changes): Rows {
  return { changes, picks: indexes(changes.count) };
}

/** Just these rows, in this order and in memory of their own. */
export function copyRows({ changes: from, picks }: Rows): Rows {
  const { starts, keyEnds, widths, weights } = from;
  const changes = new Changes(picks.length, from.byteLength);
  for (let p = 0, at = 0; p < picks.length; p++) {
    const i = picks[p];
    const keyEnd = at + keyEnds[i] - starts[i];
    at = copyBytes(from.bytes, starts[i], starts[i + 1], changes.bytes, at);
    changes.push(keyEnd, at, widths[i], weights[i]);
  }
  return allRows(changes);
}

/** Rows that have only these keys' cells. */
export function keyRows(keys: readonly string[], keyWidth: number): Rows {
  const changes = new Changes();
  for (const key of keys) changes.pushText(key, keyWidth, 1);
  return allRows(changes);
}
