import { Bytes } from './bytes.js';
import type { Changes } from './changes.js';

const C1 = 0x239b961b;
const C2 = 0xab0e9789 | 0;
const C3 = 0x38b34ae5;
const C4 = 0xa1e38b93 | 0;

/** A hash is four 32-bit words. */
export const HASH_WORDS = 4;

function rotate(word: number, bits: number): number {
  return (word << bits) | (word >>> (32 - bits));
}

function avalanche(word: number): number {
  word = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  word = Math.imul(word ^ (word >>> 13), 0xc2b2ae35);
  return word ^ (word >>> 16);
}

function tailWord(view: DataView, at: number, end: number): number {
  if (at + 4 <= end) return view.getInt32(at, true);
  let word = 0;
  for (let i = end - 1; i >= at; i--) word = (word << 8) | view.getUint8(i);
  return word;
}

/**
 * MurmurHash3, x86 128-bit, seed 0. Sign tables store it, so it can never change. It is written out here because a call
 * into a library for each row costs more than decoding the row.
 */
export function hashBytes(view: DataView, start: number, end: number, into: Int32Array, at: number): void {
  let a = 0;
  let b = 0;
  let c = 0;
  let d = 0;
  let i = start;
  for (; i + 16 <= end; i += 16) {
    a ^= Math.imul(rotate(Math.imul(view.getInt32(i, true), C1), 15), C2);
    a = (Math.imul(rotate(a, 19) + b, 5) + 0x561ccd1b) | 0;
    b ^= Math.imul(rotate(Math.imul(view.getInt32(i + 4, true), C2), 16), C3);
    b = (Math.imul(rotate(b, 17) + c, 5) + 0x0bcaa747) | 0;
    c ^= Math.imul(rotate(Math.imul(view.getInt32(i + 8, true), C3), 17), C4);
    c = (Math.imul(rotate(c, 15) + d, 5) + (0x96cd1c35 | 0)) | 0;
    d ^= Math.imul(rotate(Math.imul(view.getInt32(i + 12, true), C4), 18), C1);
    d = (Math.imul(rotate(d, 13) + a, 5) + 0x32ac3b17) | 0;
  }
  const length = end - start;
  a ^= Math.imul(rotate(Math.imul(tailWord(view, i, end), C1), 15), C2) ^ length;
  b ^= Math.imul(rotate(Math.imul(tailWord(view, i + 4, end), C2), 16), C3) ^ length;
  c ^= Math.imul(rotate(Math.imul(tailWord(view, i + 8, end), C3), 17), C4) ^ length;
  d ^= Math.imul(rotate(Math.imul(tailWord(view, i + 12, end), C4), 18), C1) ^ length;

  a = (a + b + c + d) | 0;
  b = avalanche((b + a) | 0);
  c = avalanche((c + a) | 0);
  d = avalanche((d + a) | 0);
  a = (avalanche(a) + b + c + d) | 0;
  into[at] = a;
  into[at + 1] = b + a;
  into[at + 2] = c + a;
  into[at + 3] = d + a;
}

/** The hash of each row, or of each row's key. */
export function hashRows(changes: Changes, part: 'row' | 'key'): Int32Array {
  const { count, starts, bytes } = changes;
  const ends = part === 'row' ? starts.subarray(1) : changes.keyEnds;
  const hashes = new Int32Array(count * HASH_WORDS);
  for (let i = 0; i < count; i++) hashBytes(bytes.view, starts[i], ends[i], hashes, i * HASH_WORDS);
  return hashes;
}

// A windowed pipeline hashes every key as a string, so these two allocate nothing but their result.
const digest = Bytes.ofSize(HASH_WORDS * 4);
const shortText = Bytes.ofSize(4096);
const textWords = new Int32Array(HASH_WORDS);

/** The hash of row `i`, as the digits of the `uuid` that the ledger keeps it as. */
export function hexOfHash(hashes: Int32Array, i: number): string {
  for (let w = 0; w < HASH_WORDS; w++) digest.view.setInt32(w * 4, hashes[i * HASH_WORDS + w]);
  return digest.u8.toString('hex');
}

/** The same for a row or a key that is at hand as a string. */
export function hashOfText(text: string): string {
  // A code unit takes at most three bytes.
  const { u8, view } = text.length * 3 <= shortText.u8.length ? shortText : Bytes.ofSize(Buffer.byteLength(text));
  hashBytes(view, 0, u8.write(text), textWords, 0);
  return hexOfHash(textWords, 0);
}
