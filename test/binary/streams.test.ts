import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Definition } from '../../changelog/pipeline.js';
import { CLICKHOUSE, decodeAll, message, outcomes, pack } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { load, refusal, yamlWith } from '../config/loading.js';

const hex = (text: string) => Buffer.from(text, 'hex');
const long = (value: number | bigint) => hex(BigInt.asUintN(64, BigInt(value)).toString(16).padStart(16, '0'));
const joined = (...parts: (string | Buffer)[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));

const TEN = Date.parse('2025-03-01T10:00:00Z');
const SEQUENCE = hex('00000000');

const yaml = (format: object, settings: object = {}) =>
  yamlWith({
    from: { kcat: 'in.jsonl' },
    format: { type: 'kafka-streams', key: 'string', value: 'long', ...format },
    changelog: 'upsert',
    key: ['k'],
    columns: { k: 'STRING', v: 'BIGINT' },
    ...settings,
  });
const table = (format: object, settings: object = {}): Definition => load(yaml(format, settings)).pipelines[0].definition;
const windowed = (kind: string, key = 'string', type = 'STRING') =>
  table(
    { key, windowed: kind },
    {
      key: ['k', 'window_start', 'window_end'],
      columns: { k: type, window_start: 'BIGINT', window_end: 'BIGINT', v: 'BIGINT' },
      ...(kind === 'time' && { window: { start: 'window_start', size: '1s' } }),
    },
  );

describe('serdes', () => {
  test.each([
    ['string', 'STRING', joined('é"\\\n😀\ufffd'), '"é\\"\\\\\\n😀\ufffd"'],
    ['string', 'STRING', joined(''), '""'],
    ['string', 'STRING', joined('{"k":1}'), '"{\\"k\\":1}"'],
    ['long', 'BIGINT', hex('8000000000000000'), '-9223372036854775808'],
    ['long', 'BIGINT', hex('0020000000000001'), '9007199254740993'],
    ['integer', 'INT', hex('fffffffe'), '-2'],
    ['short', 'SMALLINT', hex('8000'), '-32768'],
    ['double', 'DOUBLE', hex('400921fb54442d18'), '3.141592653589793'],
    ['double', 'DOUBLE', hex('fff0000000000000'), '"-Infinity"'],
    ['double', 'DOUBLE', hex('8000000000000000'), '-0'],
    ['float', 'FLOAT', hex('4048f5c3'), '3.14'],
    ['float', 'FLOAT', hex('7fc00000'), '"NaN"'],
    ['boolean', 'BOOLEAN', hex('01'), 'true'],
    ['boolean', 'BOOLEAN', hex('00'), 'false'],
    ['uuid', 'STRING', joined('123e4567-e89b-12d3-a456-426614174000'), '"123e4567-e89b-12d3-a456-426614174000"'],
    ['bytes', 'BYTES', hex('00ff000000000000000001'), '"AP8AAAAAAAAAAAE="'],
    ['json', 'BIGINT', joined(' 9007199254740993 '), '9007199254740993'],
  ])('%s into %s gives the row that its JSON gives, as key and as value', (serde, type, bytes, json) => {
    const definition = table({ key: serde, value: serde }, { columns: { k: type, v: type } });
    const twin = outcomes({ ...definition, format: { type: 'json' } }, [
      message(`{"k":${json},"v":${json}}`),
      message(null, `{"k":${json}}`),
    ]);
    expect(twin).toEqual([[expect.stringMatching(/^\+/)], [expect.stringMatching(/^-/)]]);
    expect(outcomes(definition, [message(bytes, bytes), message(null, bytes)])).toEqual(twin);
  });

  test.each([
    [{}, message(hex('00000007'), 'a'), /4-byte value .* integer or float/],
    [{}, message('12345', 'a'), /set format.value to string/],
    [{}, message('{"n":1}', 'a'), /set format.value to json/],
    [{}, message(hex('00000000010203'), 'a'), /format: avro/],
    [{}, message(long(1), long(5)), /8-byte key .* long or double/],
    [{}, message(long(1), hex('61ff62')), /serde string does not write/],
    [{}, message(long(1), null), /has no key/],
    [{ value: 'string' }, message(long(1), 'a'), /8-byte value .* long or double/],
    [{ value: 'json' }, message('1,"k":"b"', 'a'), /has a value that is not valid JSON/],
    [{ key: 'uuid' }, message(long(1), 'x'.repeat(36)), /set format.key to string/],
    [{ key: 'boolean' }, message(long(1), hex('02')), /serde boolean does not write/],
  ])('bytes of another serde are a bad record that names it (%#)', (format, input, reason) => {
    expect(outcomes(table(format), [input], CLICKHOUSE)).toEqual([expect.stringMatching(reason)]);
  });

  test('a dead letter for its value still tells its key', () => {
    const { results } = decodeAll(table({}), pack([message(hex('01'), 'a'), message(long(1), null)]));
    expect(results.map(({ letter }) => letter?.keyPatterns)).toEqual([[['a']], []]);
  });

  test('a long is a time where read.as says how', () => {
    const definition = table({}, { columns: { k: 'STRING', v: 'TIMESTAMP(3)' }, read: { v: { as: 'epoch-millis' } } });
    expect(outcomes(definition, [message(long(TEN), 'a')])).toEqual([['+a\t2025-03-01 10:00:00']]);
  });
});

