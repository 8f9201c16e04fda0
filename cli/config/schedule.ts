/** The settings that say when a pipeline is audited, and who is told. */
import type { z } from 'zod';
import type { Schedule } from '../../changelog/audit-plan.js';
import type { Report } from './problems.js';
import { httpUrl, span, text } from './values.js';

export const SCHEDULE = {
  every: span.optional().describe('How often "trueup run" audits the pipeline, such as 15m'),
  cron: text.optional().describe('When it does so, as a cron pattern such as "0 * * * *"'),
  zone: text.optional().describe('The time zone of the cron pattern, such as Europe/Berlin. UTC by default'),
  webhook: httpUrl.optional().describe('A URL that is called when the verdict changes'),
};

/** `report` takes paths from `audit` down. */
export function scheduleOf({ every, cron, zone }: z.output<z.ZodObject<typeof SCHEDULE>>, report: Report): Schedule | undefined {
  if (every !== undefined && cron !== undefined) report(['cron'], 'cannot go with every. Keep one of them');
  if (cron !== undefined) return { cron, zone: zone ?? 'UTC' };
  return every === undefined ? undefined : { everyMs: every };
}
