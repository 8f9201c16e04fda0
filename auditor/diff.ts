/** Finds where relations differ: by the digests of shelves, then of their buckets, and then by the rows of those that do not agree. */
import { within, type Bound } from '../changelog/bounds.js';
import { keyOf, NOTHING, type Counts } from '../changelog/row.js';
import { countRows, differingPlaces, type Digests } from '../store/digests.js';
import { readFold } from '../store/ledger/fold-summary.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import { BUCKET_BITS, SHELF_BITS, type CountedRow, type Dialect, type Relation } from '../store/relation.js';

const SHELF_BUCKETS = 2 ** (BUCKET_BITS - SHELF_BITS);
/** Digests of buckets take one more pass over both sides. That pays once the shelves hold so many rows, and such a share of all. */
const [MOST_ROWS_FETCHED, MOST_SHARE_FETCHED] = [20_000, 1 / 16];
const PAGE_KEYS = 2000;

/** A bucket's rows, by key. */
export type Keys = ReadonlyMap<string, Counts>;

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
  relations: readonly Pick<Relation, 'rows'>[],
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
  /** The source is then held to the table, and not to the fold. */
  readonly isFoldInDoubt?: boolean;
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
  /** Whether the table's text differs from the fold's where no conflict or unmatched retraction accounts for it. */
  readonly isTableUnequal: boolean;
  /**
   * Some at a time: every key on which the table or the source differs from the fold, and every key that has a correction, several
   * live rows or a count below zero. Where the source is held to the table, the keys on which those two differ take the place of the
   * first. Others may be among them.
   */
  readonly keys: AsyncIterable<readonly KeySides[]>;
}

interface Mismatch {
  /** Of the one side, and of the one that it is held to. */
  readonly counts: readonly [number, number];
  readonly buckets: readonly number[];
}

/** Gives a function that holds a side to `base`, whose shelves are summed once for each dialect. */
function holdingTo(base: Relation, bounds: readonly Bound[]): (side: Relation, dialect?: Dialect) => Promise<Mismatch> {
  const ofBase: Partial<Record<Dialect, Promise<Digests>>> = {};
  return async (side, dialect = side.dialect) => {
    const ofShelves = { dialect, bits: SHELF_BITS, bounds };
    const shelves = await Promise.all([side.digests(ofShelves), (ofBase[dialect] ??= base.digests(ofShelves))]);
    const counts = [countRows(shelves[0]), countRows(shelves[1])] as const;
    const unequal = differingPlaces(...shelves);
    const buckets = unequal.flatMap((shelf) => Array.from({ length: SHELF_BUCKETS }, (_, b) => shelf * SHELF_BUCKETS + b));
    const rows = Math.max(...shelves.map((digests) => countRows(digests, unequal)));
    if (rows <= Math.max(MOST_ROWS_FETCHED, Math.max(...counts) * MOST_SHARE_FETCHED)) return { counts, buckets };
    const ofBuckets = { dialect, bits: BUCKET_BITS, bounds, buckets };
    return { counts, buckets: differingPlaces(...(await Promise.all([side.digests(ofBuckets), base.digests(ofBuckets)]))) };
  };
}

/** A connection takes one query at a time, and the source's may be on it as well. */
function takingTurns(...relations: Relation[]): Relation[] {
  let last: Promise<Digests> = Promise.resolve(new BigInt64Array());
  return relations.map((it) => ({ ...it, digests: (request) => (last = last.then(() => it.digests(request))) }));
}

function only(relation: Relation | undefined, buckets: ReadonlySet<number>): Pick<Relation, 'rows'> {
  return {
    async *rows() {
      if (relation && buckets.size > 0) yield* relation.rows([...buckets]);
    },
  };
}

/** `sql` is the cut's transaction. The reader of `keys` may use it between two pages. */
export async function diff(sql: Sql, entry: Entry, sides: Sides, bounds: readonly Bound[]): Promise<Diff> {
  const { source, corrections } = sides;
  const atRest = await readFold(sql, entry);
  const [table, fold] = takingTurns(sides.table, atRest.relation);
  const holdToFold = holdingTo(fold, bounds);
  // A typed hash is only ever compared with the fold's: it need not tell apart two values that no changelog can hold.
  const direct = sides.isFoldInDoubt && source ? await holdingTo(table, bounds)(source, 'portable') : undefined;
  const [ofTable, ofSource] = direct ? [] : await Promise.all([holdToFold(table), source && holdToFold(source)]);
  const anomalies = await atRest.conclude();
  const corrected = corrections ? differingPlaces(await corrections.digests({ dialect: 'portable', bits: BUCKET_BITS })) : [];

  const all = new Set([direct?.buckets, ofTable?.buckets, ofSource?.buckets, anomalies, corrected].flatMap((it) => it ?? []));
  // Where a side's digests equal the fold's, the fold's rows stand for its own. They say nothing of what is out of bounds.
  const fromTable = ofTable && bounds.length === 0 ? new Set(ofTable.buckets) : all;
  const fromSource = ofSource ? new Set(ofSource.buckets) : all;

  async function* keys(): AsyncGenerator<KeySides[]> {
    const relations = [fold, only(table, fromTable), only(source, fromSource), only(corrections, new Set(corrected))];
    let page: KeySides[] = [];
    for await (const { bucket, sides: found } of sideBySide(relations, all, entry.definition.key.length)) {
      for (const key of new Set(found.flatMap((side) => [...side.keys()]))) {
        const [inFold, inTable, inSource, correction] = found.map((side) => side.get(key) ?? NOTHING);
        page.push({
          bucket,
          key,
          fold: inFold,
          table: fromTable.has(bucket) ? inTable : inFold,
          source: fromSource.has(bucket) ? inSource : within(inFold, bounds),
          correction,
        });
      }
      if (page.length < PAGE_KEYS) continue;
      yield page;
      page = [];
    }
    if (page.length > 0) yield page;
  }

  const shelfOf = (bucket: number): number => Math.floor(bucket / SHELF_BUCKETS);
  const odd = new Set(anomalies.map(shelfOf));
  return {
    tableRows: direct?.counts[1] ?? ofTable?.counts[0] ?? 0,
    sourceRows: (direct ?? ofSource)?.counts[0] ?? null,
    isTableUnequal: table.dialect === 'portable' && (ofTable?.buckets.some((bucket) => !odd.has(shelfOf(bucket))) ?? false),
    keys: keys(),
  };
}
