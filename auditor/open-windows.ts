/** On a topic, a window that may still change is not held to the source. That must not hide a job that has died. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Counts } from '../changelog/row.js';
import { isFinal, windowReader } from '../changelog/window.js';
import type { Log } from '../runtime/log.js';
import { pause } from '../runtime/retry.js';
import { lastRunAt, type LeftOpen } from '../store/ledger/audit-log.js';
import { readEventTime, readHighestStart } from '../store/ledger/event-time.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';

const POLL_MS = 200;

export interface OpenWindows extends LeftOpen {
  keys: number;
  /** Whether a key that differs is left alone. If so it is counted. */
  leaves(key: string, source: Counts): boolean;
  /** Sentences that say why those keys cannot be taken for merely open, if so. With `mayWait`, event time gets the patience to move. */
  standstill(mayWait: boolean): Promise<string | undefined>;
}

/** It must come before the cut: a later event time would close windows whose last firings the cut lacks. */
export async function findOpenWindows(
  sql: Sql,
  { from, window, audit }: Pipeline,
  entry: Entry,
  { log, signal }: { log: Log; signal: AbortSignal },
): Promise<OpenWindows | undefined> {
  if (from.kind !== 'topic' || !window || !audit.source) return undefined;
  const spanOf = windowReader(entry.definition, window);
  const [eventTimeMs, readAt] = [await readEventTime(sql, entry), performance.now()];
  /** The time in the source by which a job that lives has closed one of them. */
  let dueMs = Infinity;
  // A scope hides the source's newest windows, and is the user's word that they follow the clock.
  let reachedMs = audit.scope ? Date.now() : -Infinity;

  async function movesInTime(patienceMs: number): Promise<boolean> {
    for (let isSaid = false; (await readEventTime(sql, entry)) === eventTimeMs; isSaid = true) {
      if (performance.now() - readAt >= patienceMs) return false;
      if (!isSaid) log.info(`Event time stands still. Watching it for up to ${patienceMs / 1000} s.`);
      await pause(POLL_MS, signal);
      signal.throwIfAborted();
    }
    return true;
  }

  const open: OpenWindows = {
    eventTimeMs: eventTimeMs ?? null,
    keys: 0,

    leaves(key, source) {
      const span = spanOf(key);
      if (!span || isFinal(window, span, eventTimeMs)) return false;
      const { startMs, endMs } = span;
      // A job that fires a window only at its end is always one behind its source, so a window that it has got to is given as long again.
      const slackMs = startMs <= (eventTimeMs ?? -Infinity) ? endMs - startMs : 0;
      dueMs = Math.min(dueMs, endMs + window.latenessMs + slackMs);
      if (source.size > 0) reachedMs = Math.max(reachedMs, startMs);
      open.keys++;
      return true;
    },

    async standstill(mayWait) {
      if (dueMs === Infinity || dueMs > Math.max(reachedMs, (await readHighestStart(sql, entry)) ?? -Infinity)) return undefined;
      const advice = `See whether the job is running and writes to every partition, and whether "trueup status ${entry.name}" shows lag.`;
      if (eventTimeMs === undefined)
        return `There is no event time yet, so no window was held to the source, which has some that should be final. ${advice}`;
      const since = await lastRunAt(sql, entry.name, eventTimeMs, audit.patienceMs);
      // The source may have gone on only a moment ago.
      if (since === undefined || (await movesInTime(mayWait ? audit.patienceMs : 0))) return undefined;
      return `Event time has stood still since run ${since}, while the source has gone on to windows that should have closed those left alone. ${advice}`;
    },
  };
  return open;
}
