/** Numbers that come as bytes, and numbers that may be altered to fit. */
import { BadRecord } from '../bad-record.js';
import { parseNumber, type Spelled } from '../cells/exact.js';
import type { ScalarType } from '../column-type.js';
import { MAX_SCALE } from './reading.js';

/** Spelling a number takes more than linear time in its length. */
const MAX_NUMBER_BYTES = 1024;
/** More than any column holds. */
const MAX_DIGITS = 80;
const LARGEST_FLOATS = { 32: (2 - 2 ** -23) * 2 ** 127, 64: Number.MAX_VALUE };

export function partsOf(text: string): Spelled {
  const bytes = Buffer.from(text);
  return parseNumber(bytes, 0, bytes.length);
}

export const isNumber = (text: string): boolean => /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/.test(text);

/** With no exponent, since it may be stored as text. */
function spellScaled(unscaled: bigint, scale: number): string {
  if (scale <= 0) return String(unscaled * 10n ** BigInt(-scale));
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The number divided by ten to the `places`. */
export function spellShifted(text: string, places: number): string {
  const { sign, digits, exponent } = partsOf(text);
  return `${sign}${digits || '0'}e${exponent - places}`;
}

/** `bytes` are big-endian. */
export function unsigned(bytes: Buffer): bigint {
  if (bytes.length > MAX_NUMBER_BYTES) throw new BadRecord(`is a number of more than ${MAX_NUMBER_BYTES} bytes`);
  return BigInt(`0x0${bytes.toString('hex')}`);
}

export function spellTwosComplement(bytes: Buffer, scale: unknown): string {
  if (bytes.length === 0) throw new BadRecord('has no bytes, so it is no decimal');
  if (typeof scale !== 'number' || !Number.isInteger(scale) || Math.abs(scale) > MAX_SCALE) {
    throw new BadRecord("is a decimal with no valid scale. Set as: base64-decimal and its scale under the column's read");
  }
  return spellScaled(BigInt.asIntN(bytes.length * 8, unsigned(bytes)), scale);
}

/** Half goes away from zero, as in Flink's and Postgres's casts. */
export function roundNumber(text: string, scale: number): string {
  if (!isNumber(text)) return text;
  const { sign, digits, exponent } = partsOf(text);
  const kept = digits.length + exponent + scale;
  if (kept >= digits.length || kept > MAX_DIGITS) return text;
  if (kept < 0) return '0';
  const unscaled = BigInt(digits.slice(0, kept)) + (digits[kept] >= '5' ? 1n : 0n);
  return spellScaled(sign ? -unscaled : unscaled, scale);
}

type NumberType = ScalarType & { kind: 'integer' | 'decimal' | 'float' };

export function clampNumber(text: string, type: NumberType): string {
  const isNegative = text.startsWith('-');
  if (type.kind === 'float') {
    const largest = LARGEST_FLOATS[type.bits];
    return isNumber(text) && Math.abs(Number(text)) > largest ? String(isNegative ? -largest : largest) : text;
  }
  const scale = type.kind === 'decimal' ? type.scale : 0;
  const most =
    type.kind === 'decimal' ? 10n ** BigInt(type.precision) - 1n : (1n << BigInt(type.bits - 1)) - (isNegative ? 0n : 1n);
  const bound = (): string => spellScaled(isNegative ? -most : most, scale);
  if (!isNumber(text)) return /^-?Infinity$/.test(text) ? bound() : text;
  const { digits, exponent } = partsOf(text);
  const [length, limit] = [digits.length + exponent + scale, String(most)];
  const isBeyond = length > limit.length || (length === limit.length && digits.padEnd(length, '0') > limit);
  return digits && isBeyond ? bound() : text;
}
