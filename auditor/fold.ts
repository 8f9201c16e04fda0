/** Reads the input into the fold, and keeps track of when the fold may be the one that is wrong. */
import { createHash } from 'node:crypto';
import { Changes } from '../changelog/changes.js';
import { createDecoder, type Decode } from '../changelog/decode.js';
import type { Messages, Positions } from '../changelog/messages.js';
import type { Log } from '../runtime/log.js';
import { trackProgress } from '../runtime/progress.js';
import { Expired, type Chunk, type Range, type Source } from '../source/source.js';
import { rejectedPlaces, type RejectedPlaces } from '../store/ledger/dead-letters.js';
import * as stored from '../store/ledger/fold.js';
import { readRevisions, type Entry } from '../store/ledger/pipelines.js';
import { extendMove, type Move } from '../store/ledger/positions.js';
import type { Sql } from '../store/postgres/postgres.js';
import { startAgain } from '../store/refusals.js';
import { limitsOf } from '../store/tables.js';

const STEP_CHANGES = 50_000;
const STEP_BYTES = 8 * 2 ** 20;
const PROGRESS_MS = 3000;
const FOR_EVER = Number.MAX_SAFE_INTEGER;

/** Runs a step of the fold in a transaction: one of its own, or the cut's. */
export type Transact = <T>(work: (sql: Sql) => Promise<T>) => Promise<T>;

export interface Folder {
  /** Folds all that comes before these positions. */
  advance(transact: Transact, to: Positions): Promise<void>;
}

interface Step extends stored.FoldInput {
  readonly moves: Map<number, Move>;
  /** The partitions that had lost records. */
  readonly gaps: Set<number>;
}

function newStep(): Step {
  return { changes: new Changes(), partitions: [], times: [], arrivals: [], moves: new Map(), gaps: new Set() };
}

/** The place is not enough: a line that went on after it was read has its number twice. */
function isAmong(rejected: RejectedPlaces, { bytes, spans, partitions, offsets }: Messages, i: number): boolean {
  const digests = rejected.size > 0 && rejected.get(`${partitions[i]}:${offsets[i]}`);
  if (!digests) return false;
  return digests.includes(
    createHash('md5')
      .update(bytes.subarray(spans[i * 4 + 2], spans[i * 4 + 3]))
      .digest('hex'),
  );
}

/** A record that the connector rejected is left out, even if this release could decode it. */
function addChunk(step: Step, { partition, from, to, messages, hasGaps }: Chunk, decode: Decode, rejected: RejectedPlaces): void {
  for (let i = 0; i < messages.count; i++) {
    if (isAmong(rejected, messages, i)) continue;
    decode(messages, i, step.changes);
    while (step.partitions.length < step.changes.count) {
      step.partitions.push(messages.partitions[i]);
      step.times.push(messages.timestamps[i]);
      step.arrivals.push(from + i);
    }
  }
  extendMove(step.moves, partition, { from, to });
  if (hasGaps) step.gaps.add(partition);
}

