/**
 * Canonical cells as the numbers that the engines' binary formats hold.
 *
 * A wide integer is worked out twice, with no BigInt: its low 32 bits exactly, in arithmetic that wraps, and all of it roughly, as a
 * double. The double is off by far less than 2 ** 31, so the two give the high bits exactly.
 */
import { copyBytes, type Bytes } from '../bytes.js';
import { SECOND_LENGTH } from './time.js';

const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const BACKSLASH = 0x5c;
const SMALL_T = 0x74;
const WORD = 2 ** 32;
/** Beyond this the double's error could reach the high bits. */
const MOST_ROUGH = 1e22;
const POWERS_OF_TEN = Int32Array.from({ length: 10 }, (_, n) => 10 ** n);
/** From 0000-03-01, where the count of days starts so that a leap day ends its year, to 1970-01-01. */
const EPOCH_DAY = 719_468;
const UNESCAPED = Uint8Array.from({ length: 128 }, (_, letter) => ({ 0x74: 9, 0x6e: 10, 0x72: 13, 0x30: 0 })[letter] ?? letter);

/** A BOOLEAN as 1 or 0. */
export const bitOf = (from: Buffer, start: number): number => (from[start] === SMALL_T ? 1 : 0);

const highBits = (rough: number, low: number): number => Math.round((rough - (low >>> 0)) / WORD);

function writeWords(to: DataView, at: number, high: number, low: number, isLittleEndian: boolean): void {
  to.setInt32(at, isLittleEndian ? low : high, isLittleEndian);
  to.setInt32(at + 4, isLittleEndian ? high : low, isLittleEndian);
}

function writeHuge(from: Buffer, start: number, end: number, scale: number, to: DataView, at: number): void {
  const [whole, fraction = ''] = from.toString('latin1', start, end).split('.');
  const value = BigInt(whole + fraction.padEnd(scale, '0'));
  to.setBigInt64(at, value, true);
  to.setBigInt64(at + 8, value >> 64n, true);
}

/** An integer or a DECIMAL, times ten to the `scale`, in `size` bytes. Sixteen are always little-endian. */
export function writeScaled(
  from: Buffer,
  start: number,
  end: number,
  scale: number,
  to: DataView,
  at: number,
  size: number,
  isLittleEndian: boolean,
): void {
  const isNegative = from[start] === MINUS;
  let low = 0;
  let rough = 0;
  let zeros = scale;
  for (let i = isNegative ? start + 1 : start; i < end; i++) {
    const byte = from[i];
    if (byte === DOT) zeros -= end - i - 1;
    else {
      low = (Math.imul(low, 10) + byte - ZERO) | 0;
      rough = rough * 10 + (byte - ZERO);
    }
  }
  for (; zeros > 0; zeros--) {
    low = Math.imul(low, 10);
    rough *= 10;
  }
  if (rough > MOST_ROUGH) return writeHuge(from, start, end, scale, to, at);
  if (isNegative) low = -low | 0;
  if (size === 4) return to.setInt32(at, low, isLittleEndian);
  if (size < 4) return size === 2 ? to.setInt16(at, low, isLittleEndian) : to.setInt8(at, low);
  const high = highBits(isNegative ? -rough : rough, low);
  writeWords(to, at, high, low, isLittleEndian);
  if (size === 16) writeWords(to, at + 8, high < 0 ? -1 : 0, Math.floor(high / WORD), true);
}

const pair = (from: Buffer, at: number): number => (from[at] & 15) * 10 + (from[at + 1] & 15);

/** The days from 1970 to a date, or to the date that a time begins with. */
export function epochDays(from: Buffer, start: number): number {
  const month = pair(from, start + 5);
  const year = pair(from, start) * 100 + pair(from, start + 2) - (month < 3 ? 1 : 0);
  const beforeMonth = ((153 * (month < 3 ? month + 9 : month - 3) + 2) / 5) | 0;
  const leapDays = (year >> 2) - ((year / 100) | 0) + ((year / 400) | 0);
  return year * 365 + leapDays + beforeMonth + pair(from, start + 8) - 1 - EPOCH_DAY;
}

/** A TIME as ticks of `digits` digits of a second since midnight. A double holds them exactly. */
export function ticksOfDay(from: Buffer, start: number, end: number, digits: number): number {
  let ticks = pair(from, start) * 3600 + pair(from, start + 3) * 60 + pair(from, start + 6);
  for (let i = start + '00:00:00.'.length, last = i + digits; i < last; i++) ticks = ticks * 10 + (i < end ? from[i] & 15 : 0);
  return ticks;
}

/** A time in 64 bits, as ticks of `digits` digits of a second since the day `firstDay`. */
export function writeTicks(
  from: Buffer,
  start: number,
  end: number,
  digits: number,
  firstDay: number,
  to: DataView,
  at: number,
  isLittleEndian: boolean,
): void {
  const ofDay = pair(from, start + 11) * 3600 + pair(from, start + 14) * 60 + pair(from, start + 17);
  const seconds = (epochDays(from, start) - firstDay) * 86_400 + ofDay;
  let fraction = 0;
  for (let i = start + SECOND_LENGTH + 1, last = i + digits; i < last; i++)
    fraction = fraction * 10 + (i < end ? from[i] & 15 : 0);
  const low = (Math.imul(seconds, POWERS_OF_TEN[digits]) + fraction) | 0;
  writeWords(to, at, highBits(seconds * POWERS_OF_TEN[digits] + fraction, low), low, isLittleEndian);
}

function hasEscape(view: DataView, at: number, end: number): boolean {
  let found = 0;
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true) ^ 0x5c5c5c5c;
    found |= (word - 0x01010101) & ~word;
  }
  for (; at < end; at++) if (view.getUint8(at) === BACKSLASH) return true;
  return (found & 0x80808080) !== 0;
}

/** The length in bytes of a STRING's text. */
export function textLength({ u8, view }: Bytes, start: number, end: number): number {
  if (!hasEscape(view, start, end)) return end - start;
  let length = 0;
  for (let i = start; i < end; i += u8[i] === BACKSLASH ? 2 : 1) length++;
  return length;
}

/** Copies a STRING's text, of which `textLength` gave the `length`. Returns where it ends. */
export function copyText(from: Bytes, start: number, end: number, length: number, to: Bytes, at: number): number {
  if (length === end - start) return copyBytes(from, start, end, to, at);
  const { u8 } = from;
  for (let i = start; i < end; i++) to.u8[at++] = u8[i] === BACKSLASH ? UNESCAPED[u8[++i]] : u8[i];
  return at;
}
