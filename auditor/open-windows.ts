/** On a topic, a window that may still change is not held to the source. That must not hide a job that has died. */
import type { Period } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import type { Counts } from '../changelog/row.js';
import { isFinal, windowReader } from '../changelog/window.js';
import type { Log } from '../runtime/log.js';
import { pause } from '../runtime/retry.js';
import { counted } from '../runtime/words.js';
import { lastRunAt, type LeftOpen, type Verdict } from '../store/ledger/audit-log.js';
import { readEventTime, readHighestStart } from '../store/ledger/event-time.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';

const POLL_MS = 200;
/** A time with no zone may be ahead of UTC by less than this. */
const DAY_MS = 86_400_000;

function aheadNote({ name }: Entry): string {
  return (
    'Event time is more than a day ahead of the clock, so windows may count as final that the job has yet to finish. ' +
    `If a record with a wrong time put it there, run SELECT trueup.forget_event_time('${name}') in the ledger, and then restart a worker.`
  );
}

/** Each is sentences. */
interface Review {
  /** Why the keys that were left alone cannot be taken for merely open. */
  readonly doubt?: string;
  /** It changes no verdict. */
  readonly note?: string;
}

export interface OpenWindows extends LeftOpen {
  keys: number;
  /** Whether a key that differs is left alone. If so it is counted. */
  leaves(key: string, source: Counts): boolean;
  /** Counts final sessions that are left alone because they overlap an open one. */
  spare(keys: number): void;
  /** Comes once the rest is judged. While that is a match, event time gets the patience to move. */
  review(verdict: Verdict): Promise<Review>;
}

/** It must come before the cut: a later event time would close windows whose last firings the cut lacks. */
export async function findOpenWindows(
  sql: Sql,
  { from, window, audit }: Pipeline,
  entry: Entry,
  { log, signal, period }: { log: Log; signal: AbortSignal; period?: Period },
): Promise<OpenWindows | undefined> {
  if (from.kind !== 'topic' || !window || !audit.source) return undefined;
  const spanOf = windowReader(entry.definition, window);
  const [eventTimeMs, readAt] = [await readEventTime(sql, entry), performance.now()];
  /** The time in the source by which a job that lives has closed one of them. */
  let dueMs = Infinity;
  // A scope hides the source's newest windows, and is the user's word that they follow the clock.
  let reachedMs = period ? Date.now() : -Infinity;
  let spared = 0;
  const advice = `See whether the job is running and writes to every partition, and whether "trueup status ${entry.name}" shows lag.`;

  /** Keys that no later audit would hold to the source either, however well event time moves. */
  const blindSpot = (): string | undefined => {
    if (period && dueMs < Infinity && period.fromMs + (window.sizeMs ?? 0) + window.latenessMs > (eventTimeMs ?? Infinity))
      return `No window in audit.scope is final, so none was held to the source. Raise its last or its settle. ${advice}`;
    if (spared === 0 || entry.definition.key.length > 0) return undefined;
    return `With no key, any open session may be the one that replaces a final one, so ${counted(spared, 'final session')} could not be judged. Set key.`;
  };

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

    spare(keys) {
      spared += keys;
      open.keys += keys;
    },

    async review(verdict) {
      const doubt = blindSpot();
      if (doubt) return { doubt };
      if (verdict === 'drift' && (eventTimeMs ?? -Infinity) > Date.now() + DAY_MS) return { note: aheadNote(entry) };
      if (dueMs === Infinity || dueMs > Math.max(reachedMs, (await readHighestStart(sql, entry)) ?? -Infinity)) return {};
      if (eventTimeMs === undefined)
        return {
          doubt: `There is no event time yet, so no window was held to the source, which has some that should be final. ${advice}`,
        };
      const since = await lastRunAt(sql, entry.name, eventTimeMs, audit.patienceMs);
      // The source may have gone on only a moment ago.
      if (since !== undefined && (await movesInTime(verdict === 'match' ? audit.patienceMs : 0))) return {};
      const hasGoneOn = 'the source has gone on to windows that should have closed those left alone';
      if (since === undefined)
        return {
          note: `Event time is behind: ${hasGoneOn}. If it stands still, as when the job has died, a later audit is inconclusive.`,
        };
      return { doubt: `Event time has stood still since run ${since}, while ${hasGoneOn}. ${advice}` };
    },
  };
  return open;
}
