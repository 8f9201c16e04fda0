// What a windowed job writes. Its edges are epoch milliseconds.
import { debezium } from './change.js';
import type { Change } from './change.js';
import type { Random } from './random.js';
import type { Row, Sink } from './sinks.js';
import { WINDOW_MS } from './sinks.js';

const GAP_MS = 10_000;
const MS_PER_SLOT = 1000;
const LATEST_MS = 90_000;

interface Session {
  starts: number;
  ends: number;
  cents: number;
}

function firing(slot: number, { starts, ends, cents }: Session): Change {
  const row: Row = { id: slot >> 1, region: slot & 1 ? 'eu' : null, label: `fired ${starts}`, amount: cents / 100, starts, ends };
  // Some groups go by the whole key, so that a session can be read before those that it replaces.
  return debezium(undefined, row, slot % 3 === 0 ? slot + starts + ends : slot);
}

/** Gives the firing for one more event of a group. Few amounts occur, so that equal deltas follow each other. */
export function firings({ changelog, window }: Sink, random: Random): (slot: number) => Change[] {
  const sessions = new Map<number, Session[]>();
  return (slot) => {
    const time = slot * MS_PER_SLOT + random.between(0, LATEST_MS);
    const cents = random.pick([1, 1, 10, 250]);
    if (window === 'tumbling') {
      const starts = time - (time % WINDOW_MS);
      const change = firing(slot, { starts, ends: starts + WINDOW_MS, cents });
      return [random.chance(0.03) ? { ...change, before: change.after, after: undefined, value: null } : change];
    }
    const own = sessions.get(slot) ?? [];
    const met = own.filter(({ starts, ends }) => starts <= time + GAP_MS && time <= ends);
    const merged = {
      starts: Math.min(time, ...met.map(({ starts }) => starts)),
      ends: Math.max(time + GAP_MS, ...met.map(({ ends }) => ends)),
      cents: met.reduce((sum, it) => sum + it.cents, cents),
    };
    sessions.set(slot, [...own.filter((it) => !met.includes(it)), merged]);
    return [firing(slot, changelog === 'delta' ? { ...merged, cents } : merged)];
  };
}
