import avsc from 'avsc';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readFramed } from '../../changelog/avro/frame.js';
import type { SchemaId } from '../../changelog/avro/schema.js';
import type { Definition } from '../../changelog/pipeline.js';
import type { Reading } from '../../changelog/reading/reading.js';
import { parseSchema } from '../../source/registry/parse.js';
import { decodeAll, define, message, outcomes, pack, type Message } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { encode, frame, logical, record } from './writing.js';

const hex = (text: string) => Buffer.from(text, 'hex');
const parse = (schema: unknown) => parseSchema([JSON.stringify(schema)]);

/** The schemas have the ids 1, 2 and so on. */
function decode(definition: Definition, schemas: unknown[], messages: Message[]) {
  const known = new Map<SchemaId, ReturnType<typeof parse> | string>(schemas.map((schema, i) => [i + 1, parse(schema)]));
  return decodeAll(definition, { ...pack(messages), schemas: known.set(0, 'is unknown') });
}

const read = (...given: Parameters<typeof decode>) =>
  decode(...given).results.map(
    ({ changes, letter }) => letter?.reason ?? changes.map(({ row, weight }) => `${weight > 0 ? '+' : '-'}${row}`),
  );

const flat = (types: Record<string, string>, changes: Partial<Definition> = {}) =>
  define(types, { format: { type: 'avro' }, ...changes });

/** What a field of the Avro type comes to in a column. A buffer is the field's encoding. */
function outcomeOf(type: unknown, value: unknown, column: string, reading?: Reading) {
  const definition = flat({ v: column });
  const columns = definition.columns.map((it) => ({ ...it, read: reading }));
  const datum = Buffer.isBuffer(value) ? value : encode(type, value);
  return read({ ...definition, columns }, [record('R', { v: type })], [message(frame(1, datum))])[0];
}

const TEN = Date.parse('2025-03-01T10:00:00Z');
const connect = (type: string, name: string, more = {}) => ({ type, 'connect.name': name, ...more });
const decimal = logical('bytes', 'decimal', { precision: 9, scale: 4 });
const millis = logical('long', 'timestamp-millis');

