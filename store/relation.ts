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

/** The rows whose cell at this place is no earlier than this one. Times sort as their cells do, and NULL after them all. */
export interface Since {
  readonly place: number;
  readonly cell: string;
}

/** Rows with counts, as a query in either engine. Equal relations have equal digests, whichever engines hold them. */
export interface Relation {
  digests(since?: Since): Promise<ReadonlyMap<number, Digest>>;
  /** The distinct rows of these buckets, in the order of the buckets, some at a time. */
  rows(buckets: readonly number[]): AsyncIterable<readonly CountedRow[]>;
}