export function createFolder(entry: Entry, source: Source, log: Log): Folder {
  const progress = trackProgress(log, 'Folded', PROGRESS_MS);

  function rejectedIn(transact: Transact, { messages: { offsets, count } }: Chunk): Promise<RejectedPlaces> {
    const own = offsets.subarray(0, count);
    const [first, last] = [own.reduce((a, b) => Math.min(a, b), FOR_EVER), own.reduce((a, b) => Math.max(a, b), 0)];
    return transact((sql) => rejectedPlaces(sql, entry, first, last));
  }

  async function save(transact: Transact, step: Step, isCompacted: boolean): Promise<void> {
    // A record that compaction took was replaced by a later one, which is somewhere before the topic's end.
    const ends = isCompacted && step.gaps.size > 0 ? (await source.survey(new Map())).partitions : undefined;
    await transact(async (sql) => {
      for (const [partition, move] of step.moves) {
        await stored.moveFold(sql, entry, partition, move, step.gaps.has(partition) ? (ends?.get(partition)?.end ?? 0) : 0);
      }
      await stored.addToFold(sql, entry, step);
    });
  }

  async function readRanges(
    transact: Transact,
    ranges: ReadonlyMap<number, Range>,
    decode: Decode,
    isCompacted: boolean,
  ): Promise<void> {
    let step = newStep();
    for await (const chunk of source.read(ranges, new AbortController().signal)) {
      addChunk(step, chunk, decode, await rejectedIn(transact, chunk));
      progress.advance(chunk.messages.count);
      if (step.changes.count < STEP_CHANGES && step.changes.byteLength < STEP_BYTES) continue;
      await save(transact, step, isCompacted);
      step = newStep();
    }
    await save(transact, step, isCompacted);
  }

  async function readUpTo(
    transact: Transact,
    endOf: (partition: number) => number,
    decode: Decode,
    isCompacted: boolean,
  ): Promise<void> {
    for (;;) {
      const positions = await transact((sql) => stored.readFoldPositions(sql, entry));
      const behind = [...positions].filter(([partition, { offset }]) => offset < endOf(partition));
      if (behind.length === 0) return;
      try {
        const ranges = new Map(behind.map(([partition, from]) => [partition, { from, to: endOf(partition) }]));
        return await readRanges(transact, ranges, decode, isCompacted);
      } catch (error) {
        if (!(error instanceof Expired)) throw error;
        // What was read since the last step was saved is read again, or has expired too.
        await transact(async (sql) => {
          const from = (await stored.readFoldPositions(sql, entry)).get(error.partition);
          const to = { offset: Math.min(error.earliest, endOf(error.partition)), mark: from?.mark ?? '' };
          await stored.moveFold(sql, entry, error.partition, { from: from?.offset ?? 0, to }, FOR_EVER);
        });
      }
    }
  }

  return {
    async advance(transact, to) {
      const surveyedAt = Date.now();
      const { partitions, compaction } = await source.survey(to);
      const revisions = await transact(async (sql) => {
        const positions = [...(await stored.readFoldPositions(sql, entry))];
        const isUnread = (partition: number, offset: number): boolean => offset < (partitions.get(partition)?.end ?? 0);
        const retentionMs = compaction?.tombstoneRetentionMs ?? Infinity;
        // A tombstone may have come and gone since the last audit. A compacted topic still holds the whole state.
        if (positions.some(([partition, it]) => isUnread(partition, it.offset) && it.behindMs > retentionMs)) {
          await stored.forgetFold(sql, entry);
        }
        await stored.openFold(sql, entry);
        return readRevisions(sql, entry);
      });

      // Each stretch is decoded by the definition that the connector had then.
      for (const [r, { definition }] of revisions.entries()) {
        const next = revisions.at(r + 1);
        const endOf = (partition: number): number =>
          Math.min(to.get(partition)?.offset ?? 0, next ? (next.began[partition] ?? 0) : Infinity);
        const decode = createDecoder(definition, limitsOf(definition.into));
        await readUpTo(transact, endOf, decode, compaction !== undefined);
      }

      await transact(async (sql) => {
        const reached = await stored.readFoldPositions(sql, entry);
        if ([...to].some(([partition, { offset }]) => reached.get(partition)?.offset !== offset)) throw stored.overtaken();
        for (const [partition, { end }] of partitions) {
          if ((to.get(partition)?.offset ?? -1) >= end) await stored.markCaughtUp(sql, entry, partition, Date.now() - surveyedAt);
        }
      });
    },
  };
}

/** Why the fold cannot be trusted, if so. */
export async function foldDoubt(sql: Sql, entry: Entry): Promise<string | undefined> {
  const positions = [...(await stored.readFoldPositions(sql, entry)).values()];
  if (positions.some(({ doubtfulUntil }) => doubtfulUntil === FOR_EVER)) {
    return (
      'records expired before an audit read them, so the changelog cannot be recomputed. Set audit.source, which can still show a match, ' +
      `or ${startAgain(entry.name)}. Audit more often than the topic's retention`
    );
  }
  if (positions.some(({ offset, doubtfulUntil }) => offset < doubtfulUntil)) {
    return 'compaction removed records whose successors are not in the table yet. Audit again once the pipeline has caught up';
  }
  return undefined;
}
