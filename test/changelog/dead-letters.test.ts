import { describe, expect, test } from 'vitest';
import type { Definition } from '../../changelog/pipeline.js';
import { CLICKHOUSE, decodeAll, define, message, outcomes, pack, POSTGRES } from './decoding.js';

const COLUMNS = { n: 'INT NOT NULL', shop: 'STRING', id: 'INT' };
const flat = define(COLUMNS, { key: ['shop', 'id'] });
const debezium: Definition = { ...flat, format: { type: 'debezium-json' } };

function letterOf(definition: Definition, value: string | null, key: string | null = null) {
  return decodeAll(definition, pack([message(value, key)])).results[0].letter;
}

describe('a dead letter', () => {
  test('has its bytes, position, column and reason, and outlives the buffer that it was read from', () => {
    const value = '{"shop":"a","id":1,"n":"many"}';
    const messages = pack([message('{"n":1}'), message(value, 'k')]);
    const { letter } = decodeAll(flat, messages).results[1];
    messages.bytes.fill(0);
    expect(letter).toEqual({
      partition: 2,
      offset: 101,
      timestamp: 5001,
      key: Buffer.from('k'),
      value: Buffer.from(value),
      column: 'n',
      reason: 'n: "many" is not a number.',
      keyPatterns: [['a', '1']],
    });
  });

  test('tells a tombstone from an empty value', () => {
    expect(letterOf(flat, null)).toMatchObject({ key: null, value: null });
    expect(letterOf(flat, '', '')).toMatchObject({ key: Buffer.alloc(0), value: Buffer.alloc(0) });
  });

  test('takes both halves of an update with it, and leaves its neighbours whole', () => {
    const values = ['{"op":"c","after":{"n":1}}', '{"op":"u","before":{"n":1},"after":{"n":1.5}}', '{"op":"c","after":{"n":2}}'];
    const { results } = decodeAll(debezium, pack(values.map((value) => message(value))));
    expect(results.map(({ changes }) => changes.map(({ row }) => row))).toEqual([['\\N\t\\N\t1'], [], ['\\N\t\\N\t2']]);
  });

  test('is made of a message that the source could not unwrap, whatever its bytes', () => {
    const messages = { ...pack([message('{"n":1}')]), unreadable: new Map([[0, 'is not a line of kcat -J']]) };
    expect(decodeAll(flat, messages).results).toMatchObject([
      { changes: [], letter: { reason: 'The record is not a line of kcat -J.', column: null, keyPatterns: [] } },
    ]);
  });
});

describe('the reason', () => {
  test.each([
    [' ', 'The record is not valid JSON: it ends too soon.'],
    ['{"op":"c","after":{"n":1', 'The record is not valid JSON: it ends too soon.'],
    ['{"op":"c",}', 'The record is not valid JSON at byte 11: "}".'],
    ['{"n":NaN}', 'The record is not valid JSON at byte 6: "NaN}".'],
    ['{"op":"m"}{}', 'The record is not valid JSON at byte 11: "{}".'],
    ['[]', 'The record is not a JSON object.'],
    ['null', 'The record is not a JSON object.'],
    ['{"op":"x"}', 'The record has the unknown op "x".'],
    ['{"op":"c","after":null}', 'The record has no "after" row.'],
    ['{"op":"c","op":"d"}', 'The record has the field "op" twice.'],
    ['{"op":"c","after":{"n":1,"\\u006e":2}}', 'The record has the field "n" twice.'],
    ['{"op":"c","after":{}}', 'n: is missing, but is declared NOT NULL.'],
    ['{"op":"c","after":{"n":null}}', 'n: is null, but is declared NOT NULL.'],
  ])('for %j is: %s', (value, reason) => {
    expect(letterOf(debezium, value)?.reason).toBe(reason);
  });

  test('for endless nesting comes before the stack runs out', () => {
    expect(letterOf(flat, `{"x":${'['.repeat(100_000)}`)?.reason).toBe('The record is nested more than 200 deep.');
  });

  test('quotes only the start of a long value, with no control character', () => {
    expect(letterOf(flat, `{"n":"${'x'.repeat(5000)}"}`)?.reason).toBe(`n: "${'x'.repeat(60)}"… is not a number.`);
    expect(letterOf(flat, '\0\n')?.reason).toBe('The record is not valid JSON at byte 1: "\\u0000\\n".');
  });

  test('for a key too long to index counts its bytes, and applies only to a keyed table in Postgres', () => {
    const keyed = define({ k: 'STRING' }, { key: ['k'] });
    const [longest, tooLong] = ['é'.repeat(1000), `${'é'.repeat(1000)}x`];
    const messages = [longest, tooLong].map((k) => message(JSON.stringify({ k })));
    expect(outcomes(keyed, messages, POSTGRES)).toEqual([
      [`+${longest}`],
      'The record has a key of 2001 bytes, and Postgres can index 2000.',
    ]);
    expect(outcomes(keyed, messages, CLICKHOUSE)[1]).toEqual([`+${tooLong}`]);
    expect(outcomes({ ...keyed, key: [] }, messages, POSTGRES)[1]).toEqual([`+${tooLong}`]);
  });
});

describe('the key patterns', () => {
  test('are canonical cells, with null for one that cannot be read', () => {
    expect(letterOf(flat, '{"shop":"a\\tb","id":1E+2}')?.keyPatterns).toEqual([['a\\tb', '100']]);
    expect(letterOf(flat, '{"shop":"a","id":"x","n":1}')?.keyPatterns).toEqual([['a', null]]);
    expect(letterOf(flat, '{"shop":null,"id":1}')?.keyPatterns).toEqual([['\\N', '1']]);
  });

  test('name both keys of an update', () => {
    expect(letterOf(debezium, '{"op":"u","before":{"shop":"a","id":1},"after":{"shop":"b","id":2}}')?.keyPatterns).toEqual([
      ['a', '1'],
      ['b', '2'],
    ]);
  });

  test("use the message's key where the value has none", () => {
    expect(letterOf({ ...flat, changelog: 'upsert' }, '{"n":"x"}', '{"shop":"a","id":1}')?.keyPatterns).toEqual([['a', '1']]);
  });

  test("use the message's key for a row that was not reached before the fault", () => {
    const update = '{"op":"u","before":{"shop":"a"},"after":{"shop":"b","n":1}}';
    expect(letterOf(debezium, update, '{"id":1}')?.keyPatterns).toEqual([
      ['a', '1'],
      ['b', '1'],
    ]);
  });

  test('cover the whole row where there is no key, and claim nothing for a placeholder', () => {
    const keyless = define(COLUMNS);
    expect(letterOf(keyless, '{"n":"x","shop":"a"}')?.keyPatterns).toEqual([[null, 'a', '\\N']]);
    expect(letterOf(keyless, '{"n":1,"shop":"__debezium_unavailable_value","id":2}')?.keyPatterns).toEqual([['1', null, '2']]);
  });

  test('are left out when they would match every key, or when the JSON is broken', () => {
    expect(letterOf(flat, '{"shop":[],"id":"x","n":1}')?.keyPatterns).toEqual([]);
    expect(letterOf(flat, '{"shop":"a","id":1,')?.keyPatterns).toEqual([]);
  });
});
