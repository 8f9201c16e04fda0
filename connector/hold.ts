/**
 * Decodes chunks into batches, and keeps back the end of each partition while a retraction there waits for its add.
 * What is held has not moved its position, so it is read again if it is dropped.
 */
import { Changes } from '../changelog/changes.js';
import type { Decode } from '../changelog/decode.js';
import type { Position } from '../changelog/messages.js';
import type { Chunk } from '../source/source.js';
import type { Batch, BatchLimits } from './batch.js';
import { appendRows, decodeAfter, letterBytes, messagesFrom, NO_MESSAGES, timesAfter, type Decoded } from './decoded.js';
import { findCut, pairHash } from './hold-cut.js';

/** Of each partition. Another subtask's record batches may come between a retraction and its add, with a hundred or so in each. */
export const MOST_HELD_MESSAGES = 1000;

/** A chunk of which something is held. */
interface Piece extends Pick<Chunk, 'to' | 'positionAfter'> {
  /** Its messages among the held ones. The start is below zero once some have gone. */
  readonly start: number;
  readonly end: number;
  readonly readAt: number;
  /** Of the chunk's bytes, which a file's `positionAfter` keeps. */
  readonly size: number;
}

interface Tail {
  readonly partition: number;
  /** Where what is held begins. */
  offset: () => number;
  rows?: Changes;
  held: Decoded;
  pieces: Piece[];
  waiting: readonly number[];
  hasMore: boolean;
}

/** `now` is in milliseconds, on any clock. */
export interface Hold {
  /** Takes the whole chunk, or none of it if decoding throws. */
  add(batch: Batch, chunk: Chunk, now: number): void;
  /** Lets go of what has waited long enough, and returns how long it is until more has. */
  expire(batch: Batch, now: number): number;
  /** Lets go of the retractions whose adds the batch has from other partitions. It looks at every row. */
  meet(batch: Batch): void;
  flush(batch: Batch): void;
}

/** How many of the messages cannot be held. */
function unholdable({ changes }: Batch, first: number, { bounds, remarks }: Decoded, mostBytes: number): number {
  const count = bounds.length - 1;
  let least = Math.max(0, count - MOST_HELD_MESSAGES);
  while (least < count - 1 && changes.byteLength - changes.starts[first + bounds[least]] > mostBytes) least++;
  let bytes = 0;
  const last = remarks.findLast(({ letter }) => (bytes += letterBytes(letter)) > mostBytes || letter.surprise === 'truncate');
  if (last) least = Math.max(least, last.message + 1);
  // A weight's copies have been counted against this batch's limit, and would pass the next one's unseen.
  for (let m = count; changes.copyBytes > 0 && m > least; m--) {
    if (bounds[m] > bounds[m - 1] && Math.abs(changes.weights[first + bounds[m - 1]]) > 1) return m;
  }
  return least;
}

/** How many of the messages have too much input after them. Their rows may be far smaller than that. */
function buried(pieces: readonly Piece[], mostBytes: number): number {
  let bytes = 0;
  return Math.max(0, pieces.findLast(({ size }) => (bytes += size) > mostBytes)?.start ?? 0);
}

/** Finds the position after so many messages. Inside a file's chunk that takes work, which only a batch's last cut needs. */
function positionFinder(pieces: readonly Piece[], count: number): (() => Position) | undefined {
  const piece = pieces.findLast(({ start, end }) => start < count || end === count);
  if (!piece || (count === 0 && piece.end > 0)) return undefined;
  let found = piece.end === count ? piece.to : undefined;
  return () => (found ??= piece.positionAfter(count - piece.start));
}

/** With `isTimed`, batches keep their messages' record times. */
export function createHold({ holdMs, pairing, bytes }: BatchLimits, decode: Decode, isTimed = false): Hold {
  const tails = new Map<number, Tail>();

  /** While the input has more, the partner may be there already, and only the worker is slow. */
  const dueAt = ({ hasMore }: Tail, piece: Piece | undefined): number => (piece && !hasMore ? piece.readAt + holdMs : Infinity);
  const overdue = (tail: Tail, now: number): number => tail.pieces.findLast((piece) => dueAt(tail, piece) <= now)?.end ?? 0;

  /** The tail's rows are the batch's last, from `first`. Leaves it at least `least` messages, and takes the rest back. */
  function divide(batch: Batch, tail: Tail, first: number, least: number, met?: ReadonlySet<number>): void {
    const { changes } = batch;
    const { held, pieces, partition } = tail;
    const { count, waiting } = findCut(changes, first, held.bounds, least, pairing, met);
    const end = first + held.bounds[count];
    tail.rows = undefined;
    if (end < changes.count) {
      tail.rows = new Changes(changes.count - end, changes.byteLength - changes.starts[end]);
      appendRows(changes, end, tail.rows);
      changes.count = end;
    }
    tail.held = messagesFrom(held, count);
    tail.pieces = pieces.filter((it) => it.end > count).map((it) => ({ ...it, start: it.start - count, end: it.end - count }));
    tail.waiting = waiting;

    const position = positionFinder(pieces, count);
    if (!position) return;
    batch.take(first, held, count);
    batch.move(partition, tail.offset, position);
    tail.offset = () => position().offset;
  }

  function putBack({ changes }: Batch, { rows }: Tail): number {
    const first = changes.count;
    if (rows) appendRows(rows, 0, changes);
    return first;
  }

  return {
    add(batch, { partition, from, to, positionAfter, messages, hasMore }, now) {
      const tail = tails.get(partition) ?? { partition, offset: () => from, held: NO_MESSAGES, pieces: [], waiting: [], hasMore };
      tails.set(partition, tail);
      const start = tail.held.partitions.length;
      const first = putBack(batch, tail);
      const decoded = decodeAfter(tail.held, messages, decode, batch.changes, first);
      tail.held = isTimed ? { ...decoded, times: timesAfter(tail.held, messages) } : decoded;
      tail.hasMore = hasMore;
      const end = start + messages.count;
      if (to.offset > from) tail.pieces.push({ start, end, to, positionAfter, readAt: now, size: messages.bytes.length });
      const excess = Math.max(unholdable(batch, first, tail.held, bytes / tails.size), buried(tail.pieces, bytes));
      const least = holdMs === 0 ? end : Math.max(overdue(tail, now), excess);
      divide(batch, tail, first, least);
    },
    expire(batch, now) {
      let next = Infinity;
      for (const tail of tails.values()) {
        if (dueAt(tail, tail.pieces[0]) <= now) divide(batch, tail, putBack(batch, tail), overdue(tail, now));
        next = Math.min(next, dueAt(tail, tail.pieces[0]));
      }
      return next - now;
    },
    meet(batch) {
      if (!pairing.crossesPartitions || tails.size < 2) return;
      const { changes } = batch;
      const gains = new Map([...tails.values()].flatMap(({ waiting }) => waiting.map((hash): [number, number] => [hash, 0])));
      for (let i = 0; i < changes.count && gains.size > 0; i++) {
        const hash = pairHash(pairing, changes, i);
        const gain = gains.get(hash);
        if (gain !== undefined) gains.set(hash, gain + changes.weights[i]);
      }
      // A key that gains a row can lose one without going missing.
      const met = new Set([...gains].flatMap(([hash, gain]) => (gain > 0 ? [hash] : [])));
      for (const tail of tails.values()) {
        if (tail.waiting.some((hash) => met.has(hash))) divide(batch, tail, putBack(batch, tail), 0, met);
      }
    },
    flush(batch) {
      for (const tail of tails.values()) divide(batch, tail, putBack(batch, tail), tail.held.partitions.length);
    },
  };
}
