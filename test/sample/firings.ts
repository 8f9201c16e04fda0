/** A simulated DataStream job, whose every window fires once on time and once for a late event. */
import type { Row } from '../product/project.js';
import { range } from './jobs.js';

export const MINUTE = 60_000;
export const NOON = Date.UTC(2026, 2, 1, 12);
export const WINDOWS = 30;

export const edges = (start: number, end: number): Row => ({
  window_start: new Date(NOON + start).toISOString(),
  window_end: new Date(NOON + end).toISOString(),
});

/** The late event comes after the next window has fired. It extends a session by a second. */
export function firings({ purges = false, merges = false, count = 'cnt' } = {}): Row[] {
  const firing = (w: number, isLate: boolean): Row => {
    const start = w * MINUTE + (merges ? w * 7 : 0);
    const events = !isLate ? 3 + (w % 4) : purges ? 1 : 4 + (w % 4);
    const end = start + (merges ? 30_000 + Number(isLate) * 1000 : MINUTE);
    return { shop: `s${w % 2}`, ...edges(start, end), [count]: events, total: events * 1.5 };
  };
  return range(WINDOWS + 1).flatMap((w) => [...(w < WINDOWS ? [firing(w, false)] : []), ...(w > 0 ? [firing(w - 1, true)] : [])]);
}

export const asLines = (rows: readonly Row[]): string[] => rows.map((row) => JSON.stringify(row));
