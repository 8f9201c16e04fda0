import { expect, test } from 'vitest';
import type { Definition } from '../../changelog/pipeline.js';
import { parseType } from '../../changelog/type-parser.js';
import { decodeAll, define, jsonMessage, outcomes, pack } from './decoding.js';

/** Each column is a type and a path. */
function withPaths(paths: Record<string, [string, string]>, changes: Partial<Definition> = {}): Definition {
  const columns = Object.entries(paths).map(([name, [type, path]]) => ({
    name,
    type: parseType(type),
    read: { path: path.split('.') },
  }));
  return define({}, { columns, ...changes });
}

const PEOPLE: Record<string, [string, string]> = {
  id: ['INT', 'user.id'],
  city: ['STRING', 'at.city'],
  lat: ['INT', 'at.geo.lat'],
};
const ann = { user: { id: 1 }, at: { city: 'Rome', geo: { lat: 41 } } };
const read = (changes: Partial<Definition>, ...parts: Parameters<typeof jsonMessage>) =>
  outcomes(withPaths(PEOPLE, { key: ['id'], ...changes }), [jsonMessage(...parts)])[0];

test('columns take their values from inside the row, and a null or absent parent gives NULL', () => {
  expect(read({}, ann)).toEqual(['+1\tRome\t41']);
  expect(read({}, { ...ann, at: { city: 'Rome', geo: null } })).toEqual(['+1\tRome']);
  for (const at of [null, undefined, {}]) expect(read({}, { ...ann, at })).toEqual(['+1']);
});

test('a parent that is no object is refused, unless the column is not needed', () => {
  expect(read({}, { ...ann, at: 'Rome' })).toBe('city: has "Rome" where its read.path needs an object.');
  expect(read({}, { ...ann, at: { geo: [41] } })).toMatch(/^lat: has "\[41]" where/);
  expect(read({ format: { type: 'debezium-json' }, changelog: 'upsert' }, { before: { ...ann, at: '' }, op: 'd' })).toEqual([
    '-1',
  ]);
});

test('a column may take the whole of an object that others look into', () => {
  const definition = withPaths({ lat: ['INT', 'geo.lat'], geo: ['MAP<STRING, INT>', 'geo'] });
  expect(outcomes(definition, [jsonMessage({ geo: { lat: 41 } })])).toEqual([['+41\t["lat",41]']]);
});

test('a long value that many columns read has room', () => {
  const text = 'x'.repeat(100_000);
  const definition = withPaths({ a: ['STRING', 'v'], b: ['STRING', 'v'], c: ['STRING', 'v'], d: ['STRING', 'v'] });
  expect(outcomes(definition, [jsonMessage({ v: text })])).toEqual([[`+${Array(4).fill(text).join('\t')}`]]);
});

test('what an old value of a changed field lacks was NULL, and an unchanged field is as in the new row', () => {
  const old = { at: { city: 'Oslo' } };
  expect(read({ format: { type: 'maxwell-json' } }, { type: 'update', data: ann, old })).toEqual(['-1\tOslo', '+1\tRome\t41']);
  expect(read({ format: { type: 'canal-json' } }, { type: 'UPDATE', data: [ann, ann], old: [{ user: { id: 2 } }, old] })).toEqual(
    [...['-2\tRome\t41', '+1\tRome\t41'], ...['-1\tOslo', '+1\tRome\t41']],
  );
});

test("a message's key has a key column at the same path, or is its bare value", () => {
  for (const key of [{ user: { id: 7 } }, '7']) expect(read({ changelog: 'upsert' }, null, key)).toEqual(['-7']);
  expect(read({ changelog: 'upsert' }, null, { id: 7 })).toMatch(/has no key to say which/);
});

test('a placeholder for a parent stands for all that is inside it', () => {
  const at = { __debezium_unavailable_value: '__debezium_unavailable_value' };
  const { results } = decodeAll(withPaths(PEOPLE, { key: ['id'], changelog: 'upsert' }), pack([jsonMessage({ ...ann, at })]));
  expect(results).toMatchObject([{ changes: [{ row: '1\t\\U\t\\U' }], letter: { surprise: 'partial' } }]);
});

test("only a row's own fields are reported as unknown", () => {
  const value = { ...ann, city: 'Oslo', at: { zip: 1 } };
  expect(decodeAll(withPaths(PEOPLE), pack([jsonMessage(value)])).unknownFields).toEqual(['city']);
});