describe('a value', () => {
  test.each<[unknown, unknown, string, string]>([
    ['long', hex('ffffffffffffffffff01'), 'BIGINT', '-9223372036854775808'],
    ['long', hex('feffffffffffffffff01'), 'BIGINT', '9223372036854775807'],
    ['long', hex('8280808080808020'), 'BIGINT', '9007199254740993'],
    ['int', -(2 ** 31), 'INT', '-2147483648'],
    ['float', 3.14, 'FLOAT', '3.14'],
    ['double', NaN, 'DOUBLE', '"NaN"'],
    ['double', -0, 'DOUBLE', '-0'],
    ['string', 'é"\n😀\ufffd', 'STRING', '"é\\"\\n😀\ufffd"'],
    ['bytes', hex('0400ff'), 'BYTES', '"AP8="'],
    [{ type: 'fixed', name: 'F', size: 2 }, hex('00ff'), 'BYTES', '"AP8="'],
    [{ type: 'enum', name: 'E', symbols: ['A', 'B'] }, 'B', 'STRING', '"B"'],
    [['string', 'null'], null, 'STRING', 'null'],
    [decimal, hex('0612d687'), 'DECIMAL(12,6)', '123.4567'],
    [{ ...logical('fixed', 'decimal', { precision: 4 }), name: 'F', size: 2 }, hex('ff85'), 'DECIMAL(6,2)', '-123'],
    [
      { ...logical('fixed', 'uuid'), name: 'F', size: 16 },
      hex('ab'.repeat(16)),
      'STRING',
      '"abababab-abab-abab-abab-abababababab"',
    ],
    [logical('int', 'date'), -1, 'DATE', '"1969-12-31"'],
    [logical('int', 'time-millis'), 3_600_001, 'TIME(3)', '"01:00:00.001"'],
    [logical('long', 'time-micros'), 1, 'TIME(6)', '"00:00:00.000001"'],
    [['null', millis], TEN, 'TIMESTAMP(3)', '"2025-03-01 10:00:00"'],
    [millis, TEN, 'TIMESTAMP_LTZ(3)', '"2025-03-01 10:00:00Z"'],
    [millis, TEN, 'BIGINT', String(TEN)],
    [logical('long', 'timestamp-micros'), -1, 'TIMESTAMP_LTZ(6)', '"1969-12-31 23:59:59.999999Z"'],
    [logical('long', 'timestamp-nanos'), 1000, 'TIMESTAMP_LTZ(9)', '"1970-01-01 00:00:00.000001Z"'],
    [logical('long', 'local-timestamp-millis'), 1, 'TIMESTAMP(3)', '"1970-01-01 00:00:00.001"'],
    [logical('long', 'local-timestamp-micros'), 1, 'TIMESTAMP(6)', '"1970-01-01 00:00:00.000001"'],
    [logical('long', 'local-timestamp-nanos'), 1000, 'TIMESTAMP(9)', '"1970-01-01 00:00:00.000001"'],
    [logical('string', 'date'), '2025-03-01', 'DATE', '"2025-03-01"'],
    [connect('long', 'io.debezium.time.MicroTimestamp'), TEN * 1000 + 1, 'TIMESTAMP(6)', '"2025-03-01 10:00:00.000001"'],
    [
      connect('bytes', 'org.apache.kafka.connect.data.Decimal', { 'connect.parameters': { scale: '1' } }),
      hex('027b'),
      'DECIMAL(5,2)',
      '12.3',
    ],
    [
      { ...record('V', { scale: 'int', value: 'bytes' }), 'connect.name': 'io.debezium.data.VariableScaleDecimal' },
      hex('04027b'),
      'DECIMAL(5,3)',
      '1.23',
    ],
    [{ type: 'array', items: ['null', millis] }, [null, TEN], 'ARRAY<TIMESTAMP(3)>', '[null,"2025-03-01 10:00:00"]'],
    [{ type: 'map', values: decimal }, hex('020261020100'), 'MAP<STRING, DECIMAL(9,4)>', '{"a":0.0001}'],
    [{ type: 'map', values: 'int' }, {}, 'MULTISET<STRING>', '{}'],
    [record('N', { d: logical('int', 'date') }), { d: 1 }, 'ROW<d DATE>', '{"d":"1970-01-02"}'],
    [['null', 'string', decimal], hex('040612d687'), 'DECIMAL(9,4)', '123.4567'],
    [['null', 'string', decimal], hex('020831323334'), 'DECIMAL(9,4)', '1234'],
    [['string', millis], hex('0202'), 'TIMESTAMP_LTZ(3)', '"1970-01-01 00:00:00.001Z"'],
  ])('of the type %j gives the row that its JSON gives (%#)', (type, value, column, json) => {
    const [twin] = outcomes(define({ v: column }), [message(`{"v":${json}}`)]);
    expect(twin).toEqual([expect.stringMatching(/^\+/)]);
    expect(outcomeOf(type, value, column)).toEqual(twin);
  });

  test("is raw for the user's own reading, and keeps its logical type along a path", () => {
    expect(outcomeOf(millis, 1, 'TIMESTAMP(6)', { as: 'epoch-micros' })).toEqual(['+1970-01-01 00:00:00.000001']);
    expect(outcomeOf(['null', record('N', { at: millis })], { at: TEN }, 'TIMESTAMP(3)', { path: ['v', 'at'] })).toEqual([
      '+2025-03-01 10:00:00',
    ]);
  });

  test.each<[unknown, unknown, string, RegExp]>([
    ['long', TEN, 'TIMESTAMP(3)', /read/],
    [logical('long', 'local-timestamp-millis'), TEN, 'TIMESTAMP_LTZ(3)', /zone/],
    ['bytes', hex('06d76df8'), 'DECIMAL(9,4)', /BYTES/],
    [{ ...decimal, scale: -1 }, hex('0201'), 'DECIMAL(9,4)', /BYTES/],
    [['string', 'bytes'], hex('000861626364'), 'BYTES', /text by its schema/],
    ['string', hex('04c328'), 'STRING', /field "v": it is not valid UTF-8/],
    ['string', hex('0861'), 'STRING', /ends too soon/],
    ['string', hex('01'), 'STRING', /negative length/],
    ['string', hex('feffffffffffffffff01'), 'STRING', /more than 32 bits/],
    ['int', hex('0200'), 'INT', /left over/],
    ['int', hex('8080808010'), 'BIGINT', /more than 32 bits/],
    ['long', hex('ffffffffffffffffff03'), 'BIGINT', /more than 64 bits/],
    ['boolean', hex('02'), 'BOOLEAN', /2 for a boolean/],
    [['null', 'int'], hex('04'), 'INT', /choice 2/],
    [{ type: 'enum', name: 'E', symbols: ['A'] }, hex('01'), 'STRING', /choice -1/],
  ])('of the type %j that could be misread is a bad record (%#)', (type, value, column, reason) => {
    expect(outcomeOf(type, value, column)).toMatch(reason);
  });

  test('is what avsc wrote, whatever its schema', () => {
    const anyType = fc.letrec((tie) => ({
      type: fc.oneof({ maxDepth: 3 }, fc.constantFrom('null', 'boolean', 'int', 'long', 'double', 'string'), tie('nested')),
      nested: fc.oneof(
        tie('type').map((items) => ({ type: 'array', items })),
        tie('type').map((values) => ({ type: 'map', values })),
        tie('type').map((items) => ['null', { type: 'array', items }]),
        fc.array(tie('type'), { maxLength: 4 }).map((types) => ({
          type: 'record',
          fields: types.map((type, f) => ({ name: `f${f}`, type })),
        })),
      ),
    })).type;
    const property = fc.property(anyType, (schema) => {
      const type = avsc.Type.forSchema(schema as avsc.Schema);
      const value = type.random();
      const bytes = frame(1, type.toBuffer(value));
      expect(readFramed('value', new Map([[1, parse(schema)]]), bytes, 0, bytes.length)?.json).toBe(JSON.stringify(value));
    });
    fc.assert(property, { seed, numRuns: 200 });
  });
});

