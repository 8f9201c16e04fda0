import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Format } from '../../changelog/format.js';
import { Scanner } from '../../changelog/json/scanner.js';
import { decodeAll, define, jsonMessage, message, outcomes, pack, reader } from './decoding.js';

const FLAT: Format = { type: 'json' };
const DEBEZIUM: Format = { type: 'debezium-json' };
const ann = { id: 1, name: 'ann' };

const struct = (fields: Record<string, object>) => ({
  type: 'struct',
  fields: Object.entries(fields).map(([field, own]) => ({ ...own, field })),
});
const decimal = (scale: number) => ({
  type: 'bytes',
  name: 'org.apache.kafka.connect.data.Decimal',
  parameters: { scale: `${scale}` },
});
const DAYS = { type: 'int32', name: 'io.debezium.time.Date' };
const schema = struct({ id: { type: 'int32' } });

describe("Kafka Connect's wrapper around a value", () => {
  test('needs no setting, however it is laid out', () => {
    const payload = { after: ann, op: 'c' };
    const layouts = [{ schema, payload }, { payload }, { schema: null, payload }, { payload, schema }];
    const texts = layouts.flatMap((layout) => [JSON.stringify(layout), `\ufeff ${JSON.stringify(layout, undefined, 2)}\r\n`]);
    const definition = define({ id: 'INT', name: 'STRING' }, { format: DEBEZIUM });
    expect(
      outcomes(
        definition,
        [...texts, ...texts].map((text) => message(text)),
      ),
    ).toEqual(Array(16).fill(['+1\tann']));
  });

  const row = struct({ net: decimal(2) });
  const net = { net: '1234' };
  test.each<[Format, object, object]>([
    [FLAT, row, net],
    [DEBEZIUM, struct({ before: row, after: row }), { after: net, op: 'c' }],
    [{ type: 'ogg-json' }, struct({ after: row }), { after: net, op_type: 'I' }],
    [{ type: 'maxwell-json' }, struct({ data: row }), { data: net, type: 'insert' }],
    [{ type: 'canal-json' }, struct({ data: { type: 'array', items: row } }), { data: [net], type: 'INSERT' }],
    [{ type: 'changelog-json' }, struct({ data: row }), { data: net, op: '+I' }],
    [{ type: 'tuple-json', trueMeans: 'add' }, struct({ f1: row }), { f0: true, f1: net }],
  ])('has its logical types applied in %j, and to no other message', (format, schema, payload) => {
    const messages = [payload, payload, { schema, payload }, { schema, payload }, { payload }].map((value) => jsonMessage(value));
    expect(outcomes(define({ net: 'DECIMAL(9,2)' }, { format }), messages).flat()).toEqual([
      '+1234',
      '+1234',
      '+-26588.24',
      '+-26588.24',
      '+1234',
    ]);
  });

  test('follows each schema, among more than are remembered', () => {
    const scales = Array.from({ length: 600 }, (_, n) => n % 200);
    const messages = scales.map((scale) => jsonMessage({ schema: struct({ v: decimal(scale) }), payload: { v: 'AQ==' } }));
    const doubles = outcomes(define({ v: 'DOUBLE' }), messages).map(([row]) => Buffer.from(row.slice(1), 'hex').readDoubleBE());
    expect(doubles).toEqual(scales.map((scale) => Number(`1e-${scale}`)));
  });

  test('is not scanned again once it is known', () => {
    const scanPart = vi.spyOn(Scanner.prototype, 'scanPart');
    onTestFinished(() => scanPart.mockRestore());
    const messages = [1, 22, 333].map((id) => jsonMessage({ schema, payload: { id } }));
    expect(outcomes(define({ id: 'INT' }), messages).flat()).toEqual(['+1', '+22', '+333']);
    // The first message's schema and payload, and that payload's fields.
    expect(scanPart).toHaveBeenCalledTimes(3);
  });

  test("leaves a null as it is, whatever the schema's default", () => {
    const schema = struct({ name: { type: 'string', optional: true, default: 'nobody' } });
    expect(reader(FLAT, 'retract')({ schema, payload: { id: 1, name: null } })).toEqual(['+1']);
  });

  test('is a tombstone when its payload is null', () => {
    expect(reader(DEBEZIUM, 'upsert')({ schema: null, payload: null }, { id: 1 })).toEqual(['-1']);
    expect(reader(DEBEZIUM, 'retract')({ schema, payload: null })).toEqual([]);
  });

  test("has its row's unknown fields reported, and not its own", () => {
    const values = [{ payload: { id: 1, extra: 1 } }, { schema, payload: { id: 1 } }, { payload: { inner: 1 }, id: 2 }];
    const { unknownFields } = decodeAll(define({ id: 'INT' }), pack(values.slice(0, 2).map((value) => jsonMessage(value))));
    expect(unknownFields).toEqual(['extra']);
    expect(decodeAll(define({ id: 'INT' }), pack(values.map((value) => jsonMessage(value)))).unknownFields).toEqual([
      'extra',
      'payload',
    ]);
  });

  test('is not guessed at beside other fields, nor read as a row of NULLs', () => {
    expect(reader(FLAT, 'retract')({ schema, payload: ann, topic: 'a' })).toMatch(
      /has a payload but none of the columns.*read\.path/,
    );
    expect(reader(FLAT, 'upsert')(null, { payload: ann, topic: 'a' })).toMatch(/has a key with a payload but no key column/);
  });
});

