import type { Change } from './change.js';
import type { Row, Sink } from './sinks.js';

/** How many times each thing is there. Zeros are left out. */
export type Counts = Map<string, number>;

export function addCount(counts: Counts, thing: string, count: number): void {
  const sum = (counts.get(thing) ?? 0) + count;
  if (sum === 0) counts.delete(thing);
  else counts.set(thing, sum);
}

export const rowText = ({ id, region, label, amount, starts, ends }: Row) =>
  JSON.stringify([id, region, label, amount, starts, ends]);
export const placeText = (partition: number, offset: number) => `partition ${partition}, offset ${offset}`;

interface Live {
  row: Row;
  /** Its own, and those of the sessions that it has replaced. */
  firings: number;
}

const isWithin = (inner: Row, outer: Row) =>
  (outer.starts ?? NaN) <= (inner.starts ?? NaN) && (inner.ends ?? NaN) <= (outer.ends ?? NaN);

function total(rows: Row[]): number | null {
  const cents = rows.flatMap(({ amount }) => (amount === null ? [] : Math.round(amount * 100)));
  return cents.length === 0 ? null : cents.reduce((a, b) => a + b) / 100;
}

/** What a table must hold, worked out one record at a time from what the broker acknowledged, in the order of the job. */
export class Model {
  records = 0;
  readonly rows: Counts = new Map();
  readonly deadLetters: Counts = new Map();
  /** By id and region, and then by key. */
  private readonly groups = new Map<string, Map<string | null, Live>>();
  /** A key's firings outlast its removal. */
  private readonly removed = new Map<string | null, number>();

  constructor(readonly sink: Sink) {}

  /** Each window's row, followed by how often it was revised. */
  get revisions(): Counts {
    const all = [...this.groups.values()].flatMap((group) => [...group.values()]);
    return new Map(all.flatMap(({ row, firings }) => (row.starts === undefined ? [] : [[`${rowText(row)} ${firings - 1}`, 1]])));
  }

  apply({ before, after, key }: Change, partition: number, offset: number): void {
    this.records++;
    const row = after ?? before;
    if (!row) return addCount(this.deadLetters, placeText(partition, offset), 1);
    if (this.sink.changelog !== 'retract') return this.replace(key, row, after === undefined);
    if (before) addCount(this.rows, rowText(before), -1);
    if (after) addCount(this.rows, rowText(after), 1);
  }

  private replace(key: string | null, given: Row, isRemoval: boolean): void {
    const name = `${given.id} ${given.region}`;
    const group = this.groups.get(name) ?? new Map<string | null, Live>();
    this.groups.set(name, group);
    const replaced: Live[] = [];
    for (const [other, live] of group) {
      if (other !== key && !(this.sink.window === 'merging' && !isRemoval && isWithin(live.row, given))) continue;
      replaced.push(live);
      group.delete(other);
      addCount(this.rows, rowText(live.row), -1);
    }
    const firings = replaced.reduce((sum, it) => sum + it.firings, this.removed.get(key) ?? 0);
    if (isRemoval) return void this.removed.set(key, firings);
    this.removed.delete(key);
    const row = this.sink.changelog === 'delta' ? { ...given, amount: total([given, ...replaced.map((it) => it.row)]) } : given;
    group.set(key, { row, firings: firings + 1 });
    addCount(this.rows, rowText(row), 1);
  }
}
