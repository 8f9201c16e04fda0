import type { Position } from '../../changelog/messages.js';
import type { Epochs } from './batches.js';

// A mark is the topic's id, then, where it is known, the leader epoch of the last record read: "ID:EPOCH@OFFSET".
// The offset is repeated so that a mark copied to another offset loses its epoch, and raises no false alarm.

export function positionAt(topicId: string, offset: number, epoch = -1): Position {
  return { offset, mark: epoch < 0 ? topicId : `${topicId}:${epoch}@${offset}` };
}

/** For the records at these offsets, gives the position after so many of them. */
export function positionsAmong(topicId: string, offsets: Float64Array, epochs: Epochs): (count: number) => Position {
  return (count) => {
    const last = offsets[count - 1];
    return positionAt(topicId, last + 1, epochs.findLast(([from]) => from <= last)?.[1]);
  };
}

export function topicIdOf({ mark }: Position): string {
  return mark.split(':')[0];
}

export function epochOf({ mark, offset }: Position): number {
  const match = /:(\d+)@(\d+)$/.exec(mark);
  return match && Number(match[2]) === offset ? Number(match[1]) : -1;
}
