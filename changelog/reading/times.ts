/** Times that come as counts or in parts, and times that may be altered to fit. */
import { BadRecord } from '../bad-record.js';
import type { TimeRange } from '../cells/time.js';
import { partsOf } from './numbers.js';
import { spellDate, spellTimeOfDay, spellTimestamp } from './spell.js';

/** Stands for any time beyond the years that four digits spell. */
const infinity = (isNegative: boolean): string => (isNegative ? '-infinity' : 'infinity');
export const isInfinite = (text: string): boolean => text === 'infinity' || text === '-infinity';

/** Debezium's counts for Postgres's infinities. As nanoseconds they would pass for the years 2262 and 1677. */
const INFINITE_COUNTS = new Set(['9223372036825200000', '-9223372036832400000', '9223372036854775807', '-9223372036854775808']);
/** Its day for the later infinity has overflowed, and is the earliest of all. */
export const INFINITE_DAY = { count: -2_147_472_692n, text: '-5877611-06-21Z' };
const MAX_COUNT_DIGITS = 40;

/** A count times ten to the `fraction`, which makes it whole. */
function wholeCount(text: string): [count: bigint, fraction: number] {
  if (/^-?\d{1,19}$/.test(text)) return [BigInt(text), 0];
  const { sign, digits, exponent } = partsOf(text);
  if (!digits) return [0n, 0];
  if (digits.length + exponent > MAX_COUNT_DIGITS) return [BigInt(`${sign}1`) * 10n ** BigInt(MAX_COUNT_DIGITS), 0];
  if (-exponent > MAX_COUNT_DIGITS) throw new BadRecord(`has more than ${MAX_COUNT_DIGITS} digits after the point`);
  return [BigInt(sign + digits) * 10n ** BigInt(Math.max(exponent, 0)), Math.max(-exponent, 0)];
}

/** `epoch` is the count of 1970-01-01. */
export function dateOfCount(text: string, epoch: bigint): string {
  const [days, fraction] = wholeCount(text);
  if (fraction > 0) throw new BadRecord('is not a whole number of days');
  return spellDate(days - epoch) ?? infinity(days < 0n && days !== INFINITE_DAY.count);
}

/** The count's unit is a second divided by ten to the `digits`. */
export function timestampOfCount(text: string, digits: number): string {
  const [ticks, fraction] = wholeCount(text);
  return (INFINITE_COUNTS.has(text) ? undefined : spellTimestamp(ticks, digits + fraction)) ?? infinity(ticks < 0n);
}

export function timeOfCount(text: string, digits: number): string {
  const [ticks, fraction] = wholeCount(text);
  const time = spellTimeOfDay(ticks, digits + fraction);
  if (time === undefined) throw new BadRecord('is not within one day. If it is a duration, declare the column BIGINT');
  return time;
}

const PARTS = ['year', 'month', 'day', 'hour', 'minute', 'second', 'nanos', 'offsetSeconds'];
const ASIDES = ['zoneId', 'precision', 'specialValue'];

/** From one of Debezium's Structured types. */
export function timeOfParts(json: string): string {
  const fields = Object.entries(JSON.parse(json) as Record<string, unknown>).filter(([, value]) => value !== null);
  // A part that is not known here would be lost.
  if (!fields.every(([name, value]) => ASIDES.includes(name) || (PARTS.includes(name) && Number.isSafeInteger(value)))) {
    throw new BadRecord(`is not a time in the parts ${PARTS.join(', ')}. Declare the column ROW`);
  }
  const parts = new Map(fields);
  const special = parts.get('specialValue');
  if (special === 'POSITIVE_INFINITY' || special === 'NEGATIVE_INFINITY') return infinity(special === 'NEGATIVE_INFINITY');
  if (Number(parts.get('year')) < 0 || Number(parts.get('year')) > 9999) return infinity(Number(parts.get('year')) < 0);
  const part = (name: string, width = 2): string => String(parts.get(name)).padStart(width, '0');
  const date = parts.has('year') ? `${part('year', 4)}-${part('month')}-${part('day')}` : '';
  if (!parts.has('hour')) return date;
  const nanos = parts.has('nanos') ? part('nanos', 9) : '0';
  if (nanos.length > 9) throw new BadRecord('has more nanoseconds than a second');
  const offset = parts.get('offsetSeconds') as number | undefined;
  const zone = offset === undefined ? '' : `${offset < 0 ? '-' : '+'}${spellTimeOfDay(BigInt(Math.abs(offset)), 0)}`;
  return `${date} ${part('hour')}:${part('minute')}:${part('second')}.${nanos}${zone}`.trimStart();
}

