import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Column } from '../../changelog/pipeline.js';
import { withConnectSchema } from '../../changelog/reading/connect-schema.js';
import type { Reading } from '../../changelog/reading/reading.js';
import { columnOf, expectRead, outcomeOf, reasonOf } from './reading.js';
import { seed } from './seed.js';

const struct = (fields: Record<string, object>) => ({
  type: 'struct',
  fields: Object.entries(fields).map(([field, schema]) => ({ ...schema, field })),
});
const connect = (name: string) => ({ name: `org.apache.kafka.connect.data.${name}` });
const time = (name: string) => ({ name: `io.debezium.time.${name}` });
const decimal = (scale: unknown) => ({ type: 'bytes', ...connect('Decimal'), parameters: { scale } });
const bits = (length: string) => ({ type: 'bytes', name: 'io.debezium.data.Bits', parameters: { length } });
const VARIABLE = {
  ...struct({ scale: { type: 'int32' }, value: { type: 'bytes' } }),
  name: 'io.debezium.data.VariableScaleDecimal',
};
const PARTS = '"year":2026,"month":1,"day":31,"hour":9,"minute":5,"second":0,"nanos":5000000';

const under = (schema: object, type: string, read?: Reading): Column =>
  withConnectSchema([columnOf(type, read)], struct({ v: schema }))[0];

test.each<[object, string, string, string]>([
  [decimal('4'), 'DECIMAL(10,6)', '"EtaH"', '123.4567'],
  [decimal('2'), 'DECIMAL(12,4)', '"1234"', '-26588.24'],
  [decimal('2'), 'DECIMAL(12,4)', '1234', '1234'],
  [decimal('-2'), 'INT', '"AQ=="', '100'],
  [decimal('4'), 'DOUBLE', '"EtaH"', '123.4567'],
  [decimal('4'), 'STRING', '"/w=="', '"-0.0001"'],
  [decimal('0'), 'BOOLEAN', '"AQ=="', 'true'],
  [VARIABLE, 'DECIMAL(10,4)', '{"scale":4,"value":"EtaH"}', '123.4567'],
  [VARIABLE, 'ROW<scale INT, `value` BYTES>', '{"scale":4,"value":"EtaH"}', '{"scale":4,"value":"EtaH"}'],
  [{ type: 'string' }, 'DOUBLE', '"NAN"', '"NaN"'],
  [{ type: 'string' }, 'FLOAT', '"NEGATIVE_INFINITY"', '"-Infinity"'],
  [{ type: 'double' }, 'FLOAT', '3.140000104904175', '3.14'],
  [connect('Date'), 'DATE', '18460', '"2020-07-17"'],
  [connect('Time'), 'TIME(3)', '1500', '"00:00:01.5"'],
  [connect('Timestamp'), 'TIMESTAMP_LTZ(3)', '1595008822123', '"2020-07-17 18:00:22.123Z"'],
  [time('Date'), 'DATE', '-1', '"1969-12-31"'],
  [time('Date'), 'INT', '18460', '18460'],
  [time('Time'), 'TIME(0)', '1000', '"00:00:01"'],
  [time('MicroTime'), 'TIME(0)', '64822000000', '"18:00:22"'],
  [time('NanoTime'), 'TIME(6)', '1000', '"00:00:00.000001"'],
  [time('Timestamp'), 'TIMESTAMP(3)', '1595008822123', '"2020-07-17 18:00:22.123"'],
  [time('Timestamp'), 'DATE', '86400000', '"1970-01-02"'],
  [time('MicroTimestamp'), 'TIMESTAMP(6)', '1595008822123456', '"2020-07-17 18:00:22.123456"'],
  [time('NanoTimestamp'), 'TIMESTAMP(6)', '-1000', '"1969-12-31 23:59:59.999999"'],
  [time('ZonedTimestamp'), 'TIMESTAMP_LTZ(0)', '"2020-07-17T20:00:22+02:00"', '"2020-07-17 18:00:22Z"'],
  [time('ZonedTime'), 'STRING', '"10:13:14Z"', '"10:13:14Z"'],
  [time('IsoDate'), 'DATE', '"2023-11-21Z"', '"2023-11-21"'],
  [time('IsoTime'), 'TIME(0)', '"10:13:14Z"', '"10:13:14"'],
  [time('IsoTimestamp'), 'TIMESTAMP(0)', '"2023-11-21T10:13:14Z"', '"2023-11-21 10:13:14"'],
  [time('IsoTimestamp'), 'TIMESTAMP_LTZ(0)', '"2023-11-21T10:13:14Z"', '"2023-11-21 10:13:14Z"'],
  [time('StructuredDate'), 'DATE', '{"year":26,"month":1,"day":2,"specialValue":null}', '"0026-01-02"'],
  [time('StructuredTime'), 'TIME(3)', '{"hour":9,"minute":5,"second":0,"nanos":0}', '"09:05:00"'],
  [time('StructuredTimestamp'), 'TIMESTAMP(3)', `{${PARTS},"precision":3}`, '"2026-01-31 09:05:00.005"'],
  [time('StructuredZonedTimestamp'), 'TIMESTAMP_LTZ(3)', `{${PARTS},"offsetSeconds":-3600}`, '"2026-01-31 10:05:00.005Z"'],
  [time('MicroDuration'), 'BIGINT', '-1500000', '-1500000'],
  [time('MicroDuration'), 'INTERVAL DAY TO SECOND', '-1500000', '-1500'],
  [time('NanoDuration'), 'INTERVAL DAY TO SECOND', '2.0E9', '2000'],
  [time('Interval'), 'STRING', '"P1Y2M3DT4H5M6.78S"', '"P1Y2M3DT4H5M6.78S"'],
  [time('Year'), 'SMALLINT', '2023', '2023'],
  [bits('64'), 'BIGINT', '"xwcAAAAAAAA="', '1991'],
  [bits('11'), 'INT', '""', '0'],
  [bits('16'), 'BYTES', '"AQ=="', '"AAE="'],
  [bits('2147483647'), 'BYTES', '"AQI="', '"AgE="'],
  [{ type: 'array', items: decimal('2') }, 'ARRAY<DECIMAL(5,2)>', '["AQ==",null]', '[0.01,null]'],
  [{ type: 'array', items: VARIABLE }, 'ARRAY<DECIMAL(5,2)>', '[{"scale":1,"value":"AQ=="},null]', '[0.1,null]'],
  [{ type: 'map', keys: { type: 'string' }, values: time('Date') }, 'MAP<STRING, DATE>', '{"a":1}', '{"a":"1970-01-02"}'],
  [{ type: 'map', keys: time('Date'), values: decimal('1') }, 'MAP<DATE, DOUBLE>', '[[1,"AQ=="]]', '{"1970-01-02":0.1}'],
  [struct({ a: time('Date'), b: time('Date') }), 'MAP<STRING, DATE>', '{"a":1}', '{"a":"1970-01-02"}'],
  [struct({ b: decimal('2'), a: decimal('1') }), 'ROW<a DOUBLE, b DOUBLE>', '{"b":"AQ==","a":"AQ=="}', '{"a":0.1,"b":0.01}'],
])('under %j a %s reads %s as %s', (schema, type, json, standard) => expectRead(under(schema, type), json, standard));

