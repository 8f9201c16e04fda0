/** A stretch of the input, decoded for the fold. */
import { createHash } from 'node:crypto';
import type { Changes } from '../changelog/changes.js';
import type { DeadLetter } from '../changelog/dead-letter.js';
import type { Decode } from '../changelog/decode.js';
import type { Messages } from '../changelog/messages.js';
import type { Definition } from '../changelog/pipeline.js';
import { donorKeys, fillChanges, type Stretch } from '../changelog/unsent.js';
import { Refusal } from '../runtime/faults.js';
import type { Chunk } from '../source/source.js';
import type { Rejected, RejectedPlaces } from '../store/ledger/dead-letters.js';
import { FoldInput } from '../store/ledger/fold-input.js';
import { lastRecords, noteLetters, sureRows } from '../store/ledger/fold-keys.js';
import { addToFold, emptyFold } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { extendMove, type Move } from '../store/ledger/positions.js';
import type { Sql } from '../store/postgres/postgres.js';

const STEP_CHANGES = 50_000;
/** A session that fires again and again leaves a version of its row each time, and every look-up in that transaction passes them all. */
export const STEP_FIRINGS = 2000;
const STEP_BYTES = 8 * 2 ** 20;

/** The place is not enough: a line that went on after it was read has its number twice. */
function letterOf(rejected: RejectedPlaces, { bytes, spans, partitions, offsets }: Messages, i: number): Rejected | undefined {
  const letters = rejected.size > 0 && rejected.get(`${partitions[i]}:${offsets[i]}`);
  if (!letters) return undefined;
  const value = bytes.subarray(spans[i * 4 + 2], spans[i * 4 + 3]);
  const digest = createHash('md5').update(value).digest('hex');
  return letters.find((letter) => letter.digest === digest);
}

/** Leaving the record out would lay its row at the sink's door. */
function unreadable({ partition, offset, reason }: DeadLetter): Refusal {
  return new Refusal(
    `The record at offset ${offset} of partition ${partition} was applied, and cannot be read any more. ${reason} ` +
      'Put back what it was read with, such as its schema in the registry, and audit again.',
  );
}

export class Step {
  readonly moves = new Map<number, Move>();
  /** The partitions that had lost records. */
  readonly gaps = new Set<number>();
  private input = new FoldInput();
  private partials: Stretch[] = [];
  private readonly letters: number[] = [];
  private isTruncated = false;

  constructor(private readonly definition: Definition) {}

  get changes(): Changes {
    return this.input.changes;
  }

  get isFull(): boolean {
    const { count, byteLength } = this.changes;
    return count >= (this.definition.merging ? STEP_FIRINGS : STEP_CHANGES) || byteLength >= STEP_BYTES;
  }

  /**
   * Takes messages from `start` on, and gives the index of the first that it has left for the next step. A record that the connector
   * rejected is left out, even if this release could decode it, unless a revision has replayed it.
   */
  add(chunk: Chunk, start: number, decode: Decode, rejected: RejectedPlaces, decoderOf: (revision: number) => Decode): number {
    const { partition, from, to, messages, hasGaps, positionAfter } = chunk;
    const end = Math.min(messages.count, start + (this.definition.merging ? STEP_FIRINGS - this.changes.count : Infinity));
    for (let i = start; i < end; i++) {
      const letter = letterOf(rejected, messages, i);
      if (letter) this.letters.push(letter.id);
      if (letter?.replayedBy === null) continue;
      const { changes } = this.input;
      const first = changes.count;
      const remark = (letter ? decoderOf(letter.replayedBy) : decode)(messages, i, changes);
      const surprise = remark?.surprise;
      if (remark && !surprise) throw unreadable(remark);
      if (this.definition.changelog !== 'retract') {
        this.input.place(messages.partitions[i], messages.offsets[i], messages.timestamps[i], from + i, surprise === 'partial');
      }
      if (surprise === 'partial') this.partials.push({ first, end: changes.count });
      // The connector gets past a truncate only by applying it.
      if (surprise === 'truncate') [this.input, this.partials, this.isTruncated] = [new FoldInput(), [], true];
    }
    extendMove(this.moves, partition, {
      from: start > 0 ? positionAfter(start).offset : from,
      to: end < messages.count ? positionAfter(end) : to,
    });
    if (hasGaps) this.gaps.add(partition);
    return end;
  }

  /** Where a record that had a key's unsent value may be lost, the value stays unsent. */
  async save(sql: Sql, entry: Entry): Promise<void> {
    const { input, partials } = this;
    if (this.isTruncated) await emptyFold(sql, entry);
    let { changes } = input;
    if (partials.length > 0 && this.gaps.size === 0) {
      const stored = sureRows(await lastRecords(sql, entry, donorKeys(changes, partials)));
      ({ changes } = fillChanges(changes, partials, { key: entry.definition.key.length, first: Infinity }, stored, 'keep'));
    }
    await addToFold(sql, entry, { ...input, changes });
    await noteLetters(sql, this.letters);
  }
}
