import { debezium } from './change.js';
import type { Change } from './change.js';
import { firings } from './firings.js';
import type { Random } from './random.js';
import type { Row, Sink } from './sinks.js';

// Keys soon fall out of use. Otherwise a later update would hide a write that an upsert table had lost.
const KEYS_IN_USE = 40;
const STEPS_PER_NEW_KEY = 3;
const LONGEST_LAG_STEPS = 60;
const LABELS = [null, '', 'plain', 'tab\there', 'line\nbreak', 'back\\slash', '\\N', '"quoted"', 'żółć 🦆'];
const BAD_VALUES = [
  '{"before":null,"after":{"id":7',
  '{"before":null,"after":{"id":"seven"},"op":"c"}',
  '{"before":null,"after":{"id":null},"op":"c"}',
  '{"before":null,"after":{"id":-7,"amount":0.001},"op":"c"}',
];

function rowFor(slot: number, random: Random): Row {
  const amount = random.chance(0.1) ? null : random.between(-50_000, 5_000_000) / 100;
  return { id: slot >> 1, region: slot & 1 ? 'eu' : null, label: random.pick(LABELS), amount };
}

/** Gives the records of one step in the life of a key. */
type Dialect = (slot: number) => Change[];

function keyedRetract(random: Random, anywhere: () => number): Dialect {
  const rows = new Map<number, { now?: Row; earlier?: Row }>();
  return (slot) => {
    const { now: before, earlier } = rows.get(slot) ?? {};
    const next = earlier && random.chance(0.3) ? earlier : rowFor(slot, random);
    const after = before && random.chance(0.2) ? undefined : next;
    rows.set(slot, { now: after, earlier: before });
    if (!before || !after || random.chance(0.3)) return [debezium(before, after, anywhere())];
    return [debezium(before, undefined, anywhere()), debezium(undefined, after, anywhere())];
  };
}

function multiset(random: Random, anywhere: () => number): Dialect {
  const rows = new Map<number, Row[]>();
  return (slot) => {
    const copies = rows.get(slot) ?? [];
    rows.set(slot, copies);
    // A retraction of nothing, which must stay in the table as a negative count.
    if (random.chance(0.01)) return [debezium(rowFor(slot, random), undefined, anywhere())];
    if (copies.length > 0 && random.chance(0.4)) return [debezium(copies.pop(), undefined, anywhere())];
    copies.push(copies.length > 0 && random.chance(0.6) ? random.pick(copies) : rowFor(slot, random));
    return [debezium(undefined, copies.at(-1), anywhere())];
  };
}

function upsert(random: Random): Dialect {
  const rows = new Map<number, Row | undefined>();
  return (slot) => {
    const before = rows.get(slot);
    const after = before && random.chance(0.25) ? undefined : rowFor(slot, random);
    rows.set(slot, after);
    if (after) return [debezium(random.chance(0.5) ? before : undefined, after, slot)];
    const removal = debezium(before, undefined, slot);
    const tombstone = { ...removal, value: null };
    return random.pick([[removal], [tombstone], [removal, tombstone]]);
  };
}

export interface Changelog {
  next(steps: number): Change[];
  /** The rows that are being held back for their retractions to overtake them. Only after these is every key whole. */
  flush(): Change[];
}

export function createChangelog(sink: Sink, random: Random): Changelog {
  const anywhere = () => random.between(0, 1 << 20);
  const dialect = sink.window
    ? firings(sink, random)
    : sink.changelog === 'upsert'
      ? upsert(random)
      : (sink.keyed ? keyedRetract : multiset)(random, anywhere);
  let lagging: { change: Change; due: number }[] = [];
  let step = 0;

  function release(upTo: number): Change[] {
    const released = lagging.filter(({ due }) => due <= upTo);
    lagging = lagging.filter(({ due }) => due > upTo);
    return released.map(({ change }) => change);
  }

  function takeStep(): Change[] {
    const changes = release(++step);
    for (const change of dialect(Math.floor(step / STEPS_PER_NEW_KEY) + random.between(0, KEYS_IN_USE))) {
      const lags = sink.changelog === 'retract' && !change.before && random.chance(0.15);
      if (lags) lagging.push({ change, due: step + random.between(1, LONGEST_LAG_STEPS) });
      else changes.push(change);
    }
    if (random.chance(0.005)) changes.push({ key: null, value: random.pick(BAD_VALUES), spread: anywhere() });
    return changes;
  }

  return { next: (steps) => Array.from({ length: steps }, takeStep).flat(), flush: () => release(Infinity) };
}
