import { expect, test } from 'vitest';
import { load, yamlWith } from '../config/loading.js';

const scheduleOf = (audit: object) => load(yamlWith({ audit })).pipelines[0].audit.schedule;

test.each([
  [{ every: '15m' }, { everyMs: 900_000 }],
  [{ cron: '0 6 * * THU' }, { cron: '0 6 * * THU', zone: 'UTC' }],
  [
    { cron: '@daily', zone: 'Europe/Berlin' },
    { cron: '@daily', zone: 'Europe/Berlin' },
  ],
])('%j is a schedule', (audit, schedule) => expect(scheduleOf(audit)).toEqual(schedule));

test.each([
  [{ every: '500ms' }, 'every must be at least 1s'],
  [{ every: '1h', zone: 'UTC' }, 'zone is only for cron'],
  [{ every: '1h', cron: '0 * * * *' }, 'cron cannot go with every'],
  [{ cron: '0 * * *' }, 'cron must have five fields'],
  [{ cron: '61 * * * *' }, 'cron is not a cron pattern'],
  [{ cron: '0 0 31 2 *' }, 'cron is not a cron pattern'],
  [{ cron: '0 0 31 2,4 *' }, 'cron is not a cron pattern'],
  [{ cron: '@often' }, 'cron is not a cron pattern'],
  [{ cron: 'H * * * *' }, 'cron cannot use H'],
  [{ cron: '0 * * * *', zone: 'Mars/Olympus' }, 'zone must be a time zone'],
  [{ cron: '0 * * * *', zone: 'BST' }, 'zone must be a time zone'],
  [{ cron: '0 * * * *', zone: '+01:00' }, 'zone must be a time zone'],
])('%j is refused with its line', (audit, problem) => {
  expect(() => scheduleOf(audit)).toThrow(problem);
  expect(() => scheduleOf(audit)).toThrow(/trueup\.yaml:\d+/);
});
