/** The settings that say when a pipeline is audited, and who is told. */
import { createRequire } from 'node:module';
import type { z } from 'zod';
import type { Schedule } from '../../changelog/audit-plan.js';
import { isZone } from '../../changelog/reading/zone.js';
import { messageOf } from '../../runtime/faults.js';
import type { Report } from './problems.js';
import { httpUrl, span, text } from './values.js';

const SHORTEST_MS = 1000;
const PATTERN = 'Give minute, hour, day, month and weekday, such as "0 * * * *" for every hour';

export const SCHEDULE = {
  every: span.optional().describe('How often "trueup run" audits the pipeline, such as 15m'),
  cron: text.optional().describe('When it does so, as a cron pattern such as "0 * * * *"'),
  zone: text.optional().describe('The time zone of the cron pattern, such as Europe/Berlin. UTC by default'),
  webhook: httpUrl.optional().describe('A URL that is called when the verdict changes'),
};

/** Whether the cron parser takes an offset depends on Node's version. */
const isNamedZone = (zone: string): boolean => isZone(zone) && !/^[+-]/.test(zone);

function cronProblem(cron: string): string | undefined {
  // The parser would fill in the fields that are missing, and draw an H anew for every audit.
  if (!/^\s*(@\w+|\S+(\s+\S+){4,5})\s*$/.test(cron)) return 'must have five fields, or six with the second first';
  if (/\bH\b/.test(cron)) return 'cannot use H';
  // Loaded only here, since it would slow the start of every command.
  const { CronExpressionParser } = createRequire(import.meta.url)('cron-parser') as typeof import('cron-parser');
  try {
    CronExpressionParser.parse(cron.trim(), { tz: 'UTC' }).next();
    return undefined;
  } catch (error) {
    return `is not a cron pattern that names a time (${messageOf(error)})`;
  }
}

/** `report` takes paths from `audit` down. */
export function scheduleOf({ every, cron, zone }: z.output<z.ZodObject<typeof SCHEDULE>>, report: Report): Schedule | undefined {
  if (every !== undefined && every < SHORTEST_MS) report(['every'], 'must be at least 1s');
  if (cron === undefined) {
    if (zone !== undefined) report(['zone'], 'is only for cron. Set cron, or remove it');
    return every === undefined ? undefined : { everyMs: every };
  }
  if (every !== undefined) report(['cron'], 'cannot go with every. Keep one of them');
  if (zone !== undefined && !isNamedZone(zone)) report(['zone'], 'must be a time zone, such as Europe/Berlin or UTC');
  const problem = cronProblem(cron);
  if (problem) report(['cron'], `${problem}. ${PATTERN}`);
  return { cron: cron.trim(), zone: zone ?? 'UTC' };
}
