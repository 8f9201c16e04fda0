/** The standard spelling of values that producers send as counts. None is checked against a column here. */

const DAY_SECONDS = 86_400n;
/** From 0000-01-01 to 9999-12-31. */
const [FIRST_DAY, LAST_DAY] = [-719_528n, 2_932_896n];

/** With these a timestamp is spelled in a fraction of the time that toISOString takes. */
const PAIRS = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, '0'));
const POWERS = Array.from({ length: 10 }, (_, n) => 10n ** BigInt(n));

const tenTo = (digits: number): bigint => POWERS[digits] ?? 10n ** BigInt(digits);
const floorMod = (value: bigint, unit: bigint): bigint => ((value % unit) + unit) % unit;

/** Undefined beyond the years that four digits can spell. */
export function spellDate(epochDays: bigint): string | undefined {
  if (epochDays < FIRST_DAY || epochDays > LAST_DAY) return undefined;
  const date = new Date(Number(epochDays) * 86_400_000);
  return `${String(date.getUTCFullYear()).padStart(4, '0')}-${PAIRS[date.getUTCMonth() + 1]}-${PAIRS[date.getUTCDate()]}`;
}

/** A tick is a second divided by ten to the `digits`. Undefined unless they are within one day. */
export function spellTimeOfDay(ticks: bigint, digits: number): string | undefined {
  const perSecond = tenTo(digits);
  if (ticks < 0n || ticks >= DAY_SECONDS * perSecond) return undefined;
  const seconds = Number(ticks / perSecond);
  const clock = `${PAIRS[Math.floor(seconds / 3600)]}:${PAIRS[Math.floor(seconds / 60) % 60]}:${PAIRS[seconds % 60]}`;
  return digits === 0 ? clock : `${clock}.${String(ticks % perSecond).padStart(digits, '0')}`;
}

/** With no zone. */
export function spellTimestamp(epochTicks: bigint, digits: number): string | undefined {
  const perDay = DAY_SECONDS * tenTo(digits);
  const ofDay = floorMod(epochTicks, perDay);
  const date = spellDate((epochTicks - ofDay) / perDay);
  return date && `${date} ${spellTimeOfDay(ofDay, digits)}`;
}
