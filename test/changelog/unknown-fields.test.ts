import type { Format } from '../../changelog/format.js';
import { expect, test } from 'vitest';
import { decodeAll, define, message, pack } from './decoding.js';

function decode(values: object[], format: Format = { type: 'json' }) {
  const messages = values.map((value) => message(JSON.stringify(value), '{"region":"eu"}'));
  return decodeAll(define({ id: 'INT' }, { format, key: ['id'] }), pack(messages));
}

test('a field with no column is reported once, and only when it has had a value', () => {
  const values = [{ id: 1, never: null, later: null }, { first: 0 }, { first: 1, later: { inner: 1 } }];
  expect(decode(values).unknownFields).toEqual(['first', 'later']);
});

test("an envelope's own fields are not reported", () => {
  expect(decode([{ after: { id: 1, extra: 1 }, op: 'c', ts_ms: 1 }], { type: 'debezium-json' }).unknownFields).toEqual(['extra']);
  expect(decode([{ id: 1, live: true }], { type: 'json', flag: { field: 'live', trueMeans: 'add' } }).unknownFields).toEqual([]);
});

test('a name is reported in a form that Postgres can store and index', () => {
  const { unknownFields } = decode([{ 'a\0b': 1, '\ud83d😀': 1, ['x'.repeat(10_000)]: 1 }]);
  expect(unknownFields).toEqual(['a\ufffdb', '\ufffd😀', `${'x'.repeat(300)}…`]);
});

test('more names than the decoder remembers are all reported, and cost no row its values', () => {
  const ids = Array.from({ length: 3000 }, (_, id) => id);
  const { results, unknownFields } = decode(ids.map((id) => ({ [`f${id}`]: 1, id })));
  expect(unknownFields).toEqual(ids.map((id) => `f${id}`));
  expect(results.map(({ changes }) => changes[0].row)).toEqual(ids.map(String));
});
