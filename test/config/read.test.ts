import { expect, test } from 'vitest';
import { load, refusal, yamlWith } from './loading.js';

const withRead = (type: string, reading: object, more: object = {}): string =>
  yamlWith({ columns: { id: 'BIGINT', v: type }, read: { v: reading }, ...more });

test.each<[string, object, object?]>([
  ['TIMESTAMP_LTZ(3)', { as: 'day-first', zone: 'Europe/Berlin', fit: ['round', 'clamp'] }],
  ['ARRAY<TIMESTAMP_LTZ(3)>', { as: 'epoch-millis', zone: '+05:30' }],
  ['DOUBLE', { as: 'base64-decimal', scale: 2 }],
  ['ROW<s STRING, d DATE>', { as: 'epoch-days', fit: 'strip-nul' }, { as: 'epoch-days', fit: ['strip-nul'] }],
  ['STRING', { path: 'address.city' }, { path: ['address', 'city'] }],
  ['STRING', { path: ['a.b'] }],
])('a %s takes the reading %j', (type, reading, expected = reading) => {
  expect(load(withRead(type, reading)).pipelines[0].definition.columns[1].read).toEqual(expected);
});

test.each<[string, object, string]>([
  ['BIGINT', { as: 'epoch-millis' }, 'as is epoch-millis, which does not suit BIGINT. Use decimal-comma,'],
  ['TIME(0)', { as: 'epoch-days' }, 'as is epoch-days, which does not suit TIME(0). Use epoch-seconds,'],
  ['MAP<DATE, BOOLEAN>', { as: 'epoch-days' }, 'as is epoch-days, which does not suit MAP<'],
  ['ROW<s STRING, n DECIMAL(5,2)>', { as: 'base64-decimal' }, 'as would apply to fields of STRING and DECIMAL(5,2) alike'],
  ['STRING', { as: 'windows-1252' }, 'as is only for flink-print, action-csv and change-csv'],
  ['DECIMAL(5,2)', { scale: 2 }, 'scale is only for as: base64-decimal'],
  ['TIMESTAMP(3)', { zone: 'UTC' }, 'zone is only for a TIMESTAMP_LTZ, and the column is TIMESTAMP(3)'],
  ['TIMESTAMP_LTZ(3)', { zone: 'Europe/Berln' }, 'zone is "Europe/Berln", which is not a zone. Did you mean Europe/Berlin?'],
  ['TIMESTAMP_LTZ(3)', { zone: 'tokyo' }, 'zone is "tokyo", which is not a zone. Did you mean Asia/Tokyo?'],
  ['TIMESTAMP_LTZ(3)', { zone: 'BST' }, 'zone is "BST", which is not a zone. Use a name such as Europe/Berlin'],
  ['STRING', { fit: 'clamp' }, 'fit has clamp, which does nothing for STRING. Use strip-nul, or remove it'],
  ['DOUBLE', { fit: ['clamp', 'round'] }, 'fit has round, which does nothing for DOUBLE'],
  ['BOOLEAN', { fit: [] }, 'fit is empty. Remove it'],
  ['STRING', { path: 'a..b' }, 'path has an empty step'],
])('a %s refuses the reading %j', (type, reading, problem) => {
  expect(refusal(withRead(type, reading))).toContain(`pipelines.p.read.v.${problem}`);
});

test("a path gives a column's name in a CSV header, and is refused where columns come only by position", () => {
  const [{ definition }] = load(withRead('STRING', { path: 'Who' }, { format: 'action-csv' })).pipelines;
  expect(definition.columns[1].read).toEqual({ path: ['Who'] });
  expect(refusal(withRead('STRING', { path: 'a.b' }, { format: 'flink-print' }))).toContain('read.v.path needs named fields');
});

test('as: json is refused where a field is text already', () => {
  expect(refusal(withRead('STRING', { as: 'json' }, { format: 'action-csv' }))).toContain('read.v.as is json, but');
});

test('a reading of an unknown column names its line and the nearest column', () => {
  const yaml = yamlWith({ columns: { id: 'BIGINT', createdAt: 'DATE' }, read: { created_at: { as: 'epoch-days' } } });
  const line = yaml.split('\n').findIndex((text) => text.includes('created_at')) + 1;
  expect(refusal(yaml)).toBe(`trueup.yaml:${line}: pipelines.p.read.created_at is not a column. Did you mean "createdAt"?`);
});