describe('JSON objects', () => {
  const settings = { key: ['a', 'b'], columns: { a: 'STRING', b: 'INT', n: 'BIGINT', s: 'STRING' } };
  const definition = table({ key: 'json', value: 'json' }, settings);

  test("fill columns by name, and the message's key wins over the value's", () => {
    const key = '{"b":1,"a":"é"}';
    const values = ['{"n":2,"s":"x"}', ' { } ', '{"s":"é","b":null,"n":3,"a":"other"}', null];
    expect(
      outcomes(
        definition,
        values.map((value) => message(value, key)),
      ),
    ).toEqual([['+é\t1\t2\tx'], ['+é\t1'], ['+é\t1\t3\té'], ['-é\t1']]);
  });

  test("may be in Kafka Connect's wrapper", () => {
    expect(outcomes(definition, [message('{"schema":null,"payload":{"n":2}}', '{"a":"x","b":1}')])).toEqual([['+x\t1\t2']]);
  });

  test('a field of the key that has no column is told, and a key with none of its columns is refused', () => {
    const { results, unknownFields } = decodeAll(
      definition,
      pack([message('{}', '{"a":"x","b":1,"c":2}'), message('{}', '{"c":2}'), message('{}', '7'), message('7', '{"a":"x"}')]),
    );
    expect(unknownFields).toEqual(['c']);
    expect(results.map(({ letter }) => letter?.reason)).toEqual([
      undefined,
      expect.stringMatching(/key that is no JSON object with the fields a, b/),
      expect.stringMatching(/key that is no JSON object/),
      expect.stringMatching(/value that is no JSON object with the fields n, s/),
    ]);
  });
});

