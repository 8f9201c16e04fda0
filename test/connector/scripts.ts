/**
 * Inputs that are written as words: `+a` and `-a` add and retract key a, and `-a,+a` is one message with both. `bad` is a dead letter,
 * `?a` a partial row, `truncate` a truncate, and `skip` a message with no change. `-a*3` has a weight.
 */
import { BadRecord } from '../../changelog/bad-record.js';
import { deadLetter } from '../../changelog/dead-letter.js';
import type { Decode } from '../../changelog/decode.js';
import type { Batch, BatchLimits } from '../../connector/batch.js';
import type { Chunk } from '../../source/source.js';

const HOUR_MS = 3_600_000;

export const LIMITS: BatchLimits = {
  records: Infinity,
  bytes: Infinity,
  intervalMs: HOUR_MS,
  holdMs: HOUR_MS,
  pairing: { isKeyed: true, movingCells: [], crossesPartitions: false },
};

export function chunkOf(partition: number, from: number, count: number, hasMore = false): Chunk {
  const messages = {
    bytes: Buffer.alloc(0),
    count,
    spans: new Int32Array(4 * count),
    partitions: new Int32Array(count).fill(partition),
    offsets: Float64Array.from({ length: count }, (_, i) => from + i),
    timestamps: new Float64Array(count),
  };
  const positionAfter = (some: number) => {
    if (some < 1 || some >= count) throw new Error(`A chunk of ${count} has no position inside it after ${some}.`);
    return { offset: from + some, mark: '' };
  };
  return { partition, from, to: { offset: from + count, mark: '' }, messages, hasMore, positionAfter };
}

/** A row is its key, in which a slash parts the cells, and then its partition and offset. */
export function decoderOf(scripts: readonly (readonly string[])[]): Decode {
  return (messages, i, into) => {
    const [partition, offset] = [messages.partitions[i], messages.offsets[i]];
    const word = scripts[partition][offset];
    if (word === 'throw') throw new Error('stopped');
    for (const [, sign, key, copies = '1'] of word.matchAll(/([-+?])([^,*]+)(?:\*(\d+))?/g)) {
      const cells = key.split('/');
      into.pushText([...cells, `${partition}:${offset}`].join('\t'), cells.length, sign === '-' ? -copies : +copies);
      into.copyBytes += +copies - 1;
    }
    const surprise = word === 'truncate' ? word : word[0] === '?' ? 'partial' : undefined;
    return surprise || word === 'bad' ? { ...deadLetter(messages, i, new BadRecord(word), []), surprise } : undefined;
  };
}

export function signedKeys({ changes }: Batch): string[] {
  const signOf = (i: number) => ['-', '0', '+'][Math.sign(changes.weights[i]) + 1];
  return Array.from({ length: changes.count }, (_, i) => signOf(i) + changes.keyText(i).replaceAll('\t', '/'));
}
