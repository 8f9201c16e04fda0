import { describe, expect, test } from 'vitest';
import type { Format } from '../../changelog/format.js';
import type { ChangelogKind } from '../../changelog/pipeline.js';
import { decodeAll, define, message, pack } from './decoding.js';

const TEXT = '__debezium_unavailable_value';
const BASE64 = 'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==';
const REFUSED = /^body: is a placeholder.*REPLICA IDENTITY FULL/;

/** The message's changes and then its surprise, or else why it is rejected. It is read twice, the second time by its skeleton. */
function read(changelog: ChangelogKind, value: object | string, type: Format['type'] = 'debezium-json', key = ['id']) {
  const definition = define({ id: 'INT', body: 'STRING NOT NULL', n: 'INT' }, { format: { type } as Format, changelog, key });
  const one = message(typeof value === 'string' ? value : JSON.stringify(value));
  const [first, second] = decodeAll(definition, pack([one, one])).results.map(({ changes, letter }) => {
    const rows = changes.map(({ row, weight }) => `${weight > 0 ? '+' : '-'}${row}`);
    return !letter ? rows : letter.surprise ? [...rows, letter.surprise] : letter.reason;
  });
  expect(second).toEqual(first);
  return first;
}

describe.each([
  ['text', TEXT],
  ['bytes', BASE64],
  ['an array of text', [TEXT]],
  ['an array of bytes', [BASE64]],
  ['an array of UUIDs', ['b68a35a7-17ad-35b3-af2a-ae46edb4545a']],
  ['an array of numbers', [...Buffer.from(TEXT)]],
  ['an hstore', { [TEXT]: TEXT }],
  ['an hstore as text', JSON.stringify({ [TEXT]: TEXT })],
])('the placeholder for %s', (_, body) => {
  const after = { id: 1, body };

  test('leaves its cell unsent under upsert, in an envelope or in a flattened row', () => {
    expect(read('upsert', { after, op: 'u' })).toEqual(['+1\t\\U', 'partial']);
    expect(read('upsert', { ...after, n: 2 }, 'json')).toEqual(['+1\t\\U\t2', 'partial']);
    expect(read('upsert', JSON.stringify({ after, op: 'u' }, undefined, 4))).toEqual(['+1\t\\U', 'partial']);
  });

  test('is followed by the removal of a key that the update left', () => {
    expect(read('upsert', { before: { id: 9 }, after, op: 'u' })).toEqual(['+1\t\\U', '-9', 'partial']);
  });

  test('takes the value that the old row has', () => {
    const long = 'a text that is stored out of line';
    const update = { before: { id: 1, body: long }, after, op: 'u' };
    expect(read('upsert', update)).toEqual([`+1\t${long}`]);
    expect(read('retract', update)).toMatch(REFUSED);
  });

  test.each([[null], [''], ['{}'], ['a default'], [[]], [body]])(
    'does not take %j, which a partial old row has for what it lacks',
    (old) => {
      expect(read('upsert', { before: { id: 1, body: old }, after, op: 'u' })).toEqual(['+1\t\\U', 'partial']);
    },
  );

  test('is refused under retract, and in a key', () => {
    expect(read('retract', { before: after, op: 'd' })).toMatch(REFUSED);
    expect(read('retract', { after, op: 'c' })).toMatch(REFUSED);
    expect(read('upsert', { after, op: 'u' }, undefined, ['body'])).toMatch(REFUSED);
    expect(read('upsert', { before: after, op: 'd' }, undefined, ['body'])).toMatch(REFUSED);
  });

  test('does no harm in a removal', () => {
    expect(read('upsert', { before: after, op: 'd' })).toEqual(['-1']);
  });
});

test('a value that only resembles a placeholder or an unsent cell is a value', () => {
  expect(read('upsert', { id: 1, body: `${TEXT}s` }, 'json')).toEqual([`+1\t${TEXT}s`]);
  expect(read('upsert', { id: 1, body: '\\U' }, 'json')).toEqual(['+1\t\\\\U']);
  expect(read('upsert', { id: 1, body: 'x', n: [TEXT, TEXT] }, 'json')).toMatch(/^n: .* is an array/);
});
