import { badValue } from '../bad-record.js';
import { copyBytes, type Bytes } from '../bytes.js';
import { INTEGER_DIGITS, typeName, type ColumnType } from '../column-type.js';

const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;

/** No cell, with its tab, is longer than its value by more than this: 1e37 has 38 digits. */
export const MAX_CELL_GROWTH = 48;
/** A double that is written out in full has up to 767. */
const MAX_SIGNIFICANT_DIGITS = 1000;
/** Over 31,000 years. Postgres holds less than ten times that. */
const MILLIS_DIGITS = 15;

/** The values of an integer, DECIMAL or INTERVAL column. */
export interface ExactRange {
  readonly name: string;
  readonly wholeDigits: number;
  readonly scale: number;
  /** For an integer type, the digits of its highest value and of its lowest. */
  readonly bounds: readonly [Buffer, Buffer] | undefined;
}

export function exactRange(type: ColumnType & { kind: 'integer' | 'decimal' | 'interval' }): ExactRange {
  const name = typeName(type);
  if (type.kind === 'decimal') return { name, wholeDigits: type.precision - type.scale, scale: type.scale, bounds: undefined };
  if (type.kind === 'interval' && type.unit === 'millis')
    return { name, wholeDigits: MILLIS_DIGITS, scale: 0, bounds: undefined };
  const bits = type.kind === 'integer' ? type.bits : 32;
  const half = 1n << BigInt(bits - 1);
  const bounds = [Buffer.from(String(half - 1n)), Buffer.from(String(half))] as const;
  return { name, wholeDigits: INTEGER_DIGITS[bits], scale: 0, bounds };
}

/** A number in any spelling, as `digits` times ten to the `exponent`. `digits` has no zero at either end, so zero has none. */
export interface Spelled {
  readonly sign: '' | '-';
  readonly digits: string;
  readonly exponent: number;
}

export function parseNumber(bytes: Buffer, start: number, end: number): Spelled {
  const parts = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/.exec(bytes.toString('latin1', start, end));
  if (!parts) throw badValue(bytes, start, end, 'is not a number');
  const [, sign, whole, fraction = '', exponent = '0'] = parts;
  const padded = (whole + fraction).replace(/^0+/, '');
  let length = padded.length;
  while (padded[length - 1] === '0') length--;
  if (length > MAX_SIGNIFICANT_DIGITS)
    throw badValue(bytes, start, end, `has more than ${MAX_SIGNIFICANT_DIGITS} significant digits`);
  return {
    sign: sign === '-' ? '-' : '',
    digits: padded.slice(0, length),
    exponent: Number(exponent) - fraction.length + padded.length - length,
  };
}

function isWithin(bound: Buffer, digits: Buffer, start: number): boolean {
  for (let i = 0; i < bound.length; i++) if (digits[start + i] !== bound[i]) return digits[start + i] < bound[i];
  return true;
}

function plainSpelling({ name, wholeDigits, scale, bounds }: ExactRange, bytes: Buffer, start: number, end: number): string {
  const { sign, digits, exponent } = parseNumber(bytes, start, end);
  if (!digits) return '0';
  const point = digits.length + exponent;
  if (-exponent > scale) throw badValue(bytes, start, end, `has more digits after the point than ${name} keeps`);
  if (point > wholeDigits) throw badValue(bytes, start, end, `is out of range for ${name}`);
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0';
  if (bounds && point === wholeDigits && !isWithin(bounds[sign ? 1 : 0], Buffer.from(whole), 0)) {
    throw badValue(bytes, start, end, `is out of range for ${name}`);
  }
  return exponent >= 0 ? sign + whole : `${sign}${whole}.${digits.slice(exponent).padStart(-exponent, '0')}`;
}

/** Where the canonical spelling ends if it is the start of these very bytes, as it nearly always is. Otherwise -1. */
function canonicalEnd({ wholeDigits, scale, bounds }: ExactRange, bytes: Buffer, start: number, end: number): number {
  const first = bytes[start] === MINUS ? start + 1 : start;
  let point = first;
  while (point < end && (bytes[point] - ZERO) >>> 0 < 10) point++;
  const whole = point - first;
  if (whole === 0 || whole > wholeDigits || (whole > 1 && bytes[first] === ZERO)) return -1;
  if (bounds && whole === wholeDigits && !isWithin(bounds[first - start], bytes, first)) return -1;

  let last = point;
  if (point < end) {
    if (bytes[point] !== DOT) return -1;
    for (let i = point + 1; i < end; i++) {
      const digit = bytes[i] - ZERO;
      if (digit >>> 0 > 9) return -1;
      if (digit !== 0) last = i + 1;
    }
    if (last - point - 1 > scale) return -1;
  }
  const isMinusZero = first > start && last === point && bytes[first] === ZERO;
  return isMinusZero ? -1 : last;
}

/** Writes an integer or a DECIMAL, digit for digit. */
export function writeExact(range: ExactRange, from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const last = canonicalEnd(range, from.u8, start, end);
  if (last >= 0) return copyBytes(from, start, last, to, at);
  return at + to.u8.write(plainSpelling(range, from.u8, start, end), at, 'latin1');
}
