/** Where the reading of an input begins, and what is left of it. */
import type { Positions } from '../changelog/messages.js';
import type { Start } from '../changelog/pipeline.js';
import type { Chunk, Source, Survey } from './source.js';

/** Each partition's first offset from `start` on. */
export async function offsetsOf(start: Start | undefined, source: Source, { partitions }: Survey): Promise<Map<number, number>> {
  const timed = typeof start === 'number' ? await source.offsetsAt(start) : undefined;
  const offsetOf = (partition: number, end: number): number => (start === 'latest' ? end : (timed?.get(partition) ?? 0));
  return new Map(
    [...partitions].map(([partition, { start, end }]) => [partition, Math.max(start.offset, offsetOf(partition, end))]),
  );
}

/** Reads from `positions` to the surveyed ends. A partition that has no position is read from its start. */
export async function* readOn(source: Source, positions: Positions, survey: Survey, signal: AbortSignal): AsyncGenerator<Chunk> {
  const ranges = [...survey.partitions].map(([p, { start, end }]) => [p, { from: positions.get(p) ?? start, to: end }] as const);
  const unread = new Map(ranges.filter(([, { from, to }]) => from.offset < to));
  if (unread.size > 0) yield* source.read(unread, signal);
  signal.throwIfAborted();
}
