/** What deltas and merging must come to, with no batch, index or tree, and the streams that it is tried on. */
import fc from 'fast-check';

export interface Pane {
  readonly k: string | null;
  readonly starts: bigint | null;
  readonly ends: bigint | null;
  readonly partition: number;
  /** Unset for a tombstone. `amount` is in hundredths. */
  readonly values?: { readonly n: bigint | null; readonly amount: bigint | null; readonly note: string | null };
}

export interface Rule {
  readonly changelog: 'upsert' | 'delta';
  readonly merging: boolean;
}

export const RULES: readonly Rule[] = [
  { changelog: 'delta', merging: false },
  { changelog: 'upsert', merging: true },
  { changelog: 'delta', merging: true },
];

export const settingsOf = ({ changelog, merging }: Rule) => ({
  from: { kcat: 'in.kcat' },
  format: 'json',
  changelog,
  ...(changelog === 'delta' && { sum: ['n', 'amount'] }),
  key: ['k', 'starts', 'ends'],
  columns: { k: 'STRING', starts: 'BIGINT', ends: 'BIGINT', n: 'BIGINT', note: 'STRING', amount: 'DECIMAL(38,2)' },
  ...(merging && { window: { start: 'starts', end: 'ends', merging } }),
});

type Live = Required<Pane>;

const isSame = (a: Pane, b: Pane) => a.k === b.k && a.starts === b.starts && a.ends === b.ends;
const isProper = ({ starts, ends }: Pane) => starts !== null && ends !== null && starts <= ends;
const holds = (a: Pane, b: Pane) =>
  isProper(a) && isProper(b) && a.k === b.k && !isSame(a, b) && a.starts! <= b.starts! && b.ends! <= a.ends!;
const plus = (a: bigint | null, b: bigint | null) => (a === null ? b : a + (b ?? 0n));
const withSums = (to: Live, { values: { n, amount } }: Live): Live => ({
  ...to,
  values: { ...to.values, n: plus(to.values.n, n), amount: plus(to.values.amount, amount) },
});

export function model({ changelog, merging }: Rule, panes: readonly Pane[]): Live[] {
  let live: Live[] = [];
  for (const { values, ...rest } of panes) {
    if (!values) {
      live = live.filter((it) => !isSame(it, rest));
      continue;
    }
    const pane = { ...rest, values };
    const host = live
      .filter((it) => merging && holds(it, pane) && it.partition !== pane.partition)
      .sort((a, b) => Number(b.starts! - a.starts! || a.ends! - b.ends!))
      .at(0);
    if (host) {
      if (changelog === 'delta') live[live.indexOf(host)] = withSums(host, pane);
      continue;
    }
    const gone = live.filter((it) => isSame(it, pane) || (merging && holds(pane, it)));
    live = [...live.filter((it) => !gone.includes(it)), changelog === 'delta' ? gone.reduce(withSums, pane) : pane];
  }
  return live;
}

const text = (value: bigint | null) => (value === null ? null : String(value));
const keyOf = ({ k, starts, ends }: Pane) => ({ k, starts: text(starts), ends: text(ends) });

function decimal(hundredths: bigint): string {
  const size = hundredths < 0n ? -hundredths : hundredths;
  return `${hundredths < 0n ? '-' : ''}${size / 100n}.${String(size % 100n).padStart(2, '0')}`;
}

/** As `export` writes it, which is a message too. */
export function valueOf(pane: Pane): string | null {
  if (!pane.values) return null;
  const { n, note, amount } = pane.values;
  return JSON.stringify({ ...keyOf(pane), n: text(n), note, amount: amount === null ? null : decimal(amount) });
}

export const keyJson = (pane: Pane) => JSON.stringify(keyOf(pane));

export const expectedRows = (rule: Rule, panes: readonly Pane[]) => model(rule, panes).map(valueOf).sort();

/** Lines of `kcat -J`. Offsets only have to rise. */
export const dumpOf = (panes: readonly Pane[], first = 0) =>
  panes.map((pane, i) => ({
    partition: pane.partition,
    offset: first + i,
    ts: first + i,
    key: keyJson(pane),
    payload: valueOf(pane),
  }));

export const pane = (k: string, starts: number, ends: number, n: number | null, partition = 0): Pane => ({
  ...{ k, starts: BigInt(starts), ends: BigInt(ends), partition },
  ...(n !== null && { values: { n: BigInt(n), amount: null, note: null } }),
});

const orNull = <T>(value: fc.Arbitrary<T>, freq: number) => fc.option(value, { freq });

const anyValues = fc.record({
  n: orNull(fc.bigInt(-(2n ** 54n), 2n ** 54n), 4),
  amount: orNull(fc.oneof(fc.bigInt(-300n, 300n), fc.bigInt(-(10n ** 35n), 10n ** 35n)), 4),
  note: orNull(fc.constantFrom('', 'x', 'tab\there', '\\N'), 3),
});

/** Few edges, so that windows meet, and far apart, so that they are of every scale. */
const EDGES = [-(2n ** 63n), -70_000n, 0n, 1n, 2n, 16n, 17n, 256n, 300n, 5000n, 10n ** 12n, 2n ** 60n, 2n ** 60n + 1n];

/** Not what a job would write: any window after any other, from any partition. */
export const anyPane: fc.Arbitrary<Pane> = fc
  .record({
    k: fc.constantFrom('a', 'a', 'a', 'a\tb', '', null),
    first: fc.nat(EDGES.length - 1),
    length: fc.constantFrom(-1, 0, 0, 1, 1, 1, 2, 2, 3, 6),
    partition: fc.constantFrom(0, 0, 0, 1, 1, 2),
    values: fc.option(anyValues, { freq: 6, nil: undefined }),
  })
  .map(({ first, length, ...rest }) => ({ ...rest, starts: EDGES[first], ends: EDGES[first + length] ?? null }));

export const anyBatches = (most: number, size: number) =>
  fc.array(fc.array(anyPane, { minLength: 1, maxLength: size, size: 'max' }), { minLength: most, maxLength: most });

/** The firings of a job with sessions of a gap of 10, one for each event, with each window in a partition of its own choice. */
export function sessionFirings({ changelog }: Rule, events: readonly { k: string; at: number }[]): Pane[] {
  let open: { k: string; starts: number; ends: number; n: number }[] = [];
  return events.map(({ k, at }) => {
    const met = open.filter((it) => it.k === k && it.starts <= at + 10 && at <= it.ends);
    const [starts, ends] = [Math.min(at, ...met.map((it) => it.starts)), Math.max(at + 10, ...met.map((it) => it.ends))];
    const n = met.reduce((sum, it) => sum + it.n, 1);
    open = [...open.filter((it) => !met.includes(it)), { k, starts, ends, n }];
    return pane(k, starts, ends, changelog === 'delta' ? 1 : n, (starts * 7 + ends) % 3);
  });
}
