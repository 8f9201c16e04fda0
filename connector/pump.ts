import { setImmediate } from 'node:timers/promises';
import type { Changes } from '../changelog/changes.js';
import type { Decode } from '../changelog/decode.js';
import { childOf, endsWithin } from '../runtime/abort.js';
import { Bell } from '../runtime/bell.js';
import type { Chunk } from '../source/source.js';
import { Batch, type BatchLimits } from './batch.js';
import { createHold } from './hold.js';

/** Staging holds the thread. A commit first gets this long for its round trips, so that the database has its rows to work on. */
const HEAD_START_MS = 25;

export interface Stages {
  read(signal: AbortSignal): AsyncIterable<Chunk>;
  readonly decode: Decode;
  /** Whether `stage` needs the messages' record times. */
  readonly isTimed?: boolean;
  /**
   * Makes a batch ready, and gives the function that commits it. The batch's changes are then overwritten.
   * `before` is the commit of the batch before it.
   */
  stage(batch: Batch, before: Promise<void>): Promise<() => Promise<void>>;
}

/**
 * Reads until the input ends or `signal` aborts, and commits what it has read. Three batches are under way at most: one
 * is committed while the next is staged and a third is filled. After a failure to read, what came before it is committed.
 * After a failure to commit, nothing more is. What is held for a partner is committed only at the input's end: otherwise
 * the next reader finds it, with its partner.
 */
export async function pump(stages: Stages, limits: BatchLimits, signal: AbortSignal): Promise<void> {
  const reading = childOf(signal);
  const changed = new Bell();
  let spare: Changes | undefined;
  let open = new Batch();
  let isRead = false;
  let isCommitting = false;
  const hold = createHold(limits, stages.decode, stages.isTimed);
  let stalledMs = 0;
  let stalledAt: number | undefined;
  /** It stands still while a full batch keeps the input from being read, since a partner could not be seen then. */
  const holdClock = (): number => (stalledAt ?? performance.now()) - stalledMs;

  async function waitForRoom(): Promise<void> {
    stalledAt = performance.now();
    while (open.isFull(limits) && !reading.signal.aborted) await changed.wait(Infinity, reading.signal);
    stalledMs += performance.now() - stalledAt;
    stalledAt = undefined;
  }

  async function read(): Promise<void> {
    try {
      for await (const chunk of stages.read(reading.signal)) {
        hold.add(open, chunk, holdClock());
        changed.ring();
        // Chunks that were read ahead come with no turn of the event loop, which the commit's round trips need.
        await setImmediate();
        if (open.isFull(limits)) await waitForRoom();
        if (reading.signal.aborted) return;
      }
      if (!reading.signal.aborted) hold.flush(open);
    } finally {
      isRead = true;
      changed.ring();
    }
  }

  /** The next batch once it is due, or undefined when there will be none. */
  async function take(dueAt: number): Promise<Batch | undefined> {
    for (;;) {
      const heldMs = hold.expire(open, holdClock());
      if (isRead || open.isFull(limits)) break;
      const mayGo = !open.isEmpty && !isCommitting;
      if (mayGo && performance.now() >= dueAt) break;
      await changed.wait(Math.min(heldMs, mayGo ? dueAt - performance.now() : Infinity));
    }
    // A worker whose batches are full has no time to spare, and its partitions are not read in step anyway.
    if (!open.isFull(limits)) hold.meet(open);
    const batch = open;
    open = new Batch(spare);
    changed.ring();
    return batch.isEmpty ? undefined : batch;
  }

  async function write(): Promise<void> {
    let committing = Promise.resolve();
    try {
      for (let batch = await take(performance.now() + limits.intervalMs), dueAt; batch; batch = await take(dueAt)) {
        dueAt = performance.now() + limits.intervalMs;
        const commit = await stages.stage(batch, committing);
        spare = batch.changes;
        await committing;
        isCommitting = true;
        committing = commit();
        void committing.then(
          () => ((isCommitting = false), changed.ring()),
          () => reading.abort(),
        );
        if (open.isFull(limits)) await endsWithin(committing, HEAD_START_MS);
      }
    } finally {
      reading.abort();
      await committing;
    }
  }

  for (const outcome of await Promise.allSettled([write(), read()])) if (outcome.status === 'rejected') throw outcome.reason;
}
