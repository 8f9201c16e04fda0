/**
 * Nearly every value is written as its own canonical cell, but for some last zeros. One pass over such a value both finds its end and
 * checks it. All else, and all that is near a limit, is left to the cell's writer. Bytes are read through the view, which is faster.
 */
import type { ColumnType } from '../column-type.js';
import { mayBePlaceholder } from '../formats/placeholders.js';
import {
  NULL,
  NULL_WORD,
  skipPlain,
  TRUE_WORD,
  VERBATIM,
  VERBATIM_TIME,
  VERBATIM_WIDE,
  wordOf,
  type Tokens,
} from '../json/tokens.js';
import type { Limits } from '../pipeline.js';
import { exactRange } from './exact.js';
import { DATE_LENGTH, DAYS_IN_MONTH, SECOND_LENGTH, timeRange } from './time.js';

const QUOTE = 0x22;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const CAPITAL_Z = 0x5a;
const SMALL_E = 0x65;
const FALS_WORD = wordOf('fals');

const TEXT = 0;
const EXACT = 1;
const TIME = 2;
const DATE = 3;
const BOOLEAN = 4;
const SHORT_TEXT = 5;

export interface Verbatim {
  readonly family: number;
  /** The most digits before and after the point. For short text `whole` is the most characters. */
  readonly whole: number;
  readonly fraction: number;
  readonly firstYear: number;
  readonly lastYear: number;
  readonly instant: boolean;
}

export const ANY_TEXT: Verbatim = { family: TEXT, whole: 0, fraction: 0, firstYear: 0, lastYear: 0, instant: false };

export function verbatimFor(type: ColumnType, limits: Limits): Verbatim | undefined {
  if (type.kind === 'string' && type.length !== undefined) return { ...ANY_TEXT, family: SHORT_TEXT, whole: type.length };
  if (type.kind === 'string' || type.kind === 'boolean') return { ...ANY_TEXT, family: type.kind === 'string' ? TEXT : BOOLEAN };
  if (type.kind === 'timestamp' || type.kind === 'date') {
    const { keptDigits, firstYear, lastYear, instant } = timeRange(type, limits);
    return { ...ANY_TEXT, family: type.kind === 'date' ? DATE : TIME, fraction: keptDigits, firstYear, lastYear, instant };
  }
  if (type.kind !== 'integer' && type.kind !== 'decimal') return undefined;
  const { wholeDigits, scale, bounds } = exactRange(type);
  return { ...ANY_TEXT, family: EXACT, whole: wholeDigits - (bounds ? 1 : 0), fraction: scale };
}

const isTrailing = (view: DataView, at: number): boolean => (view.getUint8(at) & 0xc0) === 0x80;

/** How long the character at `at` is, or 0 unless it is valid UTF-8 beyond ASCII. */
function wideLength(view: DataView, at: number): number {
  const lead = view.getUint8(at);
  if (lead < 0xc2 || lead > 0xf4 || !isTrailing(view, at + 1)) return 0;
  if (lead < 0xe0) return 2;
  // The first two bytes tell an overlong form, a surrogate, and what is beyond U+10FFFF.
  const two = view.getUint16(at);
  if (!isTrailing(view, at + 2)) return 0;
  if (lead < 0xf0) return two >= 0xe0a0 && (two < 0xeda0 || two > 0xedbf) ? 3 : 0;
  return two >= 0xf090 && two <= 0xf48f && isTrailing(view, at + 3) ? 4 : 0;
}

function scanText(view: DataView, at: number, end: number, tokens: Tokens, slot: number): number {
  const start = at + 1;
  let kind = VERBATIM;
  for (at = skipPlain(view, start, end - 1); view.getUint8(at) !== QUOTE; kind = VERBATIM_WIDE) {
    const length = wideLength(view, at);
    if (length === 0) return -1;
    at = skipPlain(view, at + length, end - 1);
  }
  if (mayBePlaceholder(at - start)) return -1;
  tokens.set(slot, kind, start, at);
  return at + 1;
}

function scanExact(rule: Verbatim, view: DataView, at: number, byte: number, tokens: Tokens, slot: number): number {
  const isQuoted = byte === QUOTE;
  if (isQuoted) byte = view.getUint8(++at);
  const start = at;
  if (byte === MINUS) byte = view.getUint8(++at);
  const first = at;
  const isZero = byte === ZERO;
  while ((byte - ZERO) >>> 0 < 10) byte = view.getUint8(++at);
  const point = at;
  if (point === first || point - first > rule.whole) return -1;
  let last = point;
  if (byte === DOT) {
    while (((byte = view.getUint8(++at)) - ZERO) >>> 0 < 10) if (byte !== ZERO) last = at + 1;
    if (at === point + 1 || last - point - 1 > rule.fraction) return -1;
  }
  if (isZero && (point > first + 1 || (first > start && last === point))) return -1;
  if (isQuoted ? byte !== QUOTE : (byte | 0x20) === SMALL_E) return -1;
  tokens.set(slot, VERBATIM, start, last);
  return isQuoted ? at + 1 : at;
}