describe('a column called payload or schema', () => {
  const read = (types: Record<string, string>, values: object[]) =>
    outcomes(
      define(types),
      values.map((value) => jsonMessage(value)),
    ).flat();

  test('is read from a bare row and from a wrapped one', () => {
    const values = [{ payload: 'x' }, { schema, payload: { payload: 'y' } }, { payload: 'z', id: 1 }, { payload: null }];
    expect(read({ payload: 'STRING', id: 'INT' }, values)).toEqual(['+x', '+y', '+z\t1', '+\\N']);
  });

  test('is read when the row has nothing but the two', () => {
    const row = { schema: 'public', payload: 'x' };
    const values = [row, { schema: null, payload: 'y' }, { schema: struct({ payload: { type: 'string' } }), payload: row }];
    expect(read({ schema: 'STRING', payload: 'STRING' }, values)).toEqual(['+public\tx', '+\\N\ty', '+public\tx']);
  });
});

describe('the wrapper around a key', () => {
  const read = reader(FLAT, 'upsert', { id: 'DATE', name: 'STRING' });
  const key = { schema: struct({ id: DAYS }), payload: { id: 1 } };

  test('has a schema of its own', () => {
    expect(read(null, key)).toEqual(['-1970-01-02']);
    expect(read({ name: 'ann' }, key)).toEqual(['+1970-01-02\tann']);
    const millis = struct({ id: { type: 'int64', name: 'io.debezium.time.Timestamp' } });
    expect(read({ schema: millis, payload: { name: 'ann' } }, key)).toEqual(['+1970-01-02\tann']);
    expect(read({ schema: millis, payload: { id: 0 } }, key)).toEqual(['+1970-01-01']);
  });

  test('may hold a primitive, or nothing', () => {
    expect(read(null, { schema: DAYS, payload: 1 })).toEqual(['-1970-01-02']);
    expect(read(null, { payload: '2026-03-01' })).toEqual(['-2026-03-01']);
    expect(read(null, { schema: DAYS, payload: null })).toMatch(/has no key to say which/);
  });

  test("gives a dead letter's key pattern", () => {
    const definition = define({ id: 'DATE', n: 'INT' }, { changelog: 'upsert', key: ['id'] });
    expect(decodeAll(definition, pack([jsonMessage({ n: 'x' }, key)])).results[0].letter?.keyPatterns).toEqual([['1970-01-02']]);
  });
});
