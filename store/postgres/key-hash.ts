/** KEY_HASH in Postgres. */
import { createHash } from 'node:crypto';
import { bitmapOf, BUCKET_BITS, KEY_HASH, MOST_LISTED } from '../relation.js';
import { literal } from './quote.js';

const { bits, prime, factor, ignored, longestNumber } = KEY_HASH;
/** NULL's cell is all ignored. */
const OF_NULL = createHash('md5').digest().readUInt32BE() >>> (32 - bits);

const ofNumber = (value: string): string => `(abs((${value} % ${prime})::bigint * ${factor}) % ${prime})::integer`;

/** The first bits of a text's MD5, whatever the database's encoding. */
export function md5Bits(text: string, count: number): string {
  return `('x' || md5(convert_to(${text}, 'UTF8')))::bit(${count})`;
}

/** `key` is read several times, so it should be a column. */
export function keyHashOf(key: string): string {
  const text = `rtrim(${key} COLLATE "C", ${literal(ignored)})`;
  return `CASE WHEN octet_length(${text}) <= ${longestNumber} AND ${text} ~ '^-?[0-9]+$' THEN ${ofNumber(`${text}::numeric`)}
    ELSE ${md5Bits(text, bits)}::integer END`;
}

/** The same, of a key that is one value of an integer type. */
export function integerKeyHash(value: string): string {
  return `coalesce(${ofNumber(`${value}::bigint`)}, ${OF_NULL})`;
}

export function placeOf(keyHash: string, placeBits = BUCKET_BITS): string {
  return `(${keyHash} >> ${bits - placeBits})`;
}

export function isAmong(bucket: string, buckets: readonly number[]): string {
  if (buckets.length <= MOST_LISTED) return `${bucket} = ANY ('{${buckets.join()}}')`;
  return `get_bit(decode('${bitmapOf(buckets)}', 'hex'), ${bucket}) = 1`;
}

export function inBuckets(keyHash: string, buckets: readonly number[]): string {
  return isAmong(placeOf(keyHash), buckets);
}
