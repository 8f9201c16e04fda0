/** Serves one pipeline's schedule. */
import type { Schedule } from '../changelog/audit-plan.js';
import { endsWithin, unlessAborted } from '../runtime/abort.js';
import type { Log } from '../runtime/log.js';
import { pause, type Retry } from '../runtime/retry.js';
import type { Slots } from '../runtime/slots.js';
import { findEntry } from '../store/ledger/pipelines.js';
import { findBooking, setDone, setDue } from '../store/ledger/schedules.js';
import type { AuditQueue, Turn } from '../store/queue/queue.js';
import type { Queues } from '../store/queue/queues.js';
import type { Stores } from '../store/stores.js';

const SHORTEST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 15_000;
const GIVE_BACK_MS = 1500;

export interface Scheduler {
  readonly stores: Stores;
  readonly queues: Queues;
  readonly log: Log;
  readonly retry: Retry;
  /** Bounds the audits that run at once, and with them the connections that are held. */
  readonly slots: Slots;
  readonly stopping: AbortSignal;
  /** Aborts when an audit that has not heeded `stopping` is waited for no longer. */
  readonly abandoned: AbortSignal;
}

/** `audit` rejects only if it has to be done again: with an Outage, or because the worker is stopping. */
async function serve(scheduler: Scheduler, name: string, turn: Turn, audit: () => Promise<void>): Promise<void> {
  const { stores, retry, stopping, abandoned } = scheduler;
  const postgres = await stores.ledger();
  const served = new AbortController();
  void (async () => {
    for (;;) {
      await pause(stores.timeouts.frozenMs / 3, served.signal);
      if (served.signal.aborted) return;
      await turn.renew().catch(() => undefined);
    }
  })();
  async function work(): Promise<void> {
    // A lease can end while its audit goes on: in an outage, or while an embedded engine keeps the process busy.
    await retry(async () => ((await findBooking(postgres, name))?.doneJob === turn.id ? undefined : audit()), stopping);
    await retry(() => setDone(postgres, name, turn.id), stopping);
    await retry(() => turn.finish(), stopping);
  }
  try {
    await unlessAborted(work(), abandoned);
  } catch (error) {
    await endsWithin(turn.giveBack(), GIVE_BACK_MS);
    throw error;
  } finally {
    served.abort();
  }
}

/** Ends only by rejecting: when the worker stops, or with a Refusal. */
export async function keepSchedule(
  scheduler: Scheduler,
  name: string,
  schedule: Schedule,
  audit: () => Promise<void>,
): Promise<never> {
  const { stores, queues, log, retry, slots, stopping, abandoned } = scheduler;
  const longestMs = Math.max(Math.min(stores.timeouts.frozenMs / 2, LONGEST_PAUSE_MS), SHORTEST_PAUSE_MS);
  const patiently = <T>(request: () => Promise<T>): Promise<T> => (stopping.throwIfAborted(), retry(request, stopping));
  const look = <T>(request: () => Promise<T>): Promise<T> => unlessAborted(patiently(request), stopping);

  async function untilItHasRun(): Promise<void> {
    for (let ms = SHORTEST_PAUSE_MS, isSaid = false; ; ms = Math.min(ms * 1.5, longestMs)) {
      const entry = await look(async () => findEntry(await stores.ledger(), name));
      if (entry?.identity || entry?.swap) return;
      if (ms === longestMs && !isSaid) log.warn('This pipeline has not run yet. Its audits will begin when it has.');
      isSaid = ms === longestMs;
      await pause(ms, stopping);
    }
  }

  async function takeTurn(queue: AuditQueue): Promise<boolean> {
    const turn = await unlessAborted(
      patiently(() => queue.take()),
      abandoned,
    );
    if (turn) await serve(scheduler, name, turn, audit);
    return turn !== undefined;
  }

  let queue = await look(() => slots(() => queues.start(name, schedule)));
  log.info(`Auditing ${'cron' in schedule ? `at "${schedule.cron}", ${schedule.zone}` : `every ${schedule.everyMs / 1000} s`}.`);
  let [noted, isRemoved] = [0, false];
  for (;;) {
    const dueAt = await look(() => queue.dueAt());
    let waitMs = longestMs;
    if (dueAt === undefined) {
      const restored = await look(() => slots(() => queues.restore(name, schedule)));
      if (!restored && !isRemoved) log.warn('A worker with another configuration has removed or moved this schedule.');
      [queue, isRemoved] = [restored ?? queue, !restored];
      if (restored) waitMs = SHORTEST_PAUSE_MS;
    } else if (dueAt >= Date.now()) {
      if (dueAt !== noted) await look(async () => setDue(await stores.ledger(), name, dueAt));
      noted = dueAt;
      waitMs = Math.min(dueAt + 1 - Date.now(), longestMs);
    } else {
      await untilItHasRun();
      // If another worker has the turn, that one takes the next as well.
      if (await slots(() => takeTurn(queue))) waitMs = 0;
    }
    await pause(Math.max(waitMs, 1), stopping);
  }
}
