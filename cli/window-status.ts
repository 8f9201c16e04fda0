/** What `status` says of a pipeline that has a window. */
import { grouped } from '../runtime/words.js';
import { readClock, type Clock } from '../store/ledger/event-time.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { countRevisions } from '../store/ledger/revisions.js';
import type { Sql } from '../store/postgres/postgres.js';

export interface WindowStatus {
  readonly eventTime: string | null;
  /** The partitions that keep it from the highest window start. */
  readonly heldBy: readonly number[];
  readonly revisions: number;
  readonly tooLate: number;
}

function holdersOf({ held, partitions, eventTimeMs }: Clock): number[] {
  const isBehind = (startMs: number | null): boolean => (startMs ?? -Infinity) <= (eventTimeMs ?? -Infinity);
  return held ? partitions.filter(({ startMs }) => isBehind(startMs)).map(({ partition }) => partition) : [];
}

export async function readWindowStatus(sql: Sql, entry: Entry): Promise<WindowStatus | undefined> {
  const clock = await readClock(sql, entry);
  if (!clock) return undefined;
  const eventTime = clock.eventTimeMs === null ? null : new Date(clock.eventTimeMs).toISOString();
  return { eventTime, heldBy: holdersOf(clock), ...(await countRevisions(sql, entry)) };
}

export function windowsJson(status?: WindowStatus): object {
  return {
    event_time: status?.eventTime ?? null,
    revisions: status?.revisions ?? null,
    revisions_after_final: status?.tooLate ?? null,
  };
}

export function describeWindows({ eventTime, heldBy, revisions, tooLate }: WindowStatus): string[][] {
  const held = heldBy.length > 0 ? `, held by partition${heldBy.length > 1 ? 's' : ''} ${heldBy.join(', ')}` : '';
  const late = tooLate > 0 ? `, ${grouped(tooLate)} of them after the window was final. Raise window.lateness` : '';
  return [
    ['event time', (eventTime ?? 'none yet') + held],
    ['revisions', grouped(revisions) + late],
  ];
}