test.each<[object, string, string, string]>([
  [decimal('2'), 'BYTES', '"AQ=="', 'is a decimal by its schema, not a BYTES. Declare the column DECIMAL'],
  [decimal('2'), 'INT', '"AQ=="', 'has more digits after the point'],
  [decimal(undefined), 'DECIMAL(5,2)', '"AQ=="', 'no valid scale'],
  [decimal('999999999'), 'DECIMAL(5,2)', '"AQ=="', 'no valid scale'],
  [{ type: 'bytes' }, 'INT', '"1234"', 'Declare the column BYTES'],
  [{ type: 'bytes' }, 'STRING', '"YQ=="', 'Declare the column BYTES'],
  [{ type: 'string' }, 'BYTES', '"deadbeef"', 'set its read.as to base64, hex or latin-1'],
  [{ type: 'string' }, 'DECIMAL(5,2)', '"NAN"', 'is not a number'],
  [time('Date'), 'STRING', '18460', 'Declare the column DATE'],
  [time('Date'), 'TIME(3)', '18460', 'Declare the column DATE'],
  [time('MicroTime'), 'TIMESTAMP(6)', '1', 'Declare the column TIME'],
  [time('MicroTime'), 'TIME(6)', '86400000000', 'declare the column BIGINT'],
  [time('Timestamp'), 'DATE', '1595008822123', 'Declare the column TIMESTAMP'],
  [time('MicroTimestamp'), 'TIMESTAMP_LTZ(6)', '1', 'set zone: UTC'],
  [time('ZonedTimestamp'), 'DATE', '"2020-07-17T00:00:00Z"', 'Declare the column TIMESTAMP_LTZ'],
  [time('ZonedTime'), 'TIME(0)', '"10:13:14Z"', 'Declare the column STRING'],
  [time('StructuredTimestamp'), 'TIMESTAMP(3)', `{${PARTS},"picos":1}`, 'Declare the column ROW'],
  [time('MicroDuration'), 'INTERVAL YEAR TO MONTH', '1000', 'Declare the column BIGINT'],
  [time('Year'), 'DATE', '2023', 'Declare the column INT'],
  [bits('8'), 'STRING', '"AQ=="', 'Declare the column BIGINT or BYTES'],
  [{ type: 'array', items: time('Date') }, 'ARRAY<STRING>', '[1]', 'Declare the column DATE'],
  [struct({ a: decimal('1'), b: decimal('2') }), 'MAP<STRING, DOUBLE>', '{"a":"1234"}', 'Declare the column ROW'],
])('under %j a %s refuses %s', (schema, type, json, reason) => expect(reasonOf(under(schema, type), json)).toContain(reason));

