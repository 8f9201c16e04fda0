/** Gives a time that has no zone the offset that a zone's clocks had then. The process's own zone plays no part. */
import { BadRecord } from '../bad-record.js';
import { offsetMs, stampOf } from './times.js';

const DAY_MS = 86_400_000;
/** No clock has been further from UTC. */
const WIDEST_OFFSET_MS = 16 * 3_600_000;
const MAX_CACHED_DAYS = 10_000;
const FIXED = /^(?:UTC|[+-](?:0\d|1[0-4]):[0-5]\d)$/;

/** The offsets under which a zone's clocks showed a time: none in a gap, and two in a repeated hour. */
type Offsets = (wallMs: number) => readonly string[];

function offsetsIn(timeZone: string): Offsets {
  if (FIXED.test(timeZone)) return () => [timeZone === 'UTC' ? 'Z' : timeZone];
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  const offsetAt = (ms: number): string => format.format(ms).split('GMT')[1] || '+00:00';
  // Intl is slow, and on nearly every day one offset holds throughout.
  const days = new Map<number, string[]>();
  return (wallMs) => {
    const day = Math.floor(wallMs / DAY_MS) * DAY_MS;
    let near = days.get(day);
    if (!near) {
      if (days.size >= MAX_CACHED_DAYS) days.clear();
      days.set(day, (near = [...new Set([offsetAt(day - WIDEST_OFFSET_MS), offsetAt(day + DAY_MS + WIDEST_OFFSET_MS)])]));
    }
    return near.length === 1 ? near : near.filter((offset) => offsetAt(wallMs - offsetMs(offset)) === offset);
  };
}

const ZONES = new Map<string, Offsets>();

/** An abbreviation is none, though Intl takes some: its BST is in Bangladesh. */
export function isZone(name: string): boolean {
  if (!FIXED.test(name) && !name.includes('/')) return false;
  try {
    offsetsIn(name);
    return true;
  } catch {
    return false;
  }
}

export function inZone(text: string, zone: string): string {
  const stamp = stampOf(text);
  if (!stamp || stamp.zone || !text.includes(':')) return text;
  const offsetsAt = ZONES.get(zone) ?? offsetsIn(zone);
  ZONES.set(zone, offsetsAt);
  const offsets = offsetsAt(stamp.wallMs);
  if (offsets.length === 1) return text + offsets[0];
  const problem = offsets.length
    ? `came twice in ${zone}, at ${offsets.join(' and at ')}`
    : `was skipped by the clocks of ${zone}`;
  throw new BadRecord(`${problem}. Have the producer write the offset, or declare the column TIMESTAMP`);
}
