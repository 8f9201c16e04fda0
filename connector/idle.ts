/**
 * Lets event time pass the partitions that have fallen silent. The wall clock only measures the silence: event time moves to a
 * window start that the input had before the silence began, and to none that came during it.
 */
import { pause } from '../runtime/retry.js';
import type { Survey } from '../source/source.js';
import { advanceClock, readClock, type Clock } from '../store/ledger/event-time.js';
import { withEntry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import type { Job } from './consume.js';

const DEFAULT_IDLE_MS = 60_000;
const LONGEST_POLL_MS = 5000;

type Watched = Pick<Job, 'worker' | 'pipeline' | 'entry' | 'postgres' | 'source' | 'delivery' | 'windows'>;

const idleMsOf = ({ pipeline }: Watched): number => pipeline.window?.idleMs ?? DEFAULT_IDLE_MS;

/** `silence` is set once it has lasted, and `unusedMs` is how far a partition that has never fired may be passed. */
function reachable({ partitions }: Clock, survey: Survey, silence: Clock['held'], unusedMs: number): number {
  const known = new Map(partitions.map((it) => [it.partition, it]));
  const bounds = [...survey.partitions].map(([partition, { start, end }]) => {
    const { offset = null, startMs = null, batch = null } = known.get(partition) ?? {};
    const isRead = (offset ?? start.offset) >= end;
    const isSilent = isRead && silence !== null && (batch ?? 0) <= silence.batch;
    return Math.max(startMs ?? (isRead ? unusedMs : -Infinity), isSilent ? silence.startMs : -Infinity);
  });
  return Math.min(...bounds);
}

/** `isLast` is for the end of `run --once`, which cannot wait for a partition that has never had a window. */
export async function passOverIdle(job: Watched, isLast: boolean): Promise<void> {
  const { postgres, entry, source, windows } = job;
  if (!windows || job.pipeline.from.kind !== 'topic') return;
  const before = await readClock(postgres, entry);
  if (!before?.held) return;
  const { held, partitions } = before;
  const hasLasted = held.forMs >= idleMsOf(job);
  const starts = partitions.map(({ startMs }) => startMs ?? -Infinity);
  if (!hasLasted && !(isLast && starts.includes(-Infinity))) return;
  // The ends are asked for after the wait, so a partition that is read up to them has had nothing more during it.
  const survey = await source.survey(await readPositions(postgres, entry));
  await withEntry(postgres, entry.name, async (sql, locked) => {
    const clock = await readClock(sql, entry);
    if (!locked || !clock?.held) return;
    const restarts = hasLasted && clock.held.batch === held.batch;
    const ms = reachable(clock, survey, restarts ? held : null, isLast ? Math.max(...starts) : -Infinity);
    const hasMoved = ms > (clock.eventTimeMs ?? -Infinity);
    await advanceClock(sql, entry, locked.batch, { eventTimeMs: hasMoved ? ms : null, restarts });
    if (hasMoved && clock.isShown) await windows.view.owe(sql, locked.batch);
  });
  job.delivery?.wake(false);
}

/** Returns once `signal` has aborted. */
export async function watchIdle(job: Watched, signal: AbortSignal): Promise<void> {
  if (!job.windows || job.pipeline.from.kind !== 'topic') return;
  const pollMs = Math.min(idleMsOf(job) / 2, LONGEST_POLL_MS);
  for (await pause(pollMs, signal); !signal.aborted; await pause(pollMs, signal))
    await job.worker.retry(() => passOverIdle(job, false), signal);
}