describe('a few bytes that stand for a great deal', () => {
  const doubling = (depth: number): unknown =>
    record(`D${depth}`, depth === 0 ? {} : { left: doubling(depth - 1), right: `D${depth - 1}` });

  test.each<[string, unknown, string, RegExp]>([
    ['two billion nulls', { type: 'array', items: 'null' }, 'feffffff0f00', /more values/],
    ['blocks of nulls', { type: 'array', items: 'null' }, `${'fe7f'.repeat(5000)}00`, /more values/],
    ['a schema that doubles 60 times', doubling(60), '', /more values/],
    ['a record that always holds itself', record('N', { next: 'N' }), '', /nested more than 100 deep/],
    ['a long linked list', record('N', { next: ['null', 'N'] }), `${'02'.repeat(50_000)}00`, /nested more than 100 deep/],
  ])('are refused: %s', (_, type, datum, reason) => {
    expect(outcomeOf(type, hex(datum), 'STRING')).toMatch(reason);
  });

  test('and no damage to a message is anything worse than a bad record', () => {
    const schema = record('R', { id: 'long', tags: { type: 'map', values: ['null', 'string', decimal] }, next: ['null', 'R'] });
    const whole = frame(1, encode(schema, { id: 1, tags: { a: 'b', c: hex('01') }, next: { id: 2, tags: {}, next: null } }));
    const damaged = [...whole.keys()]
      .slice(5)
      .flatMap((at) => [
        message(whole.subarray(0, at)),
        ...[0x00, 0x01, 0x04, 0x7f, 0xff].map((byte) => message(Buffer.from(whole).fill(byte, at, at + 1))),
      ]);
    const results = read(flat({ id: 'BIGINT' }), [schema], damaged);
    expect(results.filter((_, i) => i % 6 === 0).every((outcome) => String(outcome).includes('ends too soon'))).toBe(true);
  });
});

