import { expect, test } from 'vitest';
import type { Reading } from '../../changelog/reading/reading.js';
import { CLICKHOUSE } from './decoding.js';
import { columnOf, reasonOf } from './reading.js';

test.each([
  ['DATE', '18460', 'If it means 2020-07-17, set as: epoch-days under read.v'],
  ['DATE', '737623', 'If it means 2020-07-17, set as: common-era-days under read.v'],
  ['DATE', '20200717', 'If it means 2020-07-17, set as: year-first under read.v'],
  ['DATE', '1594944000000', 'If it means 2020-07-17, set as: epoch-millis under read.v'],
  ['TIME(0)', '64822000000', 'If it means 18:00:22.000000, set as: epoch-micros under read.v'],
  ['TIMESTAMP(0)', '1595008822', 'If it means 2020-07-17 18:00:22, set as: epoch-seconds under read.v'],
  ['TIMESTAMP_LTZ(3)', '"1595008822123"', 'If it means 2020-07-17 18:00:22.123Z, set as: epoch-millis under read.v'],
  ['TIMESTAMP(3)', '1595008822123456', 'set as: epoch-micros and fit: round under read.v'],
  ['TIMESTAMP(9)', '1595008822123456789', 'set as: epoch-nanos under read.v'],
  ['TIMESTAMP_LTZ(0)', '"2026-01-31 10:00:00"', 'set zone: UTC or a place such as Europe/Berlin under read.v'],
  ['TIMESTAMP(0)', '"2026-01-31 10:00:00.5"', 'To round it, set fit: round under read.v'],
  ['DATE', '"31.01.2026"', 'If it means 2026-01-31, set as: day-first under read.v'],
  ['DATE', '"1/2/2026"', 'set as: day-first under read.v. If it means 2026-01-02, set as: month-first under read.v'],
  ['DATE', '"1/1/2026"', 'set as: day-first under read.v. If it means 2026-01-01, set as: month-first under read.v'],
  ['DATE', '"2026/01/31"', 'set as: year-first under read.v'],
  ['DATE', '"2026-01-31Z"', 'set as: isostring under read.v'],
  ['DATE', '"31.01.26"', 'A year of two digits has no century: write all four'],
  ['DECIMAL(8,4)', '"EtaH"', "If it means 123.4567, set as: base64-decimal and the source's scale if it is not 4 under read.v"],
  ['DECIMAL(8,4)', '{"scale":0,"value":"AQ=="}', 'If it means 1, set as: base64-decimal under read.v'],
  ['DECIMAL(8,4)', '"12,5"', 'If it means 12.5, set as: decimal-comma under read.v'],
  ['DOUBLE', '"1,234"', 'set as: decimal-comma under read.v. If it means 1234, set as: decimal-point under read.v'],
  ['DOUBLE', '"NAN"', 'If it means NaN, set as: decimal-point under read.v'],
  ['DECIMAL(5,2)', '"NAN"', 'Only FLOAT and DOUBLE hold NaN'],
  ['DECIMAL(5,2)', '1.239', 'To round it, set fit: round under read.v'],
  ['DECIMAL(5,2)', '1000.001', 'To store the nearest value that fits, set fit: clamp under read.v'],
  ['VARCHAR(2)', '"abc"', 'set fit: clamp under read.v'],
  ['STRING', '"a\\u0000"', 'To drop its NULs, set fit: strip-nul under read.v'],
  ['STRING', '{"a":1}', 'set as: json under read.v. To take one of its fields, set path under read.v'],
  ['STRING', '["a"]', 'To keep its JSON as text, set as: json under read.v'],
  [
    'TIMESTAMP(6)',
    '"2020-05-13:15:40:06.000000000"',
    'If it means 2020-05-13 15:40:06.000000000, set as: year-first under read.v',
  ],
  ['BYTES', '"ÿ\\u0001"', 'set as: latin-1 under read.v'],
  ['BYTES', '[1,2]', 'set as: byte-array under read.v'],
  ['BIGINT', '"0x1f"', 'If it means 31, set as: hex under read.v'],
  ['ARRAY<ROW<d DATE>>', '[{"d":"2020-07-17"},{"d":18461}]', 'If it means 2020-07-18, set as: epoch-days under read.v'],
])('the reason why a %s refuses %s names the fix', (type, json, hint) => {
  expect(reasonOf(columnOf(type), json)).toContain(hint);
});

test.each<[string, Reading, string, string]>([
  ['TIMESTAMP(6)', { as: 'epoch-millis' }, '1595008822123456', 'set as: epoch-micros under read.v'],
  ['DATE', { as: 'day-first' }, '"1/31/2026"', 'set as: month-first under read.v'],
  ['DECIMAL(5,2)', { as: 'decimal-comma' }, '"1,239"', 'To round it, set fit: round under read.v'],
  ['DECIMAL(5,2)', { fit: ['round'] }, '1000', 'set fit: [round, clamp] under read.v'],
])('a %s with the reading %j is told what to change for %s', (type, read, json, hint) => {
  expect(reasonOf(columnOf(type, read), json)).toContain(hint);
});

test("a year beyond the engine's names clamp", () => {
  expect(reasonOf(columnOf('DATE'), '"9999-12-31"', CLICKHOUSE)).toContain('set fit: clamp under read.v');
});

test.each([
  ['INT', '"many"'],
  ['DECIMAL(20,2)', '"none"'],
  ['DATE', '"2026-02-30"'],
  ['BOOLEAN', '"maybe"'],
  ['ARRAY<INT>', '1.5'],
  ['MAP<INT, INT>', '{"1.5":1}'],
  ['TIMESTAMP(0)', '"2026-01-31 10:00:00Z"'],
])('no setting is named for a %s of %s, which none would cure', (type, json) => {
  expect(reasonOf(columnOf(type), json)).not.toContain('read.v');
});