/** A date or a timestamp in the standard spelling. `wallMs` is its whole seconds, as if they were in UTC. */
interface Stamp {
  readonly wallMs: number;
  readonly fraction: string;
  readonly zone: string;
}

const STAMP =
  /^(\d{4}-\d\d-\d\d)(?:[ T]((?:[01]\d|2[0-3]):\d\d)(?::(\d\d)(?:\.(\d+))?)?(Z|[+-][01]\d(?::?[0-5]\d(?::[0-5]\d)?)?)?)?$/;

const spellSeconds = (ms: number): string => new Date(ms).toISOString().slice(0, -5);

/** Undefined for what is no time, which is left for the column's cell to refuse. */
export function stampOf(text: string): Stamp | undefined {
  const [, date, minute = '00:00', second = '00', fraction = '', zone = ''] = STAMP.exec(text) ?? [];
  const seconds = `${date}T${minute}:${second}`;
  const wallMs = date ? Date.parse(`${seconds}Z`) : NaN;
  // Date takes 30 February for 2 March.
  return new Date(wallMs).getUTCDate() === Number(seconds.slice(8, 10)) ? { wallMs, fraction, zone } : undefined;
}

/** How far a zone, such as +01:00, is ahead of UTC. */
export function offsetMs(zone: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = zone.match(/\d\d/g)?.map(Number) ?? [];
  return (zone.startsWith('-') ? -1000 : 1000) * (hours * 3600 + minutes * 60 + seconds);
}

/** Half goes to the later time. */
export function roundTimestamp(text: string, precision: number): string {
  const stamp = stampOf(text);
  if (!stamp || stamp.fraction.length <= precision) return text;
  const { wallMs, fraction, zone } = stamp;
  const ticks = Number(fraction.slice(0, precision)) + (fraction[precision] >= '5' ? 1 : 0);
  if (ticks === 10 ** precision) return spellSeconds(wallMs + 1000) + zone;
  return `${spellSeconds(wallMs)}.${String(ticks).padStart(precision, '0')}${zone}`;
}

/** The day's last moments stay in it. */
export function roundTime(text: string, precision: number): string {
  const rounded = roundTimestamp(`1970-01-01 ${text}`, precision);
  return rounded.startsWith('1970-01-01') ? rounded.slice(11) : text.replace(/\.\d+/, `.${'9'.repeat(precision)}0`);
}

function yearOf(text: string): number {
  if (isInfinite(text)) return text === 'infinity' ? Infinity : -Infinity;
  const stamp = stampOf(text);
  if (stamp) return new Date(stamp.wallMs - offsetMs(stamp.zone)).getUTCFullYear();
  const long = Number(/^([+-]?\d+)-\d\d-\d\d/.exec(text)?.[1]);
  return long < 0 || long > 9999 ? long : NaN;
}

/** To the first or the last moment that the column holds. */
export function clampYears(text: string, { firstYear, lastYear, keptDigits, instant }: TimeRange, isDate: boolean): string {
  const year = yearOf(text);
  if (!(year < firstYear || year > lastYear)) return text;
  const [date, time] =
    year < firstYear
      ? [`${String(firstYear).padStart(4, '0')}-01-01`, '00:00:00']
      : [`${lastYear}-12-31`, `23:59:59.${'9'.repeat(keptDigits)}0`];
  return isDate ? date : `${date} ${time}${instant ? 'Z' : ''}`;
}
