import { PARTITIONS, type Placed } from './topics.js';

const EPOCH_MS = Date.UTC(2025, 0, 1);
const WINDOW_MS = 60_000;
const RECENT_WINDOWS = 5000;
// A prime, so that its multiples visit every window once before any twice.
const STRIDE = 15_485_863;
/** Of so many timed firings one opens a window, so the number that is stored changes little. */
const FIRINGS_PER_NEW_WINDOW = 50;

const EDGES = { start: 'starts', end: 'ends', lateness: '3650d' };
const TUMBLING = { ...EDGES, size: '1m' };
const SESSIONS = { ...EDGES, merging: true };

export interface Job {
  readonly name: string;
  readonly groups: number;
  readonly settings: { readonly changelog: string; readonly sum?: string[]; readonly window?: object };
}

export const JOBS: readonly Job[] = [
  { name: 'upsert, no window', groups: 1000, settings: { changelog: 'upsert' } },
  { name: 'upsert', groups: 1000, settings: { changelog: 'upsert', window: TUMBLING } },
  { name: 'delta', groups: 1000, settings: { changelog: 'delta', sum: ['n'], window: TUMBLING } },
  { name: 'merging', groups: 1000, settings: { changelog: 'upsert', window: SESSIONS } },
  { name: 'merging, one group', groups: 1, settings: { changelog: 'upsert', window: SESSIONS } },
];

/** Which of the stored windows fire again. */
export type Reach = 'recent' | 'any';

/** A job that counts events by group and window. Each firing is for one event, and a session grows with each. */
export function windowedJob({ groups, settings }: Job) {
  const counts: number[] = [];
  const time = (ms: number) => new Date(ms).toISOString().slice(0, -1);
  let events = 0;

  function fire(window: number): Placed {
    const count = (counts[window] = (counts[window] ?? 0) + 1);
    const group = window % groups;
    const starts = EPOCH_MS + Math.floor(window / groups) * WINDOW_MS;
    const ends = starts + (settings.window === SESSIONS ? WINDOW_MS / 2 + count : WINDOW_MS);
    const key = { k: `group ${group}`, starts: time(starts), ends: time(ends) };
    events++;
    const value = JSON.stringify({ ...key, n: settings.sum ? 1 : count });
    return { partition: group % PARTITIONS, key: JSON.stringify(key), value };
  }

  return {
    settings: {
      format: 'json',
      key: ['k', 'starts', 'ends'],
      columns: { k: 'STRING NOT NULL', starts: 'TIMESTAMP(3) NOT NULL', ends: 'TIMESTAMP(3) NOT NULL', n: 'BIGINT' },
      ...settings,
    },
    totals: () => ({ windows: counts.length, events }),
    *open(windows: number): Generator<Placed> {
      for (let i = 0; i < windows; i++) yield fire(counts.length);
    },
    *revise(firings: number, reach: Reach): Generator<Placed> {
      const stored = counts.length;
      const among = reach === 'any' ? stored : Math.min(stored, RECENT_WINDOWS);
      for (let i = 0; i < firings; i++) {
        yield fire(i % FIRINGS_PER_NEW_WINDOW === 0 ? counts.length : stored - 1 - ((events * STRIDE) % among));
      }
    },
  };
}
