/** Numbers and dates as people write them. Each function gives the standard spelling, or undefined if the text is not so written. */

export type DecimalMark = ',' | '.';
export type DateOrder = 'day-first' | 'month-first' | 'year-first';

// A group's mark is the same throughout, and no grouped number starts with 0.
const NUMBERS = {
  ',': /^([+-]?)(\d*|[1-9]\d{0,2}([. '’\u00a0\u202f])\d{3}(?:\3\d{3}){0,20})(?:,(\d+))?([eE][+-]?\d+)?$/,
  '.': /^([+-]?)(\d*|[1-9]\d{0,2}([, '’\u00a0\u202f])\d{3}(?:\3\d{3}){0,20})(?:\.(\d+))?([eE][+-]?\d+)?$/,
};

/** With a comma for its mark, 1.234,56 is 1234.56. */
export function respellNumber(text: string, mark: DecimalMark): string | undefined {
  const [, sign, whole, , fraction, exponent = ''] = NUMBERS[mark].exec(text) ?? [];
  if (!whole && !fraction) return undefined;
  return `${sign === '-' ? '-' : ''}${whole.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const [DAY, MONTH, YEAR] = [String.raw`(?<day>\d\d?)`, String.raw`(?<month>\d\d?|[a-z]{3,9})`, String.raw`(?<year>\d{4})`];
const MARK = '(?<mark>[./ -])';
const opening = (date: string, gap = ',? |T'): RegExp => new RegExp(`^${date}(?:(?:${gap})(?<clock>.+))?$`, 'i');
const DATES: Record<DateOrder, readonly RegExp[]> = {
  'day-first': [opening(`${DAY}${MARK}${MONTH}\\k<mark>${YEAR}`)],
  'month-first': [opening(`${MONTH}${MARK}${DAY},?\\k<mark>${YEAR}`)],
  // GoldenGate puts a colon before the time.
  'year-first': [opening(`${YEAR}${MARK}${MONTH}\\k<mark>${DAY}`, ',? |T|:'), opening(`${YEAR}(?<month>\\d\\d)(?<day>\\d\\d)`)],
};
const CLOCK = /^(\d\d?):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)?(?:[ \u202f]?([ap])m)?(?: ?(Z|UTC|[+-]\d\d(?::?\d\d)?))?$/i;

const two = (part: number | string): string => String(part).padStart(2, '0');

/** 10:00 PM is 22:00:00. A zone is kept. */
export function respellClock(text: string): string | undefined {
  const [, written, minute, second = '00', fraction, half, zone = ''] = CLOCK.exec(text) ?? [];
  const hour = Number(written);
  if (!(half ? hour >= 1 && hour <= 12 : hour < 24)) return undefined;
  const ofDay = half ? (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : hour;
  return `${two(ofDay)}:${minute}:${second}${fraction ? `.${fraction}` : ''}${/^[zu]/i.test(zone) ? 'Z' : zone}`;
}

/** 31.01.2026 is 2026-01-31, and a time of day may follow. The day must exist. A year of two digits has no century, so it is none. */
export function respellDate(text: string, order: DateOrder): string | undefined {
  const parts = DATES[order].map((pattern) => pattern.exec(text)?.groups).find(Boolean);
  if (!parts) return undefined;
  const { year, day, clock } = parts;
  const word = parts.month.toLowerCase();
  const month = /\d/.test(word) ? word : MONTHS.findIndex((name) => name.startsWith(word)) + 1;
  const date = `${year}-${two(month)}-${two(day)}`;
  // Date takes 30 February for 2 March.
  if (new Date(`${date}T00:00Z`).getUTCDate() !== Number(day)) return undefined;
  if (clock === undefined) return date;
  const time = respellClock(clock);
  return time && `${date} ${time}`;
}
