import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import { NULL_CELL, NULL_PAIR } from '../row.js';
import { itemsOf } from './list.js';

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

function cellsAt({ bytes }: Cells, starts: readonly number[], ends: readonly number[]): Cells {
  const size = starts.reduce((sum, start, p) => (start === IS_NULL ? sum : sum + ends[p] - start), 0);
  return { bytes, starts: Int32Array.from(starts), ends: Int32Array.from(ends), size };
}

/**
 * Deals the items of a column of lists in turn to `width` columns. `counts` has the length of each of those after each list. A NULL
 * is dealt as `itemsOfNull` NULLs.
 */
export function dealItems(lists: Cells, width: number, itemsOfNull: number): { parts: Cells[]; counts: number[] } {
  const parts = Array.from({ length: width }, () => ({ starts: [] as number[], ends: [] as number[] }));
  const nulls = Array<string>(itemsOfNull).fill(NULL_CELL);
  const counts = Array.from(lists.starts, (start, p) => {
    let at = start + 1;
    // In latin1 a character is a byte.
    (start === IS_NULL ? nulls : itemsOf(lists.bytes.u8.toString('latin1', start, lists.ends[p]))).forEach((item, i) => {
      const quotes = item.startsWith('"') ? 1 : 0;
      parts[i % width].starts.push(item === NULL_CELL ? IS_NULL : at + quotes);
      parts[i % width].ends.push(at + item.length - quotes);
      at += item.length + 1;
    });
    return parts[0].starts.length;
  });
  return { parts: parts.map(({ starts, ends }) => cellsAt(lists, starts, ends)), counts };
}

export function withoutNulls(cells: Cells): Cells {
  const isSet = (_: number, p: number): boolean => cells.starts[p] !== IS_NULL;
  return { ...cells, starts: cells.starts.filter(isSet), ends: cells.ends.filter(isSet) };
}
