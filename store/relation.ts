import type { Bound } from '../changelog/bounds.js';
import type { Digests } from './digests.js';

/**
 * A key's hash has 31 bits, and is the same in every engine. It is taken of the key's cells less any tabs, backslashes and Ns at
 * their end, so that an added column moves no row that is its own key. A whole number n of up to 20 characters gives
 * |n % PRIME * FACTOR| % PRIME, since MD5 would take Postgres longer than all the rest of a digest. Any other key gives its MD5's first bits.
 */
export const KEY_HASH = { bits: 31, prime: 2_147_483_647, factor: 1_327_217_885, ignored: '\t\\N', longestNumber: 20 } as const;

/** The first bits of its key's hash name a row's bucket, and fewer of them its shelf. */
export const BUCKET_BITS = 18;
export const SHELF_BITS = 12;

/** More buckets than this are named in a query by `bitmapOf`, whose size a ClickHouse with default limits still takes. */
export const MOST_LISTED = 4096;

/** The hash of a row. `portable` is the first 64 bits of its MD5. `typed` is postgres/typed-hash.ts, which only Postgres has. */
export type Dialect = 'portable' | 'typed';

export interface Filter {
  readonly bounds?: readonly Bound[];
  readonly buckets?: readonly number[];
}

export interface DigestRequest extends Filter {
  readonly dialect: Dialect;
  /** SHELF_BITS for a digest of each shelf, or BUCKET_BITS. */
  readonly bits: number;
}

export interface CountedRow {
  readonly bucket: number;
  /** Canonical, with a cell for every column. */
  readonly row: string;
  readonly count: number;
}

/** Rows with counts, as a query in either engine. Equal relations have equal digests, whichever engines hold them. */
export interface Relation {
  /** The one that costs it least. It can always be asked for `portable` too. */
  readonly dialect: Dialect;
  digests(request: DigestRequest): Promise<Digests>;
  /** The distinct rows of these buckets, in the order of the buckets, some at a time. */
  rows(buckets: readonly number[]): AsyncIterable<readonly CountedRow[]>;
}

/** A bit for each bucket, in hex. A byte's lowest bit is its first. */
export function bitmapOf(buckets: readonly number[]): string {
  const bytes = Buffer.alloc(2 ** BUCKET_BITS / 8);
  for (const bucket of buckets) bytes[bucket >> 3] |= 1 << (bucket & 7);
  return bytes.toString('hex');
}
