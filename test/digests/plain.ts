/** The plain twin of the digests that the engines work out. */
import { createHash } from 'node:crypto';
import { keyOf, type Counts } from '../../changelog/row.js';
import { differingPlaces, noDigests, type Digests } from '../../store/digests.js';

const md5 = (text: string) => createHash('md5').update(text).digest();

export function keyHash(key: string): number {
  const text = key.replace(/[\t\\N]+$/, '');
  if (text.length > 20 || !/^-?\d+$/.test(text)) return md5(text).readUInt32BE() >>> 1;
  return Number((BigInt(text.replace('-', '')) * 1_327_217_885n) % 2_147_483_647n);
}

export const placeOf = (key: string, bits: number) => keyHash(key) >>> (31 - bits);

export function portableDigests(counts: Counts, keyWidth: number, bits: number): Digests {
  const digests = noDigests(bits);
  for (const [row, count] of counts) {
    const place = placeOf(keyOf(row, keyWidth), bits);
    digests[2 * place] += BigInt(count);
    digests[2 * place + 1] += BigInt(count) * md5(row).readBigInt64BE();
  }
  return digests;
}

/** In a form that reads well when a test fails. */
export const linesOf = (digests: Digests) =>
  differingPlaces(digests).map((at) => [at, digests[2 * at], digests[2 * at + 1]].join());