describe('windows', () => {
  test("a time window's end comes from its size, in or out of the key", () => {
    const definition = table(
      { key: 'json', value: 'json', windowed: 'time' },
      {
        key: ['k', 'from'],
        columns: { k: 'STRING', from: 'TIMESTAMP_LTZ(3)', to: 'TIMESTAMP(3)', v: 'BIGINT' },
        window: { start: 'from', end: 'to', size: '5m' },
      },
    );
    const key = joined('{"k":"a"}', long(TEN + 1));
    expect(
      outcomes(
        definition,
        ['{"v":3}', '3', '{"to":1,"v":3}', ' { } ', null].map((value) => message(value, key)),
      ),
    ).toEqual([
      ...Array(3).fill(['+a\t2025-03-01 10:00:00.001\t2025-03-01 10:05:00.001\t3']),
      ['+a\t2025-03-01 10:00:00.001\t2025-03-01 10:05:00.001'],
      ['-a\t2025-03-01 10:00:00.001'],
    ]);
  });

  test('a session has its end before its start', () => {
    const keys = [joined('a', long(TEN + 7), long(TEN)), joined('a', long(TEN), long(TEN + 7))];
    expect(
      outcomes(
        windowed('session'),
        keys.map((key) => message(long(2), key)),
      ),
    ).toEqual([[`+a\t${TEN}\t${TEN + 7}\t2`], expect.stringMatching(/ends before it starts/)]);
  });

  test.each([
    ['string', 'STRING', fc.stringMatching(/^[a-z]{1,20}$/).map((text) => joined(text))],
    ['long', 'BIGINT', fc.bigInt(0n, 1n << 50n).map(long)],
  ])('a %s key is read in its own layout, and in any other is refused with the fix', (serde, type, anyKey) => {
    const readers = {
      plain: table({ key: serde }, { columns: { k: type, v: 'BIGINT' } }),
      time: windowed('time', serde, type),
      session: windowed('session', serde, type),
    };
    const fixes = { plain: /Remove format.windowed/, time: /windowed: time/, session: /windowed: session/, store: /changelog/ };
    // The last has four low bytes that, with a sequence number after them, pass for a time.
    const anyStart = fc.oneof(fc.constantFrom(0, 60_000, TEN, 405 * 2 ** 32 + 400), fc.integer({ min: 0, max: 2 * TEN }));
    const property = fc.property(anyKey, anyStart, (key, start) => {
      const time = long(start);
      const keys = { plain: key, time: joined(key, time), session: joined(key, time, time), store: joined(key, time, SEQUENCE) };
      for (const [declared, definition] of Object.entries(readers)) {
        for (const [layout, bytes] of Object.entries(keys)) {
          const [outcome] = outcomes(definition, [message(long(1), bytes)], CLICKHOUSE);
          if (layout !== declared) expect(outcome).toMatch(fixes[layout as keyof typeof fixes]);
          else expect(outcome).toEqual([expect.stringContaining(layout === 'plain' ? '\t1' : `\t${start}\t`)]);
        }
      }
    });
    fc.assert(property, { seed, numRuns: 40 });
  });

  test("a store's changelog is refused with keys of any bytes too", () => {
    const keys = [TEN, 405 * 2 ** 32 + 400].map((start) => joined(hex('ff'), long(start), SEQUENCE));
    const good = joined(hex('00000000'), long(TEN));
    expect(
      outcomes(
        windowed('time', 'bytes', 'BYTES'),
        [...keys, good].map((key) => message(long(1), key)),
      ),
    ).toEqual([
      expect.stringMatching(/store's changelog/),
      expect.stringMatching(/store's changelog/),
      [expect.stringContaining(`\t${TEN}\t`)],
    ]);
  });
});

describe('the configuration', () => {
  const times = { key: ['k', 'window_start'], columns: { k: 'STRING', window_start: 'TIMESTAMP(3)', v: 'BIGINT' } };
  const withEnd = { ...times, columns: { ...times.columns, window_end: 'BIGINT' } };

  test('needs no window where the columns have the usual names', () => {
    expect(table({ windowed: 'time' }, times).format).toMatchObject({ window: { kind: 'time', start: 'window_start' } });
  });

  test.each([
    [{ value: undefined }, {}, /must name the serdes/],
    [{}, { from: { file: 'in' } }, /has no keys/],
    [{}, { changelog: 'retract' }, /must be upsert/],
    [{}, times, /has k and window_start for the record's key.*format.windowed/],
    [{}, { columns: { k: 'STRING', v: 'BIGINT', w: 'BIGINT' } }, /has v and w for the record's value/],
    [{}, { columns: { k: 'STRING' } }, /no column for the record's value/],
    [{ value: 'double' }, {}, /is BIGINT, which the value's serde double does not fill. Declare it DOUBLE/],
    [{ key: 'bytes' }, {}, /Declare it BYTES/],
    [{}, { read: { v: { path: 'a.b' } } }, /the serde long has none/],
    [{ windowed: 'time' }, {}, /Add window_start: TIMESTAMP_LTZ\(3\)/],
    [{ windowed: 'time' }, { ...times, key: ['k'] }, /lacks window_start/],
    [{ windowed: 'time' }, { ...times, key: ['window_start'] }, /no column for the record's key/],
    [{ windowed: 'time' }, { ...times, columns: { ...times.columns, window_start: 'INT' } }, /or BIGINT/],
    [{ windowed: 'time' }, { ...times, read: { window_start: { as: 'epoch-micros' } } }, /the key's window fills/],
    [{ windowed: 'time' }, withEnd, /needs the window's size/],
    [{ windowed: 'time' }, { ...times, window: { start: 'window_start', end: 'window_start', size: '1m' } }, /both its start/],
    [{ windowed: 'session' }, withEnd, /lacks window_end/],
    [{ windowed: 'session' }, { ...withEnd, window: { start: 'window_start', size: '1m' } }, /not for sessions/],
  ])('that does not fit the serdes is refused with the fix (%#)', (format, settings, problem) => {
    expect(refusal(yaml(format, settings))).toMatch(problem);
  });
});
