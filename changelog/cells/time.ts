import { badValue, type BadRecord } from '../bad-record.js';
import { copyBytes, type Bytes } from '../bytes.js';
import { typeName, type ColumnType } from '../column-type.js';
import type { Limits } from '../pipeline.js';

const DASH = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const COLON = 0x3a;
export const DATE_LENGTH = 10;
const MINUTE_LENGTH = 16;
export const SECOND_LENGTH = 19;
export const DAYS_IN_MONTH = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

/** The values of a DATE, TIME or TIMESTAMP column in one engine. */
export interface TimeRange {
  readonly name: string;
  readonly owner: string;
  readonly firstYear: number;
  readonly lastYear: number;
  readonly precision: number;
  readonly keptDigits: number;
  readonly instant: boolean;
}

export function timeRange(type: ColumnType, limits: Limits): TimeRange {
  const precision = 'precision' in type ? type.precision : 0;
  return {
    name: typeName(type),
    owner: limits.owner,
    firstYear: limits.firstYear,
    lastYear: precision === 9 ? limits.lastNanosecondYear : limits.lastYear,
    precision,
    keptDigits: Math.min(precision, limits.secondDigits),
    instant: type.kind === 'timestamp' && type.instant,
  };
}

/** Two digits as a number. Anything else gives one that is too large for any part of a time. */
function pair(bytes: Buffer, at: number): number {
  const tens = bytes[at] - ZERO;
  const ones = bytes[at + 1] - ZERO;
  return tens >>> 0 < 10 && ones >>> 0 < 10 ? tens * 10 + ones : 10000;
}

function yearAt(bytes: Buffer, at: number): number {
  return pair(bytes, at) * 100 + pair(bytes, at + 2);
}

function isDate(bytes: Buffer, at: number): boolean {
  const year = yearAt(bytes, at);
  const month = pair(bytes, at + 5);
  const day = pair(bytes, at + 8);
  if (year > 9999 || month > 12 || day === 0 || bytes[at + 4] !== DASH || bytes[at + 7] !== DASH) return false;
  return day <= DAYS_IN_MONTH[month] || (month === 2 && day === 29 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0));
}

function checkYear({ firstYear, lastYear, owner }: TimeRange, year: number, bytes: Buffer, start: number, end: number): void {
  if (year >= firstYear && year <= lastYear) return;
  throw badValue(bytes, start, end, `is outside the years ${firstYear} to ${lastYear}, which ${owner} can hold`);
}

export function writeDate(range: TimeRange, from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const bytes = from.u8;
  if (end - start !== DATE_LENGTH || !isDate(bytes, start)) throw badValue(bytes, start, end, 'is not a date like 2026-03-01');
  checkYear(range, yearAt(bytes, start), bytes, start, end);
  return copyBytes(from, start, end, to, at);
}

function notATime({ instant }: TimeRange, bytes: Buffer, start: number, end: number): BadRecord {
  return badValue(bytes, start, end, `is not a time like 2026-03-01 10:00:00${instant ? 'Z' : ''}`);
}

/** The seconds by which the zone that is written from `zone` on is ahead of UTC. */
function zoneSeconds(range: TimeRange, bytes: Buffer, start: number, zone: number, end: number): number {
  if (zone === end) {
    if (!range.instant) return 0;
    throw badValue(bytes, start, end, `has no zone, so it is no instant for ${range.name}. Declare the column TIMESTAMP`);
  }
  let seconds = 0;
  if (zone + 1 !== end || bytes[zone] !== 0x5a) {
    const parts = /^([+-])([01]\d)(?::?([0-5]\d)(?::([0-5]\d))?)?$/.exec(bytes.toString('latin1', zone, end));
    if (!parts) throw notATime(range, bytes, start, end);
    const [, sign, hours, minutes = 0, rest = 0] = parts;
    seconds = (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(rest));
  }
  if (range.instant) return seconds;
  throw badValue(bytes, start, end, `has a zone, which ${range.name} would lose. Declare the column TIMESTAMP_LTZ`);
}

/** Where the first `digits` digits of a fraction end once their last zeros are gone. With none left, the point goes too. */
function fractionEnd(bytes: Buffer, point: number, end: number, digits: number): number {
  let last = Math.min(end, point + 1 + digits);
  while (last > point + 1 && bytes[last - 1] === ZERO) last--;
  return last > point + 1 ? last : point;
}

export function writeTimeOfDay(range: TimeRange, from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const parts = /^((?:[01]\d|2[0-3]):[0-5]\d)(?:(:[0-5]\d)(\.\d+)?)?$/.exec(from.u8.toString('latin1', start, end));
  if (!parts) throw badValue(from.u8, start, end, 'is not a time of day like 12:13:14');
  const [, minute, second = ':00', fraction = ''] = parts;
  if (/[1-9]/.test(fraction.slice(range.precision + 1))) {
    throw badValue(from.u8, start, end, `has more digits of a second than ${range.name} keeps`);
  }
  return at + to.u8.write(minute + second + fraction.slice(0, range.keptDigits + 1).replace(/\.?0*$/, ''), at, 'latin1');
}

export function writeTimestamp(range: TimeRange, from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const bytes = from.u8;
  const isValid =
    end - start >= MINUTE_LENGTH &&
    isDate(bytes, start) &&
    (bytes[start + 10] === 0x20 || bytes[start + 10] === 0x54) &&
    pair(bytes, start + 11) < 24 &&
    bytes[start + 13] === COLON &&
    pair(bytes, start + 14) < 60;
  if (!isValid) throw notATime(range, bytes, start, end);

  // Java leaves out the seconds when they are zero.
  const hasSeconds = end - start >= SECOND_LENGTH && bytes[start + 16] === COLON && pair(bytes, start + 17) < 60;
  const point = start + (hasSeconds ? SECOND_LENGTH : MINUTE_LENGTH);
  let zone = point;
  if (hasSeconds && point < end && bytes[point] === DOT) {
    zone++;
    while (zone < end && (bytes[zone] - ZERO) >>> 0 < 10) zone++;
    if (zone === point + 1) throw notATime(range, bytes, start, end);
  }
  const ahead = zoneSeconds(range, bytes, start, zone, end);
  if (fractionEnd(bytes, point, zone, zone - point) - point - 1 > range.precision) {
    throw badValue(bytes, start, end, `has more digits of a second than ${range.name} keeps`);
  }

  let last = copyBytes(from, start, fractionEnd(bytes, point, zone, range.keptDigits), to, at);
  if (!hasSeconds) last += to.u8.write(':00', last, 'latin1');
  let year = yearAt(bytes, start);
  if (ahead !== 0) {
    const utc = new Date(Date.parse(`${to.u8.toString('latin1', at, at + SECOND_LENGTH).replace(' ', 'T')}Z`) - ahead * 1000);
    year = utc.getUTCFullYear();
    to.u8.write(utc.toISOString(), at, SECOND_LENGTH, 'latin1');
  }
  checkYear(range, year, bytes, start, end);
  to.u8[at + DATE_LENGTH] = 0x20;
  return last;
}
