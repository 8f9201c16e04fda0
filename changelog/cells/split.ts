import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import { NULL_PAIR } from '../row.js';

/** In place of a cell's start. */
export const IS_NULL = -1;

/** One column of some rows. The cell of row `p` runs from `starts[p]` to `ends[p]`. */
export interface Cells {
  readonly bytes: Bytes;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  /** The length of all the cells that are not NULL. */
  readonly size: number;
}

function findTab(view: DataView, at: number, end: number): number {
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true) ^ 0x09090909;
    const found = (word - 0x01010101) & ~word & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  while (at < end && view.getUint8(at) !== 0x09) at++;
  return at;
}

function moveOn(changes: Changes, picks: Int32Array, column: number, starts: Int32Array, ends: Int32Array): number {
  const { view } = changes.bytes;
  const rowStarts = changes.starts;
  let size = 0;
  for (let p = 0; p < picks.length; p++) {
    const rowEnd = rowStarts[picks[p] + 1];
    const start = column === 0 ? rowStarts[picks[p]] : ends[p] + 1;
    const end = (ends[p] = findTab(view, start, rowEnd));
    // A row lacks the NULLs at its end.
    const isNull = start > rowEnd || (end - start === 2 && view.getUint16(start, true) === NULL_PAIR);
    starts[p] = isNull ? IS_NULL : start;
    if (!isNull) size += end - start;
  }
  return size;
}

/** Each call of the result gives the rows' next column, in the arrays that held the one before. */
export function splitColumns(changes: Changes, picks: Int32Array): () => Cells {
  const [starts, ends] = [new Int32Array(picks.length), new Int32Array(picks.length)];
  let column = 0;
  return () => ({ bytes: changes.bytes, starts, ends, size: moveOn(changes, picks, column++, starts, ends) });
}
