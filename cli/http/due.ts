/** When a schedule's audits are due. */
import { CronExpressionParser } from 'cron-parser';
import type { Schedule } from '../../changelog/audit-plan.js';

type Cron = Extract<Schedule, { cron: string }>;

/** Three of a pattern's times in a row. */
type Gaps = Readonly<Record<'before' | 'last' | 'next', number>>;

/** Those around now and around the latest verdict. To find them takes milliseconds, for which commits would wait at every scrape. */
const remembered = new WeakMap<Cron, Gaps[]>();

function gapsAt(schedule: Cron, ms: number): Gaps {
  const known = remembered.get(schedule) ?? [];
  let gaps = known.find(({ last, next }) => last <= ms && ms < next);
  if (!gaps) {
    const times = CronExpressionParser.parse(schedule.cron, { tz: schedule.zone, currentDate: new Date(ms) });
    gaps = { next: times.next().getTime(), last: times.prev().getTime(), before: times.prev().getTime() };
  }
  remembered.set(schedule, [...new Set([gaps, ...known])].slice(0, 2));
  return gaps;
}

/** A pattern's gaps may differ. The one before counts too, since the latest verdict is as old as that until the next audit ends. */
export function intervalMs(schedule: Schedule, nowMs: number): number {
  if ('everyMs' in schedule) return schedule.everyMs;
  const { before, last, next } = gapsAt(schedule, nowMs);
  return Math.max(next - last, last - before);
}

/** How long ago the first audit after `sinceMs` was due. */
export function overdueMs(schedule: Schedule, sinceMs: number, nowMs: number): number {
  return Math.max(nowMs - ('everyMs' in schedule ? sinceMs + schedule.everyMs : gapsAt(schedule, sinceMs).next), 0);
}