describe('a message', () => {
  const upsert = (types: Record<string, string>, format: Definition['format'] = { type: 'avro' }) =>
    flat(types, { changelog: 'upsert', key: ['id'], format });
  const ROW = record('Row', { id: 'long', n: 'int' });

  test("is read by its writer's schema, with fields matched by name", () => {
    const first = record('R', { id: 'int', price: { ...decimal, scale: 1 }, gone: 'string' });
    const second = record('Other', { note: ['null', 'string'], price: { ...decimal, scale: 2 }, id: 'long' });
    const messages = [frame(1, '02020f0278'), frame(2, '020279020f04'), frame(1, '06020f00')].map((value) => message(value));
    const definition = flat({ id: 'BIGINT', price: 'DECIMAL(5,2)', note: 'STRING' });
    expect(read(definition, [first, second], messages)).toEqual([['+1\t1.5'], ['+2\t0.15\ty'], ['+3\t1.5']]);
    expect(decode(definition, [first, second], messages).unknownFields).toContain('gone');
  });

  test('may have names and defaults that Java writes and avsc refuses', () => {
    const state = { type: 'enum', name: 'É', symbols: ['öffen', 'constructor'] };
    const fields = [
      { name: '名前', type: ['null', 'string'], default: 'none' },
      { name: '__proto__', type: state },
      { name: 'again', type: { type: 'my-db.1st.É' } },
    ];
    const schema = { type: 'record', name: 'Value', namespace: 'my-db.1st', fields };
    expect(read(flat({ 名前: 'STRING', again: 'STRING' }), [schema], [message(frame(1, '000200'))])).toEqual([['+\\N\töffen']]);
  });

  test('may be one of a union of records', () => {
    const schema = [record('A', { at: logical('int', 'date') }), record('B', { at: millis })];
    expect(read(flat({ at: 'TIMESTAMP(3)' }), [schema], [message(frame(1, '0002')), message(frame(1, '0202'))])).toEqual([
      ['+1970-01-02 00:00:00'],
      ['+1970-01-01 00:00:00.001'],
    ]);
  });

  test('takes the marks of json', () => {
    const format = { type: 'avro', flag: { field: 'gone', trueMeans: 'retract' } } as const;
    const messages = ['0200', '0201'].map((datum) => message(frame(1, datum)));
    expect(read(flat({ id: 'INT' }, { format }), [record('R', { id: 'int', gone: 'boolean' })], messages)).toEqual([
      ['+1'],
      ['-1'],
    ]);
  });

  test('has a key that is a record, a bare value, JSON or text, with its own logical types', () => {
    const day = logical('int', 'date');
    const keys = [frame(2, '02'), frame(3, '02'), '{"id":"1970-01-02"}', '1970-01-02'];
    const messages = keys.flatMap((key) => [message(frame(1, '0e'), key), message(null, key)]);
    expect(read(upsert({ id: 'DATE', n: 'INT' }), [record('V', { n: 'int' }), record('K', { id: day }), day], messages)).toEqual(
      keys.flatMap(() => [['+1970-01-02\t7'], ['-1970-01-02']]),
    );
  });

  test('whose key cannot be read is a bad record only if the key is needed', () => {
    const messages = [hex('0000000000000001'), hex('ff')].flatMap((key) =>
      [frame(1, '020e'), frame(2, '0e'), null].map((value) => message(value, key)),
    );
    const [unknown, binary] = [/key with the schema id 0, which is unknown/, /neither framed Avro nor text/].map((reason) =>
      expect.stringMatching(reason),
    );
    expect(read(upsert({ id: 'BIGINT', n: 'INT' }), [ROW, record('V', { n: 'int' })], messages)).toEqual([
      ...[['+1\t7'], unknown, unknown],
      ...[['+1\t7'], binary, binary],
    ]);
  });

  test.each(['avro', 'debezium-avro'] as const)('of %s whose value cannot be read still tells its key', (type) => {
    const values = [frame(0, ''), frame(2, '02'), '{"id":1}', hex('020e')];
    const { results } = decode(
      upsert({ id: 'BIGINT', n: 'INT' }, { type }),
      [ROW, 'long'],
      values.map((value) => message(value, frame(2, '0a'))),
    );
    expect(results.map(({ letter }) => [letter?.reason, letter?.keyPatterns])).toEqual(
      [/schema id 0/, /needs a record/, /looks like JSON/, /not in a header/].map((it) => [expect.stringMatching(it), [['5']]]),
    );
  });

  test("of Flink's debezium-avro-confluent adds or retracts", () => {
    const schema = record('record', { before: ['null', ROW], after: ['null', 'Row'], op: ['null', 'string'] });
    const row = { id: 1, n: 2 };
    const messages = [
      { before: null, after: row, op: 'c' },
      { before: row, after: null, op: 'd' },
    ].map((value) => message(frame(1, encode(schema, value))));
    const definition = flat({ id: 'BIGINT', n: 'INT' }, { format: { type: 'debezium-avro' } });
    expect(read(definition, [schema], messages)).toEqual([['+1\t2'], ['-1\t2']]);
  });

  test('of Debezium means what its JSON means: tables, key changes, placeholders and truncates', () => {
    const row = record('Value', { id: 'long', note: ['null', 'string'] });
    const source = record('Source', { schema: 'string', table: 'string' });
    const schema = record('Envelope', { before: ['null', row], after: ['null', 'Value'], source, op: 'string' });
    const events = [
      { op: 'r', after: { id: 1, note: 'a' } },
      { op: 'u', before: { id: 1, note: null }, after: { id: 2, note: 'b' } },
      { op: 'u', after: { id: 2, note: '__debezium_unavailable_value' } },
      { op: 'c', after: { id: 3, note: 'c' }, source: { schema: 'public', table: 'others' } },
      { op: 'd' },
      { op: 't' },
    ].map((event) => ({ before: null, after: null, source: { schema: 'public', table: 'orders' }, ...event }));
    const columns = { id: 'BIGINT NOT NULL', note: 'STRING' };
    const twin = outcomes(
      upsert(columns, { type: 'debezium-json', table: 'orders' }),
      events.map((event) => message(JSON.stringify(event), '{"id":2}')),
    );
    expect(twin).toEqual([
      ['+1\ta'],
      ['+2\tb', '-1'],
      expect.stringMatching(/placeholder/),
      [],
      ['-2'],
      expect.stringMatching(/trunc/),
    ]);
    const messages = events.map((event) => message(frame(1, encode(schema, event)), frame(2, '04')));
    const definition = upsert(columns, { type: 'debezium-avro', table: 'orders' });
    expect(read(definition, [schema, record('Key', { id: 'long' })], messages)).toEqual(twin);
  });
});