test.each([
  ['Timestamp', 'TIMESTAMP(0)', '9223372036825200000', '9999-12-31 23:59:59'],
  ['Timestamp', 'TIMESTAMP(0)', '-9223372036832400000', '0001-01-01 00:00:00'],
  ['MicroTimestamp', 'TIMESTAMP(6)', '9223372036854775807', '9999-12-31 23:59:59.999999'],
  ['NanoTimestamp', 'TIMESTAMP(9)', '9223372036854775807', '9999-12-31 23:59:59.999999'],
  ['NanoTimestamp', 'TIMESTAMP(9)', '-9223372036854775808', '0001-01-01 00:00:00'],
  ['ZonedTimestamp', 'TIMESTAMP_LTZ(0)', '"infinity"', '9999-12-31 23:59:59Z'],
  ['Date', 'DATE', '2146033979', '9999-12-31'],
  ['Date', 'DATE', '-2147472692', '9999-12-31'],
  ['Date', 'DATE', '-2147472691', '0001-01-01'],
  ['IsoDate', 'DATE', '"-5877611-06-21Z"', '9999-12-31'],
  ['StructuredDate', 'DATE', '{"year":null,"specialValue":"NEGATIVE_INFINITY"}', '0001-01-01'],
])('an infinite %s in a %s, %s, is a bad record until it may be clamped to %s', (name, type, json, clamped) => {
  expect(reasonOf(under(time(name), type), json)).toContain('fit: clamp');
  expectRead(under(time(name), type, { fit: ['clamp'] }), json, JSON.stringify(clamped));
});

test("the user's as wins, and their zone and fit stay", () => {
  expectRead(under(time('Timestamp'), 'TIMESTAMP(0)', { as: 'epoch-seconds' }), '1', '"1970-01-01 00:00:01"');
  expectRead(under({ type: 'string' }, 'BYTES', { as: 'hex' }), '"00ff"', '"AP8="');
  expectRead(
    under(time('Timestamp'), 'TIMESTAMP_LTZ(0)', { zone: 'Asia/Tokyo', fit: ['round'] }),
    '500',
    '"1969-12-31 15:00:01Z"',
  );
});

test("a schema's scale comes after the user's, and before the column's", () => {
  expectRead(under(decimal('1'), 'DECIMAL(5,3)', { as: 'base64-decimal' }), '"AQ=="', '0.1');
  expectRead(under(decimal('1'), 'DECIMAL(5,3)', { as: 'base64-decimal', scale: 2 }), '"AQ=="', '0.01');
});

test('a path leads through structs and maps to its own field', () => {
  const schema = struct({ v: time('Timestamp'), a: { type: 'map', values: struct({ c: time('Date') }) } });
  const [{ read }] = withConnectSchema([columnOf('DATE', { path: ['a', 'b', 'c'] })], schema);
  expect(read).toEqual({ path: ['a', 'b', 'c'], implied: [{ as: 'epoch-days' }] });
});

test('a column that needs no reading stays as it is, and so on the fast path', () => {
  const columns = [columnOf('STRING')];
  expect(withConnectSchema(columns, struct({ v: { type: 'string', name: 'io.debezium.data.Json' } }))[0]).toBe(columns[0]);
});

test('a schema of any shape gives columns under which a value lands or is a dead letter', () => {
  const names = fc.constantFrom('__proto__', 'constructor', connect('Decimal').name, bits('1').name, time('StructuredDate').name);
  const junk = fc.jsonValue({ maxDepth: 1 });
  const parameters = fc.oneof(junk, fc.record({ scale: junk, length: junk }));
  const field = fc.record({
    field: fc.constant('v'),
    name: fc.oneof(names, junk),
    parameters,
    fields: junk,
    items: junk,
    type: junk,
  });
  const schemas = fc.oneof(junk, fc.record({ fields: fc.array(fc.oneof(field, junk), { maxLength: 2 }) }));
  const types = fc.constantFrom('DECIMAL(5,2)', 'BYTES', 'DATE', 'ARRAY<INT>', 'MAP<STRING, INT>', 'ROW<a INT>');
  const property = fc.property(schemas, types, fc.constantFrom('"AQ=="', '1', '{"a":1}', '{}', '[1]'), (schema, type, json) => {
    expect(Object.values(outcomeOf(withConnectSchema([columnOf(type)], schema)[0], json))[0]).not.toContain('undefined');
  });
  fc.assert(property, { seed, numRuns: 300 });
});
