/** A windowed result, and the window of each of its keys. */
import type { ColumnType } from './column-type.js';
import { keyColumns, type Definition } from './pipeline.js';
import { NULL_CELL } from './row.js';

/** The columns of a window's edges. Windows with no size are sessions, and have both edges in the key. */
export interface Edges {
  readonly start: string;
  readonly end?: string;
  readonly sizeMs?: number;
}

export interface Window extends Edges {
  /** Set for hopping windows: how far apart their starts are. */
  readonly slideMs?: number;
  /** How long after its end, in event time, a window takes late events. */
  readonly latenessMs: number;
  /** How long a partition that is read to its end must be silent not to hold event time back. */
  readonly idleMs?: number;
}

/** One key's window. */
export interface Span {
  /** The key's other cells. */
  readonly group: string;
  /** The edges as texts that sort, by their bytes, as the times do. Unlike the milliseconds they are exact. */
  readonly start: string;
  readonly end: string;
  /** Epoch milliseconds, the start rounded down and the end up. A time with no zone is taken as UTC. */
  readonly startMs: number;
  readonly endMs: number;
}

/** A BIGINT is epoch milliseconds. */
export function isTimeType(type: ColumnType): boolean {
  return type.kind === 'timestamp' || type.kind === 'date' || (type.kind === 'integer' && type.bits === 64);
}

/** The epoch milliseconds of a cell of such a type, rounded down. */
export function cellMs(cell: string, type: ColumnType): number {
  return type.kind === 'integer' ? Number(cell) : Date.parse(type.kind === 'date' ? cell : `${cell.replace(' ', 'T')}Z`);
}

/** Keys mostly come in runs of one window, and a time is slow to parse. */
function edgeReader(): typeof cellMs {
  let known: string | undefined;
  let ms = NaN;
  return (cell, type) => (cell === known ? ms : (ms = cellMs((known = cell), type)));
}

function sortable(cell: string, type: ColumnType): string {
  return type.kind === 'integer' ? (BigInt(cell) + 2n ** 63n).toString().padStart(20, '0') : cell;
}

export const isSession = (window: Edges | undefined): boolean => window !== undefined && window.sizeMs === undefined;

/**
 * Makes a function that gives the window of a key, or of a row, and undefined where an edge is NULL. Where the key has no end,
 * `end` is the same text as `start`, and only `endMs` tells it.
 */
export function windowReader(
  definition: Pick<Definition, 'key' | 'columns'>,
  { start, end, sizeMs = 0 }: Edges,
): (key: string) => Span | undefined {
  const columns = keyColumns(definition);
  const [from, to] = [start, end].map((edge) => columns.findIndex(({ name }) => name === edge));
  const [startMsOf, endMsOf] = [edgeReader(), edgeReader()];
  return (key) => {
    const cells = key.split('\t', columns.length);
    const [first = NULL_CELL, last = NULL_CELL] = [cells[from], cells[to < 0 ? from : to]];
    if (first === NULL_CELL || last === NULL_CELL) return undefined;
    const { type } = columns[from];
    const [startMs, lastMs] = [startMsOf(first, type), endMsOf(last, type)];
    // A table may hold what no record could, such as 'infinity'.
    if (!Number.isInteger(startMs) || !Number.isInteger(lastMs)) return undefined;
    return {
      group: cells.filter((_, c) => c !== from && c !== to).join('\t'),
      start: sortable(first, type),
      end: sortable(last, type),
      startMs,
      endMs: to < 0 ? startMs + sizeMs : lastMs + Number(/\.\d{4}/.test(last)),
    };
  };
}

/** For sessions of one group. Each contains itself. */
export function contains(outer: Span, inner: Span): boolean {
  return outer.start <= inner.start && inner.end <= outer.end;
}

export function isFinal({ latenessMs }: Window, { endMs }: Span, eventTimeMs: number | undefined): boolean {
  return eventTimeMs !== undefined && endMs + latenessMs <= eventTimeMs;
}
