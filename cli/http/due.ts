/** When a schedule's audits are due. */
import { CronExpressionParser } from 'cron-parser';
import type { Schedule } from '../../changelog/audit-plan.js';

type Cron = Extract<Schedule, { cron: string }>;

function timeBeside({ cron, zone }: Cron, ms: number, side: 'next' | 'prev'): number {
  return CronExpressionParser.parse(cron, { tz: zone, currentDate: new Date(ms) })
    [side]()
    .getTime();
}

/** A pattern's gaps may differ. The one before counts too, since the latest verdict is as old as that until the next audit ends. */
export function intervalMs(schedule: Schedule, nowMs: number): number {
  if ('everyMs' in schedule) return schedule.everyMs;
  const next = timeBeside(schedule, nowMs, 'next');
  const last = timeBeside(schedule, next, 'prev');
  return Math.max(next - last, last - timeBeside(schedule, last, 'prev'));
}

/** How long ago the first audit after `sinceMs` was due. */
export function overdueMs(schedule: Schedule, sinceMs: number, nowMs: number): number {
  return Math.max(nowMs - ('everyMs' in schedule ? sinceMs + schedule.everyMs : timeBeside(schedule, sinceMs, 'next')), 0);
}