/** Nonzero unless each byte, once the pattern is taken away, is a digit where the pattern has 0, and nothing elsewhere. */
function misfit(word: number, digitMask: number): number {
  return (word & ~digitMask) | ((word + (0x06060606 & digitMask)) & 0x10101010);
}

function pairAt(word: number, byte: number): number {
  return ((word >>> (byte * 8)) & 15) * 10 + ((word >>> (byte * 8 + 8)) & 15);
}

function isDate(rule: Verbatim, view: DataView, start: number): boolean {
  // "0000", "-00-" and "00", with their lowest byte first.
  const year = view.getInt32(start, true) ^ 0x30303030;
  const month = view.getInt32(start + 4, true) ^ 0x2d30302d;
  const day = view.getUint16(start + 8, true) ^ 0x3030;
  if ((misfit(year, 0x0f0f0f0f) | misfit(month, 0x000f0f00) | misfit(day, 0x0f0f)) !== 0) return false;
  const years = pairAt(year, 0) * 100 + pairAt(year, 2);
  const months = pairAt(month, 1);
  const days = pairAt(day, 0);
  return years >= rule.firstYear && years <= rule.lastYear && months <= 12 && days > 0 && days <= DAYS_IN_MONTH[months];
}

function scanDate(rule: Verbatim, view: DataView, at: number, end: number, tokens: Tokens, slot: number): number {
  const last = at + 1 + DATE_LENGTH;
  if (last >= end || view.getUint8(last) !== QUOTE || !isDate(rule, view, at + 1)) return -1;
  tokens.set(slot, VERBATIM, at + 1, last);
  return last + 1;
}

function scanTime(rule: Verbatim, view: DataView, at: number, end: number, tokens: Tokens, slot: number): number {
  const start = at + 1;
  if (start + SECOND_LENGTH >= end || !isDate(rule, view, start)) return -1;
  const between = view.getUint8(start + DATE_LENGTH);
  // "00:0" and "0:00".
  const hour = view.getInt32(start + 11, true) ^ 0x303a3030;
  const second = view.getInt32(start + 15, true) ^ 0x30303a30;
  if ((between !== 0x20 && between !== 0x54) || (misfit(hour, 0x0f000f0f) | misfit(second, 0x0f0f000f)) !== 0) return -1;
  if (pairAt(hour, 0) > 23 || hour >>> 24 > 5 || pairAt(second, 2) > 59) return -1;

  const point = (at = start + SECOND_LENGTH);
  let last = point;
  let byte = view.getUint8(at);
  if (byte === DOT) {
    while (((byte = view.getUint8(++at)) - ZERO) >>> 0 < 10) if (byte !== ZERO) last = at + 1;
    if (at === point + 1 || last - point - 1 > rule.fraction) return -1;
  }
  if (rule.instant) byte = byte === CAPITAL_Z ? view.getUint8(++at) : 0;
  if (byte !== QUOTE) return -1;
  tokens.set(slot, between === 0x20 ? VERBATIM : VERBATIM_TIME, start, last);
  return at + 1;
}

/** Null, or for a BOOLEAN true or false. */
function scanWord(rule: Verbatim, view: DataView, at: number, end: number, tokens: Tokens, slot: number): number {
  if (at + 4 >= end) return -1;
  const word = view.getInt32(at, true);
  const isFalse = word === FALS_WORD && view.getUint8(at + 4) === SMALL_E;
  if (word !== NULL_WORD && (rule.family !== BOOLEAN || (word !== TRUE_WORD && !isFalse))) return -1;
  const last = isFalse ? at + 5 : at + 4;
  tokens.set(slot, word === NULL_WORD ? NULL : VERBATIM, at, last);
  return last;
}

/**
 * Notes the value at `at` as a verbatim token, or as null, and returns where it ends. Otherwise it returns -1. The message must
 * end in a brace or a bracket, which stops every loop here.
 */
export function scanVerbatim(rule: Verbatim, view: DataView, at: number, end: number, tokens: Tokens, slot: number): number {
  const byte = view.getUint8(at);
  const { family } = rule;
  if (byte > 0x39) return scanWord(rule, view, at, end, tokens, slot);
  if (family === EXACT) return scanExact(rule, view, at, byte, tokens, slot);
  if (byte !== QUOTE) return -1;
  if (family === TEXT) return scanText(view, at, end, tokens, slot);
  if (family === TIME) return scanTime(rule, view, at, end, tokens, slot);
  if (family === DATE) return scanDate(rule, view, at, end, tokens, slot);
  const next = family === SHORT_TEXT ? scanText(view, at, end, tokens, slot) : -1;
  return next - at - 2 <= rule.whole ? next : -1;
}
