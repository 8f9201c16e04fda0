import { Changes } from '../changelog/changes.js';
import type { DeadLetter } from '../changelog/dead-letter.js';
import type { Remark } from '../changelog/decode.js';
import { hasFirings } from '../changelog/key-state.js';
import type { Position } from '../changelog/messages.js';
import type { Engine, Pipeline } from '../changelog/pipeline.js';
import type { Stretch } from '../changelog/unsent.js';
import type { Move } from '../store/ledger/positions.js';
import { letterBytes, type Decoded } from './decoded.js';
import { pairingOf, type Pairing } from './hold-cut.js';

const MEGABYTE = 2 ** 20;
/** Longer than Flink's network buffers wait (100 ms) and a growing file's poll (250 ms) together. */
const HOLD_MS = 500;

// ClickHouse wants about one insert a second, since each is a part to merge. Postgres holds the pipeline's lock while it writes.
// Larger batches are no faster. Postgres's take more memory, since its driver copies every parameter several times.
const DEFAULTS: Record<Engine, Pick<BatchLimits, 'records' | 'bytes' | 'intervalMs'>> = {
  clickhouse: { records: 100_000, bytes: 16 * MEGABYTE, intervalMs: 1000 },
  postgres: { records: 20_000, bytes: 8 * MEGABYTE, intervalMs: 200 },
};

/** Windows and deltas are worked out with several objects for each record, and under the lock on either engine. */
const MOST_FIRINGS = 10_000;

export interface BatchLimits {
  readonly records: number;
  readonly bytes: number;
  /** A batch that is not full waits until this long after the one before. */
  readonly intervalMs: number;
  /** How long a retraction may wait for its partner. */
  readonly holdMs: number;
  readonly pairing: Pairing;
}

export function batchLimits(pipeline: Pipeline, pipelineCount: number): BatchLimits {
  const { batch, definition } = pipeline;
  const defaults = DEFAULTS[definition.into.engine];
  const most = pipeline.window || hasFirings(definition) ? MOST_FIRINGS : Infinity;
  return {
    records: batch.records ?? Math.min(defaults.records, most),
    intervalMs: batch.intervalMs ?? defaults.intervalMs,
    bytes: Math.max(MEGABYTE, Math.min(defaults.bytes, (48 * MEGABYTE) / pipelineCount)),
    holdMs: batch.holdMs ?? HOLD_MS,
    pairing: pairingOf(pipeline),
  };
}

export interface Remarked extends Stretch {
  readonly letter: Remark;
}

/** Decoded messages that will be committed together. */
export class Batch {
  readonly deadLetters: DeadLetter[] = [];
  readonly moves = new Map<number, Move>();
  /** The messages whose rows have unsent values. */
  readonly partials: Remarked[] = [];
  /** The last truncate. The changes before it have a weight of zero. */
  truncate?: DeadLetter;
  records = 0;
  /** Its messages, in runs whose changes begin at `first`. */
  readonly taken: (Omit<Decoded, 'remarks'> & { readonly first: number })[] = [];
  private letterBytes = 0;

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

  /** Takes in the first `count` of some messages, whose changes it has from `first` on. */
  take(first: number, { bounds, partitions, times, remarks }: Decoded, count: number): void {
    for (const { message, letter } of remarks) {
      if (message < count) this.note({ first: first + bounds[message], end: first + bounds[message + 1], letter });
    }
    // A view would keep all that was held beside a few messages, for every small chunk of the batch.
    const part = 2 * count < partitions.length ? 'slice' : 'subarray';
    this.taken.push({
      first,
      bounds: bounds[part](0, count + 1),
      partitions: partitions[part](0, count),
      times: times?.[part](0, count),
    });
    this.records += count;
  }

  /** Extends a partition's move. Only the first `from` and the last `to` are asked for. */
  move(partition: number, from: () => number, to: () => Position): void {
    this.moves.set(partition, {
      from: this.moves.get(partition)?.from ?? from(),
      get to() {
        return to();
      },
    });
  }

  partitions(): Int32Array {
    const all = new Int32Array(this.changes.count);
    for (const { first, bounds, partitions } of this.taken) {
      for (let m = 0, i = 0; m < partitions.length; m++) for (; i < bounds[m + 1]; i++) all[first + i] = partitions[m];
    }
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
    this.letterBytes += letterBytes(letter);
  }
}
