/** Finds where relations differ: digests first, then the rows of the buckets whose digests do not agree. */
import type { Bound } from '../changelog/bounds.js';
import { keyOf, NOTHING, type Counts } from '../changelog/row.js';
import { bucketsWithAnomalies, foldRelation } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { CountedRow, Digest, Relation } from '../store/relation.js';

export type Digests = ReadonlyMap<number, Digest>;

/** A bucket's rows, by key. */
export type Keys = ReadonlyMap<string, Counts>;

export function countRows(digests: Digests): number {
  return [...digests.values()].reduce((sum, { count }) => sum + count, 0);
}

/** A bucket whose rows cancel is the same as one that has none. */
export function differingBuckets(a: Digests, b: Digests): number[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((bucket) => {
    const [x, y] = [a.get(bucket), b.get(bucket)];
    return (x?.count ?? 0) !== (y?.count ?? 0) || (x?.sum ?? 0n) !== (y?.sum ?? 0n);
  });
}

/** Gives a function that must be asked for the buckets in their order. */
function bucketReader(pages: AsyncIterator<readonly CountedRow[]>, keyWidth: number): (bucket: number) => Promise<Keys> {
  let page: readonly CountedRow[] | undefined = [];
  let at = 0;
  return async (bucket) => {
    const keys = new Map<string, Counts>();
    while (page) {
      for (; at < page.length; at++) {
        const { row, count } = page[at];
        if (page[at].bucket !== bucket) return keys;
        const key = keyOf(row, keyWidth);
        keys.set(key, (keys.get(key) ?? new Map<string, number>()).set(row, count));
      }
      const next = await pages.next();
      [page, at] = [next.done ? undefined : next.value, 0];
    }
    return keys;
  };
}

/** For each of the buckets in turn, its rows in each relation. Only one bucket is in memory at a time. */
export async function* sideBySide(
  relations: readonly Relation[],
  buckets: Iterable<number>,
  keyWidth: number,
): AsyncGenerator<{ bucket: number; sides: Keys[] }> {
  const sorted = [...new Set(buckets)].sort((a, b) => a - b);
  if (sorted.length === 0) return;
  const streams = relations.map((relation) => relation.rows(sorted)[Symbol.asyncIterator]());
  const readers = streams.map((stream) => bucketReader(stream, keyWidth));
  try {
    for (const bucket of sorted) {
      const sides: Keys[] = [];
      for (const read of readers) sides.push(await read(bucket));
      yield { bucket, sides };
    }
  } finally {
    for (const stream of streams) await stream.return?.();
  }
}

export interface Sides {
  readonly table: Relation;
  readonly source?: Relation;
  readonly corrections?: Relation;
}

/** One key on every side, each row with a cell for every column. The table and the fold give all its rows, within the bounds or not. */
export interface KeySides {
  readonly bucket: number;
  readonly key: string;
  readonly table: Counts;
  readonly fold: Counts;
  readonly source: Counts;
  readonly correction: Counts;
}

export interface Diff {
  /** Within the bounds. */
  readonly tableRows: number;
  readonly sourceRows: number | null;
  /** Whether the table's digests differ from the fold's where no conflict or unmatched retraction accounts for it. */
  readonly isTableUnequal: boolean;
  /**
   * Some at a time: every key on which the table or the source differs from the fold, and every key that has a correction, several
   * live rows or a count below zero. Others may be among them.
   */
  readonly keys: AsyncIterable<readonly KeySides[]>;
}

/** `sql` is the cut's transaction. The reader of `keys` may use it between two pages. */
export async function diff(sql: Sql, entry: Entry, { table, source, corrections }: Sides, bounds: readonly Bound[]): Promise<Diff> {
  const fold = foldRelation(sql, entry);
  const [ofTable, ofFold, ofSource, ofCorrections] = await Promise.all([
    table.digests(bounds),
    fold.digests(bounds),
    source?.digests(bounds),
    corrections?.digests([]),
  ]);
  const anomalies = await bucketsWithAnomalies(sql, entry);
  const unequal = differingBuckets(ofTable, ofFold);
  const buckets = [...unequal, ...(ofSource ? differingBuckets(ofSource, ofFold) : []), ...anomalies, ...(ofCorrections?.keys() ?? [])];
  const relations = [table, fold, source, corrections];

  async function* keys(): AsyncGenerator<KeySides[]> {
    const given = relations.filter((it) => it !== undefined);
    for await (const { bucket, sides } of sideBySide(given, buckets, entry.definition.key.length)) {
      yield [...new Set(sides.flatMap((side) => [...side.keys()]))].map((key) => {
        const [table, fold, source, correction] = relations.map((it) => (it && sides[given.indexOf(it)].get(key)) ?? NOTHING);
        return { bucket, key, table, fold, source, correction };
      });
    }
  }

  return {
    tableRows: countRows(ofTable),
    sourceRows: ofSource ? countRows(ofSource) : null,
    isTableUnequal: unequal.some((bucket) => !anomalies.includes(bucket)),
    keys: keys(),
  };
}
