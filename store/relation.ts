import type { Bound } from '../changelog/bounds.js';

/** A row is in the bucket that the first 12 bits of its key's MD5 name. */
export const BUCKET_BITS = 12;

export interface Digest {
  /** The sum of the rows' counts. */
  readonly count: number;
  /** The sum, modulo 2 ** 64, of each row's count times the first 64 bits of its MD5. */
  readonly sum: bigint;
}

export interface CountedRow {
  readonly bucket: number;
  /** Canonical, with a cell for every column. */
  readonly row: string;
  readonly count: number;
}

/** Rows with counts, as a query in either engine. Equal relations have equal digests, whichever engines hold them. */
export interface Relation {
  digests(bounds: readonly Bound[]): Promise<ReadonlyMap<number, Digest>>;
  /** The distinct rows of these buckets, in the order of the buckets, some at a time. */
  rows(buckets: readonly number[]): AsyncIterable<readonly CountedRow[]>;
}
