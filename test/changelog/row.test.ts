import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { jsonWriter } from '../../changelog/row-json.js';
import { dropTrailingNulls, keyOf } from '../../changelog/row.js';
import { anyType, valueFor } from './any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack } from './decoding.js';
import { seed } from './seed.js';

const changeOf = (definition: Definition, value: string) =>
  decodeAll(definition, pack([message(value)]), CLICKHOUSE).results[0].changes.at(0);

const TYPES = {
  name: 'STRING',
  paid: 'BOOLEAN',
  small: 'SMALLINT',
  id: 'BIGINT',
  total: 'DECIMAL(10,2)',
  weight: 'FLOAT',
  ratio: 'DOUBLE',
  day: 'DATE',
  local: 'TIMESTAMP(3)',
  instant: 'TIMESTAMP_LTZ(6)',
};
const EVERY_TYPE = define(TYPES, { key: ['id', 'name'] });
const VALUE = String.raw`{"name":"é\t\\","paid":1,"small":-7,"id":9007199254740993,"total":1.005E+2,"weight":3.14,"ratio":-0.0,
  "day":"2026-03-01","local":"2026-03-01T10:00","instant":"2026-03-01T10:00:00.250+01:00"}`;

describe('a canonical row', () => {
  // A stored row is found again by the hash of these bytes, so they may never change.
  const KEY = '9007199254740993\té\\t\\\\';
  const ROW = `${KEY}\ttrue\t-7\t100.5\t40091EB860000000\t8000000000000000\t2026-03-01\t2026-03-01 10:00:00\t2026-03-01 09:00:00.25`;

  test("has the key's cells in the key's order, and then the other columns", () => {
    expect(changeOf(EVERY_TYPE, VALUE)).toEqual({ row: ROW, key: KEY, width: 10, weight: 1 });
  });

  test('is the same once types are widened and a column is added', () => {
    const wider = { small: 'DECIMAL(20,4)', total: 'DECIMAL(38,10)', local: 'TIMESTAMP(9)', instant: 'TIMESTAMP_LTZ(9)' };
    expect(changeOf(define({ ...TYPES, ...wider, added: 'INT' }, { key: ['id', 'name'] }), VALUE)?.row).toBe(ROW);
  });

  test.each([
    [[], '{}', '\\N', '\\N'],
    [[], '{"a":"x","c":null}', 'x', 'x'],
    [[], '{"c":""}', '\\N\t\\N\t', '\\N\t\\N\t'],
    [[], '{"a":"x","b":"\\\\N"}', 'x\t\\\\N', 'x\t\\\\N'],
    [['a'], '{"a":"","b":"y"}', '\ty', ''],
    [['a', 'b'], '{"a":"x"}', 'x\t\\N', 'x\t\\N'],
  ])('with the key %j drops the last NULLs of %s, but no cell of the key, whoever writes it', (key, value, row, keyText) => {
    const cells = row.split('\t');
    expect(changeOf(define({ a: 'STRING', b: 'STRING', c: 'STRING' }, { key }), value)).toEqual({
      row,
      key: keyText,
      width: cells.length,
      weight: 1,
    });
    expect(dropTrailingNulls(row + '\t\\N'.repeat(3 - cells.length), key.length)).toBe(row);
    expect(keyOf(row, key.length)).toBe(keyText);
  });

  test('is exported with exact numbers as strings, and times in ISO 8601', () => {
    expect(jsonWriter(rowColumns(EVERY_TYPE))(ROW)).toBe(
      String.raw`{"id":"9007199254740993","name":"é\t\\","paid":true,"small":-7,"total":"100.50","weight":3.14,"ratio":-0.0,` +
        '"day":"2026-03-01","local":"2026-03-01T10:00:00.000","instant":"2026-03-01T09:00:00.250000Z"}',
    );
  });

  test('is exported with null for the cells that were dropped', () => {
    expect(jsonWriter(define({ a: 'DOUBLE', b: 'INT' }).columns)('7FF8000000000000')).toBe('{"a":"NaN","b":null}');
  });

  test('comes back unchanged when its export is decoded', () => {
    const cases = anyType.chain((type) => fc.tuple(fc.constant(type), valueFor(type)));
    const property = fc.property(cases, ([type, json]) => {
      const definition = define({}, { columns: [{ name: 'v', type }] });
      const row = changeOf(definition, `{"v":${json}}`)?.row;
      fc.pre(row !== undefined);
      expect(changeOf(definition, jsonWriter(definition.columns)(row))?.row).toBe(row);
    });
    fc.assert(property, { seed, numRuns: 2000, unbiased: true });
  });
});
