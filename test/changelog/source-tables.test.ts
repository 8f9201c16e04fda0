import { expect, test } from 'vitest';
import type { Format } from '../../changelog/format.js';
import { decodeAll, define, jsonMessage, pack, reader } from './decoding.js';

const debezium = (table?: string): Format => ({ type: 'debezium-json', table });
const row = { id: 1 };
const from = (table: string, more: object = {}) => ({
  after: row,
  source: { db: 'shop', schema: 'eu', table },
  op: 'c',
  ...more,
});

function decode(format: Format, values: (object | null)[]) {
  const definition = define({ id: 'INT' }, { format, changelog: 'upsert', key: ['id'] });
  const { results, ...told } = decodeAll(definition, pack(values.map((value) => jsonMessage(value, row))));
  return { outcomes: results.map(({ changes, letter }) => letter?.surprise ?? letter?.reason ?? changes.length), ...told };
}

test.each([
  ['debezium-json', from('orders')],
  ['canal-json', { data: [row], database: 'eu', table: 'orders', type: 'INSERT' }],
  ['maxwell-json', { database: 'eu', table: 'orders', type: 'insert', data: row }],
  ['ogg-json', { table: 'eu.orders', op_type: 'I', after: row }],
  ['changelog-json', { data: row, op: '+I', database: 'eu', table: 'orders' }],
] as const)('%s keeps the table that is named, with or without its schema', (type, value) => {
  const isKept = (table: string) => reader({ type, table }, 'retract')(value).length === 1;
  expect(['orders', 'eu.orders', 'us.orders', 'rders', 'Orders', 'eu'].filter(isKept)).toEqual(['orders', 'eu.orders']);
});

test('a name may have its database, and a message may lack its schema', () => {
  for (const table of ['shop.eu.orders', 'shop.orders']) expect(decode(debezium(table), [from('orders')]).outcomes).toEqual([1]);
  expect(decode(debezium('eu.orders'), [{ after: row, source: { table: 'orders' }, op: 'c' }]).outcomes).toEqual([1]);
  expect(decode(debezium('orders'), [{ after: row, source: { table: 'eu.orders' }, op: 'c' }]).outcomes).toEqual([1]);
});

test("nothing of another table's message is judged or reported, but its name once", () => {
  const other = from('users', { after: { id: 'x', email: 'a' } });
  const values = [other, other, from('users', { op: '?' }), from('users', { op: 't' }), from('orders'), from('items')];
  expect(decode(debezium('orders'), values)).toEqual({
    outcomes: [0, 0, 0, 0, 1, 0],
    unknownFields: [],
    otherTables: ['shop.eu.users', 'shop.eu.items'],
    keptTables: ['shop.eu.orders'],
  });
});

test('a new field is reported even if another table had it first', () => {
  const values = ['users', 'users', 'orders'].map((table) => from(table, { after: { id: 1, email: 'a' } }));
  expect(decode(debezium('orders'), values).unknownFields).toEqual(['email']);
});

test('a row or a truncate that names no table is refused, and a tombstone or a notice is skipped', () => {
  const refusal = expect.stringMatching(/names no table.*remove format\.table/);
  const values = [
    { after: row, op: 'c' },
    { op: 't' },
    from(''),
    from('orders', { op: 't' }),
    null,
    { payload: null },
    { op: 'm' },
  ];
  expect(decode(debezium('orders'), values).outcomes).toEqual([refusal, refusal, refusal, 'truncate', 0, 0, 0]);
});

test('with no table set, every table that changes rows is kept and told', () => {
  const values = [from('orders'), from('users'), from('orders'), from('notes', { op: 'm' }), { after: row, op: 'c' }];
  expect(decode(debezium(), values)).toMatchObject({
    outcomes: [1, 1, 1, 0, 1],
    keptTables: ['shop.eu.orders', 'shop.eu.users'],
  });
});

test('the table is found among more than are remembered', () => {
  const names = Array.from({ length: 900 }, (_, n) => `t${n % 300}`);
  const { outcomes } = decode(
    debezium('t7'),
    names.map((name) => from(name)),
  );
  expect(outcomes).toEqual(names.map((name) => Number(name === 't7')));
});
