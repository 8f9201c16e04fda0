/** Reads the input into the fold, and keeps track of when the fold may be the one that is wrong. */
import type { Changes } from '../changelog/changes.js';
import { createDecoder, type Decode } from '../changelog/decode.js';
import type { Positions } from '../changelog/messages.js';
import type { Log } from '../runtime/log.js';
import { trackProgress } from '../runtime/progress.js';
import { Expired, type Chunk, type Range, type Source } from '../source/source.js';
import { rejectedPlaces, type RejectedPlaces } from '../store/ledger/dead-letters.js';
import { letterSpan } from '../store/ledger/fold-keys.js';
import * as stored from '../store/ledger/fold-positions.js';
import { forgetFold, forgetLetters, openFold } from '../store/ledger/fold.js';
import { readRevisions, type Entry } from '../store/ledger/pipelines.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';
import { Step } from './step.js';

const PROGRESS_MS = 3000;
const FOR_EVER = Number.MAX_SAFE_INTEGER;

/** Runs a step of the fold in a transaction: one of its own, or the cut's. */
export type Transact = <T>(work: (sql: Sql) => Promise<T>) => Promise<T>;

export interface Folder {
  /** Folds all that comes before these positions. */
  advance(transact: Transact, to: Positions): Promise<void>;
}

/** Audits and replays of one pipeline share its fold, so they take turns. */
export function withFold<T>(postgres: Postgres, name: string, log: Log, work: () => Promise<T>): Promise<T> {
  return postgres.exclusively(
    `trueup audit ${name}`,
    () => log.info('Waiting for another audit or replay of this pipeline to end.'),
    work,
  );
}

/**
 * Once `signal` is aborted, the folding ends with its reason. The steps that were saved are kept. `onFolded` is given each step's
 * changes, in the transaction that saves it.
 */
export function createFolder(
  entry: Entry,
  source: Source,
  log: Log,
  signal = new AbortController().signal,
  onFolded?: (sql: Sql, changes: Changes) => Promise<void>,
): Folder {
  const progress = trackProgress(log, 'Folded', PROGRESS_MS);
  /** One for each revision, the oldest first. */
  let decoders: Decode[] = [];

  /** A dead letter is committed with its position, so all those that a reading will meet are there when it begins. */
  async function openRejected(transact: Transact): Promise<(chunk: Chunk) => Promise<RejectedPlaces>> {
    const span = await transact((sql) => letterSpan(sql, entry));
    return async ({ messages: { offsets, count } }) => {
      const own = offsets.subarray(0, count);
      const [first, last] = [own.reduce((a, b) => Math.min(a, b), FOR_EVER), own.reduce((a, b) => Math.max(a, b), 0)];
      return first > span.last || last < span.first ? new Map() : transact((sql) => rejectedPlaces(sql, entry, first, last));
    };
  }

  async function save(transact: Transact, step: Step, isCompacted: boolean): Promise<void> {
    // A record that compaction took was replaced by a later one, which is somewhere before the topic's end.
    const ends = isCompacted && step.gaps.size > 0 ? (await source.survey(new Map())).partitions : undefined;
    await transact(async (sql) => {
      for (const [partition, move] of step.moves) {
        await stored.moveFold(sql, entry, partition, move, step.gaps.has(partition) ? (ends?.get(partition)?.end ?? 0) : 0);
      }
      await step.save(sql, entry);
      await onFolded?.(sql, step.changes);
    });
  }

  async function readRanges(
    transact: Transact,
    ranges: ReadonlyMap<number, Range>,
    decode: Decode,
    isCompacted: boolean,
  ): Promise<void> {
    const rejectedIn = await openRejected(transact);
    let step = new Step(entry.definition);
    for await (const chunk of source.read(ranges, signal)) {
      signal.throwIfAborted();
      const rejected = await rejectedIn(chunk);
      let taken = 0;
      do {
        taken = step.add(chunk, taken, decode, rejected, (revision) => decoders[revision - 1]);
        if (!step.isFull) continue;
        await save(transact, step, isCompacted);
        step = new Step(entry.definition);
      } while (taken < chunk.messages.count);
      progress.advance(chunk.messages.count);
    }
    signal.throwIfAborted();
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
        signal.throwIfAborted();
        if (!(error instanceof Expired)) throw error;
        // What was read since the last step was saved is read again, or has expired too.
        await transact(async (sql) => {
          const from = (await stored.readFoldPositions(sql, entry)).get(error.partition);
          const to = { offset: Math.min(error.earliest, endOf(error.partition)), mark: from?.mark ?? '' };
          await stored.moveFold(sql, entry, error.partition, { from: from?.offset ?? 0, to }, FOR_EVER);
          await forgetLetters(sql, entry);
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
          await forgetFold(sql, entry);
        }
        await openFold(sql, entry);
        return readRevisions(sql, entry);
      });

      // Each stretch is decoded by the definition that the connector had then.
      decoders = revisions.map(({ definition }) => createDecoder(definition, limitsOf(definition.into)));
      for (const [r, decode] of decoders.entries()) {
        const next = revisions.at(r + 1);
        const endOf = (partition: number): number =>
          Math.min(to.get(partition)?.offset ?? 0, next ? (next.began[partition] ?? 0) : Infinity);
        await readUpTo(transact, endOf, decode, compaction !== undefined);
      }

      await transact(async (sql) => {
        const reached = await stored.readFoldPositions(sql, entry);
        if ([...to].some(([partition, { offset }]) => reached.get(partition)?.offset !== offset)) throw stored.overtaken();
        const ends = new Map([...partitions].map(([partition, { end }]) => [partition, end]));
        await stored.noteEnds(sql, entry, ends, Date.now() - surveyedAt);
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
      `or take the table as right with "trueup audit ${entry.name} --restart-fold". Audit more often than the topic's retention`
    );
  }
  if (positions.some(({ offset, doubtfulUntil }) => offset < doubtfulUntil)) {
    return 'compaction removed records whose successors are not in the table yet. Audit again once the pipeline has caught up';
  }
  return undefined;
}
