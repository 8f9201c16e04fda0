import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import type { Survey } from '../source/source.js';

export interface PartitionLag {
  readonly partition: number;
  readonly offset: number;
  /** Null where the input could not be asked. */
  readonly end: number | null;
}

export function partitionsOf(positions: Positions, survey?: Survey): PartitionLag[] {
  const all = [...new Set([...positions.keys(), ...(survey?.partitions.keys() ?? [])])].sort((a, b) => a - b);
  return all.map((partition) => {
    const extent = survey?.partitions.get(partition);
    return { partition, offset: positions.get(partition)?.offset ?? extent?.start.offset ?? 0, end: extent?.end ?? null };
  });
}

export const lagUnit = ({ from }: Pipeline): string => (from.kind === 'topic' ? 'offset' : 'byte');

/** In offsets, which for a file are bytes. */
export function lagOf(positions: Positions, survey: Survey): number {
  return partitionsOf(positions, survey).reduce((sum, { offset, end }) => sum + (end ?? offset) - offset, 0);
}
