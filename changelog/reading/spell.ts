/** The standard spelling of values that producers send as counts or as bytes. None is checked against a column here. */

const DAY_SECONDS = 86_400n;
/** From 0000-01-01 to 9999-12-31. */
const [FIRST_DAY, LAST_DAY] = [-719_528n, 2_932_896n];

const floorMod = (value: bigint, unit: bigint): bigint => ((value % unit) + unit) % unit;

/** Undefined beyond the years that four digits can spell. */
export function spellDate(epochDays: bigint): string | undefined {
  if (epochDays < FIRST_DAY || epochDays > LAST_DAY) return undefined;
  return new Date(Number(epochDays * DAY_SECONDS) * 1000).toISOString().slice(0, 10);
}

/** A tick is a second divided by ten to the `digits`. Undefined unless they are within one day. */
export function spellTimeOfDay(ticks: bigint, digits: number): string | undefined {
  const perSecond = 10n ** BigInt(digits);
  if (ticks < 0n || ticks >= DAY_SECONDS * perSecond) return undefined;
  const clock = new Date(Number(ticks / perSecond) * 1000).toISOString().slice(11, 19);
  return digits === 0 ? clock : `${clock}.${String(ticks % perSecond).padStart(digits, '0')}`;
}

/** With no zone. */
export function spellTimestamp(epochTicks: bigint, digits: number): string | undefined {
  const perDay = DAY_SECONDS * 10n ** BigInt(digits);
  const ofDay = floorMod(epochTicks, perDay);
  const date = spellDate((epochTicks - ofDay) / perDay);
  return date && `${date} ${spellTimeOfDay(ofDay, digits)}`;
}

/** `bytes` are the unscaled value, big-endian in two's complement. Undefined if there are none. */
export function spellDecimal(bytes: Buffer, scale: number): string | undefined {
  if (bytes.length === 0) return undefined;
  return `${BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`))}e${-scale}`;
}
