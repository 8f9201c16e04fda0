import { Changes } from '../changelog/changes.js';
import type { DeadLetter, Decode, Remark } from '../changelog/decode.js';
import type { Engine, Pipeline } from '../changelog/pipeline.js';
import type { Stretch } from '../changelog/unsent.js';
import type { Chunk } from '../source/source.js';
import { LETTER_BYTES } from '../store/ledger/dead-letters.js';
import { extendMove, type Move } from '../store/ledger/positions.js';

const MEGABYTE = 2 ** 20;

// ClickHouse wants about one insert a second, since each is a part to merge. Postgres holds the pipeline's lock while it writes.
// Larger batches are no faster. Postgres's take more memory, since its driver copies every parameter several times.
const DEFAULTS: Record<Engine, BatchLimits> = {
  clickhouse: { records: 100_000, bytes: 16 * MEGABYTE, intervalMs: 1000 },
  postgres: { records: 20_000, bytes: 8 * MEGABYTE, intervalMs: 200 },
};

export interface BatchLimits {
  readonly records: number;
  readonly bytes: number;
  /** A batch that is not full waits until this long after the one before. */
  readonly intervalMs: number;
}

export function batchLimits({ batch, definition }: Pipeline, pipelineCount: number): BatchLimits {
  const defaults = DEFAULTS[definition.into.engine];
  return {
    records: batch.records ?? defaults.records,
    intervalMs: batch.intervalMs ?? defaults.intervalMs,
    bytes: Math.max(MEGABYTE, Math.min(defaults.bytes, (48 * MEGABYTE) / pipelineCount)),
  };
}

export interface Remarked extends Stretch {
  readonly letter: Remark;
}

/** Decoded chunks that will be committed together. It ends only between chunks, where the source can give a position. */
export class Batch {
  readonly deadLetters: DeadLetter[] = [];
  readonly moves = new Map<number, Move>();
  /** The messages whose rows have unsent values. */
  readonly partials: Remarked[] = [];
  /** The last truncate. The changes before it have a weight of zero. */
  truncate?: DeadLetter;
  records = 0;
  private letterBytes = 0;
  /** Where each chunk's changes begin. */
  private readonly chunks: { readonly partition: number; readonly first: number }[] = [];

  /** `changes` may be those of a batch that is done with, whose memory then serves again. */
  constructor(readonly changes = new Changes()) {
    changes.count = changes.copyBytes = 0;
  }

  get isEmpty(): boolean {
    return this.moves.size === 0;
  }

  isFull({ records, bytes }: BatchLimits): boolean {
    return this.records >= records || this.changes.byteLength + this.changes.copyBytes + this.letterBytes >= bytes;
  }

  /** Takes the whole chunk, or none of it if `decode` throws. */
  add({ partition, from, to, messages }: Chunk, decode: Decode): void {
    const { changes } = this;
    const { count } = changes;
    const remarks: Remarked[] = [];
    try {
      for (let i = 0; i < messages.count; i++) {
        const first = changes.count;
        const letter = decode(messages, i, changes);
        if (letter) remarks.push({ first, end: changes.count, letter });
      }
    } catch (error) {
      changes.count = count;
      throw error;
    }
    for (const remark of remarks) this.note(remark);
    this.chunks.push({ partition, first: count });
    this.records += messages.count;
    extendMove(this.moves, partition, { from, to });
  }

  partitions(): Int32Array {
    const all = new Int32Array(this.changes.count);
    this.chunks.forEach(({ partition, first }, c) => all.fill(partition, first, this.chunks.at(c + 1)?.first));
    return all;
  }

  private note(remark: Remarked): void {
    const { letter, first } = remark;
    if (letter.surprise === 'truncate') {
      this.truncate = letter;
      this.changes.weights.fill(0, 0, first);
      this.partials.length = 0;
      return;
    }
    if (letter.surprise === 'partial') this.partials.push(remark);
    else this.deadLetters.push(letter);
    this.letterBytes += LETTER_BYTES + (letter.key?.length ?? 0) + (letter.value?.length ?? 0);
  }
}
