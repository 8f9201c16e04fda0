import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { helpAt, settingsOf } from '../../cli/config/outline.js';
import { CONFIGURATION } from '../../cli/config/schema.js';
import { load } from './loading.js';

const page = readFileSync(new URL('../../docs/configuration.md', import.meta.url), 'utf8');
const settings = settingsOf(CONFIGURATION).filter((setting) => !setting.endsWith('*'));
/** The reference gives these once, for the pipeline itself. */
const REPEATED = 'events.read.';

test('the reference lists every setting of the schema, and no other', () => {
  const listed = [...page.matchAll(/^\| `([a-z_.]+(?:COLUMN\.[a-z]+)?)` /gm)].map(([, name]) => name);
  const names = settings
    .filter((setting) => !setting.includes(REPEATED))
    .map((setting) => setting.replace('pipelines.*.', '').replace('*', 'COLUMN'));
  expect(names.filter((name) => !listed.some((row) => row === name || row.startsWith(`${name}.`)))).toEqual([]);
  expect(listed.filter((row) => !names.includes(row))).toEqual([]);
});

test('every setting has its help', () => {
  expect(settings.filter((setting) => !helpAt(CONFIGURATION, setting.split('.')))).toEqual([]);
});

test("the reference's example loads", () => {
  const example = /```yaml\n(.*?)```/s.exec(page)?.[1] ?? '';
  const env = { DATABASE_URL: 'postgres://db', CLICKHOUSE_URL: 'http://ch:8123', SHOP_DB: 'postgres://shop' };
  expect(load(example, env).pipelines.map(({ name }) => name)).toEqual(['order_totals']);
});
