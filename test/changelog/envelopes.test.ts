import type { Format } from '../../changelog/format.js';
import { describe, expect, test } from 'vitest';
import { MAX_WEIGHT } from '../../changelog/formats/ops.js';
import type { ChangelogKind } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { decodeAll, define, message, pack, reader } from './decoding.js';

const DEBEZIUM: Format = { type: 'debezium-json' };
const FLAT: Format = { type: 'json' };
const flagged = (trueMeans: 'add' | 'retract'): Format => ({ type: 'json', flag: { field: 'flag', trueMeans } });

const ann = { id: 1, name: 'ann' };
const bob = { id: 1, name: 'bob' };

describe('debezium-json as a retract changelog', () => {
  const read = reader(DEBEZIUM, 'retract');

  test('adds on a create or a snapshot read, retracts on a delete, and does both on an update', () => {
    expect(read({ before: null, after: ann, op: 'c' })).toEqual(['+1\tann']);
    expect(read({ after: ann, op: 'r' })).toEqual(['+1\tann']);
    expect(read({ before: ann, after: null, op: 'd' })).toEqual(['-1\tann']);
    expect(read({ op: 'u', after: bob, before: ann })).toEqual(['-1\tann', '+1\tbob']);
  });

  test('takes nothing from fields of the same name elsewhere in the message', () => {
    expect(read({ id: 9, source: { op: 'd', after: bob, name: 'db' }, after: { id: 1 }, op: 'c' })).toEqual(['+1']);
  });

  test('reads an op in the other case, or escaped', () => {
    expect(read({ before: ann, op: 'D' })).toEqual(['-1\tann']);
    expect(read('{"after":{"id":1},"op":"\\u0063"}')).toEqual(['+1']);
  });

  test('refuses a change with no old row, and names the setting that would read it', () => {
    for (const op of ['u', 'd'])
      expect(read({ before: null, after: bob, op }, { id: 1 })).toMatch(/no "before" row.*changelog: upsert/);
  });

  test('skips the tombstone that follows a delete', () => {
    expect(read(null, { id: 1 })).toEqual([]);
  });

  test.each([
    ['a logical message', { op: 'm', message: { prefix: 'p', content: '' } }],
    ['the beginning of a transaction', { status: 'BEGIN', id: '7:1', event_count: null, data_collections: null }],
    ['the end of a transaction', { status: 'END', id: '7:2', event_count: 1, data_collections: [{ event_count: 1 }] }],
    ['a schema change', { source: {}, databaseName: 'shop', ddl: 'ALTER TABLE t ADD truncate_at DATE', tableChanges: [] }],
  ])('skips %s', (_, value) => {
    expect(read(value)).toEqual([]);
  });

  test.each([{ op: 't' }, { source: {}, ddl: 'TRUNCATE TABLE t' }, { source: {}, ddl: '/* nightly */\ntruncate t' }])(
    'does not pass over the truncate %j',
    (value) => {
      expect(read(value)).toMatch(/^The record is a truncate/);
    },
  );

  test.each([
    { id: 1, status: 'END' },
    { id: 1, ddl: 'x' },
    { after: ann, source: {}, ddl: null },
    { after: ann, op: null },
  ])('does not take %j, which has no op, for a notice', (value) => {
    expect(read(value)).toBe('The record has no "op" to say whether it adds or retracts.');
  });
});

describe('debezium-json as an upsert changelog', () => {
  const read = reader(DEBEZIUM, 'upsert');
  const readPair = reader(DEBEZIUM, 'upsert', { a: 'INT NOT NULL', b: 'INT', v: 'STRING NOT NULL' }, ['a', 'b']);

  test('writes only the new row of an update, however little of the old one there is', () => {
    for (const before of [ann, { id: '1.0' }, { name: 'ann' }, {}, null, undefined]) {
      expect(read({ before, after: bob, op: 'u' })).toEqual(['+1\tbob']);
    }
  });

  test('removes the old key when an update changes it', () => {
    expect(read({ before: ann, after: { ...ann, id: 2 }, op: 'u' })).toEqual(['+2\tann', '-1']);
    expect(read({ before: { id: null }, after: ann, op: 'u' })).toEqual(['+1\tann', '-\\N']);
  });

  test('takes the parts of the key that an old row does not know to be unchanged', () => {
    const after = { a: 1, b: 2, v: 'x' };
    expect(readPair({ before: { a: 9 }, after, op: 'u' })).toEqual(['+1\t2\tx', '-9\t2']);
    expect(readPair({ before: { a: null, b: 2 }, after, op: 'u' })).toEqual(['+1\t2\tx']);
  });

  test('needs only the key of a deleted row, even where other columns are NOT NULL', () => {
    expect(readPair({ before: { a: 1, b: 2, v: null }, op: 'd' })).toEqual(['-1\t2']);
  });

  test("fills a delete's key from the message's key", () => {
    expect(read({ before: null, after: null, op: 'd' }, { id: 1 })).toEqual(['-1']);
    expect(readPair({ before: { a: 1, b: null }, op: 'd' }, { b: 2, a: 9 })).toEqual(['-1\t2']);
  });

  test('removes the key of a tombstone', () => {
    expect(readPair(null, { b: 2, a: 1 })).toEqual(['-1\t2']);
  });

  test('refuses a removal that has no key anywhere', () => {
    const refusals = [read(null), read(null, { other: 1 }), read({ before: { name: 'ann' }, op: 'd' }), readPair(null, '1')];
    expect(refusals).toEqual(Array(4).fill('The record removes a row, but has no key to say which.'));
  });
});

describe("Materialize's envelope, which has no op", () => {
  const read = reader(DEBEZIUM, 'retract');

  test('does what its two sides show', () => {
    expect(read({ before: null, after: ann })).toEqual(['+1\tann']);
    expect(read({ before: ann, after: bob })).toEqual(['-1\tann', '+1\tbob']);
    expect(read({ before: bob, after: null })).toEqual(['-1\tbob']);
  });

  test.each([{ after: ann }, { before: ann }, { before: null, after: null }, { before: 'x', after: ann }])(
    'is not seen in %j',
    (value) => {
      expect(read(value)).toBe('The record has no "op" to say whether it adds or retracts.');
    },
  );
});

describe('ogg-json', () => {
  const read = reader({ type: 'ogg-json' }, 'retract');

  test('inserts, updates and deletes by op_type, and does not pass over a truncate', () => {
    expect(read({ table: 'S.T', op_type: 'I', after: ann })).toEqual(['+1\tann']);
    expect(read({ op_type: 'U', before: ann, after: bob })).toEqual(['-1\tann', '+1\tbob']);
    expect(read({ op_type: 'D', before: bob, after: null })).toEqual(['-1\tbob']);
    expect(read({ op_type: 'T' })).toMatch(/is a truncate/);
  });
});

describe('changelog-json', () => {
  test.each([
    ['+I', '+1\tann', '+1\tann'],
    ['+U', '+1\tann', '+1\tann'],
    ['-U', '-1\tann', '-1'],
    ['-D', '-1\tann', '-1'],
  ])('reads %s', (op, ifRetract, ifUpsert) => {
    expect(reader({ type: 'changelog-json' }, 'retract')({ data: ann, op })).toEqual([ifRetract]);
    expect(reader({ type: 'changelog-json' }, 'upsert')({ data: ann, op })).toEqual([ifUpsert]);
  });
});

describe('maxwell-json', () => {
  const MAXWELL: Format = { type: 'maxwell-json' };
  const read = reader(MAXWELL, 'retract');

  test('takes what `old` leaves out from the new row, and keeps a null that it states', () => {
    expect(read({ type: 'update', data: bob, old: { name: 'ann' } })).toEqual(['-1\tann', '+1\tbob']);
    expect(read({ type: 'update', data: bob, old: { name: null } })).toEqual(['-1', '+1\tbob']);
    expect(read({ type: 'update', data: bob })).toMatch(/no "old" row/);
  });

  test('has a deleted row in `data`', () => {
    expect(read({ type: 'delete', data: ann })).toEqual(['-1\tann']);
    expect(reader(MAXWELL, 'upsert')({ type: 'delete', data: ann })).toEqual(['-1']);
  });

  test('adds the rows of a bootstrap, and skips its beginning and end', () => {
    expect(read({ type: 'bootstrap-insert', data: ann })).toEqual(['+1\tann']);
    for (const type of ['bootstrap-start', 'bootstrap-complete']) expect(read({ type, data: {} })).toEqual([]);
  });

  test('does not take the old definition of an altered table for a row with new fields', () => {
    const altered = JSON.stringify({ type: 'table-alter', old: { charset: 'utf8', columns: [] }, def: {} });
    const { results, unknownFields } = decodeAll(define({ id: 'INT' }, { format: MAXWELL }), pack([message(altered)]));
    expect([results, unknownFields]).toEqual([[{ changes: [] }], []]);
  });
});

describe('canal-json', () => {
  const CANAL: Format = { type: 'canal-json' };
  const read = reader(CANAL, 'retract');
  const data = [
    { id: '1', name: 'ann' },
    { id: '2', name: 'bob' },
    { id: '3', name: 'cy' },
  ];

  test('pairs each row with its own `old`', () => {
    expect(read({ data, old: [{ name: null }, { id: '9' }, { name: 'c' }], type: 'UPDATE' })).toEqual([
      ...['-1', '+1\tann'],
      ...['-9\tbob', '+2\tbob'],
      ...['-3\tc', '+3\tcy'],
    ]);
    expect(read({ data, old: [{ name: null }], type: 'UPDATE' })).toMatch(/no "old" row/);
  });

  test('removes each key that an update leaves, under upsert', () => {
    const old = [{ name: 'a' }, { id: '9' }, { id: '8' }];
    expect(reader(CANAL, 'upsert')({ data, old, type: 'UPDATE' })).toEqual(['+1\tann', '+2\tbob', '-9', '+3\tcy', '-8']);
  });

  test('skips DDL, but not a truncate', () => {
    expect(read({ data: null, isDdl: true, sql: 'ALTER TABLE t ADD c INT', type: 'ALTER' })).toEqual([]);
    expect(read({ data: null, isDdl: true, sql: 'TRUNCATE t', type: 'TRUNCATE' })).toMatch(/is a truncate/);
  });

  test('rejects all of a message for one bad row, and names the keys of all its rows', () => {
    const value = JSON.stringify({ data: data.with(1, { id: '2', name: [] as never }), type: 'INSERT' });
    const definition = define({ id: 'INT', name: 'STRING' }, { format: CANAL, key: ['id'] });
    expect(decodeAll(definition, pack([message(value)])).results).toMatchObject([
      { changes: [], letter: { column: 'name', keyPatterns: [['1'], ['2'], ['3']] } },
    ]);
  });

  test("does not give several rows the message's one key", () => {
    const readKeyed = reader(CANAL, 'upsert', { id: 'INT NOT NULL', name: 'STRING' });
    expect(readKeyed({ data: [{ name: 'a' }], type: 'INSERT' }, { id: 1 })).toEqual(['+1\ta']);
    expect(readKeyed({ data: [{ name: 'a' }, { name: 'b' }], type: 'INSERT' }, { id: 1 })).toMatch(/^id: is missing/);
  });
});

describe('tuple-json', () => {
  test.each([
    ['add', '+', '-'],
    ['retract', '-', '+'],
  ] as const)('reads an array or an object whose true means %s', (trueMeans, ifTrue, ifFalse) => {
    const read = reader({ type: 'tuple-json', trueMeans }, 'retract');
    for (const value of [[true, ann], { f0: true, f1: ann }]) expect(read(value)).toEqual([`${ifTrue}1\tann`]);
    for (const value of [[false, ann], { f1: ann, f0: false }]) expect(read(value)).toEqual([`${ifFalse}1\tann`]);
  });

  test('takes nothing but a pair', () => {
    const read = reader({ type: 'tuple-json', trueMeans: 'add' }, 'retract');
    expect(read([true, ann, bob])).toBe('The record has more than 2 items.');
    expect(read([true])).toBe('The record has no "f1" row.');
    expect(read('7')).toBe('The record is not a JSON object or array.');
  });
});

describe('flat json', () => {
  test('follows the values that are listed for an op, in any case, and no others', () => {
    const read = reader({ type: 'json', op: { field: 'kind', add: ['INSERT', '1'], retract: ['DELETE'] } }, 'retract');
    for (const kind of ['INSERT', 'insert', 1, '1']) expect(read({ ...ann, kind })).toEqual(['+1\tann']);
    expect(read({ kind: 'DELETE', ...ann })).toEqual(['-1\tann']);
    expect(read({ ...ann, kind: 'MERGE' })).toBe('The record has the unknown kind "MERGE".');
  });

  test('adds or retracts as many copies as a weight says, and under upsert only heeds its sign', () => {
    const weighted = (changelog: ChangelogKind, diffs: unknown[]) => {
      const definition = define({ id: 'INT' }, { format: { type: 'json', weight: { field: 'diff' } }, changelog, key: ['id'] });
      const { results } = decodeAll(definition, pack(diffs.map((diff) => message(JSON.stringify({ id: 1, diff })))));
      return results.map(({ changes, letter }) => letter?.reason ?? changes.map(({ weight }) => weight));
    };
    expect(weighted('retract', [1, -1, 0, '-25', MAX_WEIGHT, -MAX_WEIGHT])).toEqual([[1], [-1], [], [-25], [1e6], [-1e6]]);
    expect(weighted('upsert', [5, -5, 0])).toEqual([[1], [-1], []]);
    expect(weighted('retract', [MAX_WEIGHT + 1, 1.5, true, null])).toEqual([
      'The record has the diff "1000001", which is more than 1,000,000 copies.',
      'The record has the diff "1.5", which is not a whole number in plain digits.',
      'The record has the diff "true", which is not a whole number in plain digits.',
      'The record has no "diff" to say whether it adds or retracts.',
    ]);
  });

  test('adds every row when there is no flag', () => {
    expect(reader(FLAT, 'retract')(ann)).toEqual(['+1\tann']);
  });

  test.each([
    ['add', '+', '-'],
    ['retract', '-', '+'],
  ] as const)('follows a flag whose true means %s', (trueMeans, ifTrue, ifFalse) => {
    const read = reader(flagged(trueMeans), 'retract');
    for (const flag of [true, 'true', 1]) expect(read({ ...ann, flag })).toEqual([`${ifTrue}1\tann`]);
    for (const flag of [false, 'FALSE', 0]) expect(read({ flag, ...ann })).toEqual([`${ifFalse}1\tann`]);
  });

  test('does not guess at a flag that is missing or odd', () => {
    const read = reader(flagged('add'), 'retract');
    expect(read(ann)).toBe('The record has no "flag" to say whether it adds or retracts.');
    expect(read({ ...ann, flag: null })).toBe('The record has no "flag" to say whether it adds or retracts.');
    expect(read({ ...ann, flag: -1 })).toBe('The record has the flag "-1", which is not true or false.');
  });

  test('refuses a pipeline whose flag is also a column', () => {
    expect(() => reader(flagged('add'), 'retract', { id: 'INT', flag: 'BOOLEAN' })(ann)).toThrow(Refusal);
  });

  test('removes only a key under upsert, by a flag or by a tombstone', () => {
    expect(reader(flagged('retract'), 'upsert')({ ...ann, flag: true })).toEqual(['-1']);
    expect(reader(FLAT, 'upsert')(null, { id: 1 })).toEqual(['-1']);
  });

  test('refuses a tombstone under retract, unless a flag has already told of the removal', () => {
    expect(reader(FLAT, 'retract')(null, { id: 1 })).toMatch(/is a tombstone.*changelog: upsert/);
    expect(reader(flagged('add'), 'retract')(null, { id: 1 })).toEqual([]);
  });
});

describe("a message's key", () => {
  const read = reader(FLAT, 'upsert');
  const readText = reader(FLAT, 'upsert', { id: 'STRING', name: 'STRING' });

  test('gives the key columns that the value leaves out, and no others', () => {
    expect(read({ name: 'ann' }, { id: 1 })).toEqual(['+1\tann']);
    expect(read({ id: 1 }, { id: 2, name: 'bob' })).toEqual(['+1']);
    expect(read({ id: null, name: 'ann' }, { id: 2 })).toEqual(['+\\N\tann']);
  });

  test.each([
    ['ann', 'ann'],
    ['"ann"', 'ann'],
    ['007', '007'],
    ['1.50', '1.50'],
    [' née "x" ', ' née "x" '],
  ])('may be the bare value %s', (key, cell) => {
    expect(readText(null, key)).toEqual([`-${cell}`]);
  });

  test('is not trimmed into the key of another row', () => {
    expect(readText(null, '7 ')).toContain('has a key with spaces around it');
    expect(read(null, '7 ')).toEqual(['-7']);
  });

  test.each(['\0\0\0\x07', '{"id":', '{"id":1,"id":2}', ''])('of %j is refused when needed, and ignored when not', (key) => {
    expect(readText(null, key)).toContain('is neither JSON nor plain text');
    expect(readText(ann, key)).toEqual(['+1\tann']);
  });

  test('gives a retract changelog no bare value, which may only be there to choose a partition', () => {
    expect(reader(FLAT, 'retract')({ name: 'ann' }, '7')).toEqual(['+\\N\tann']);
  });

  test('may begin with a byte-order mark, as a value may', () => {
    expect(readText('\ufeff{"name":"ann"}\r\n', '\ufeff{"id":"a"}')).toEqual(['+a\tann']);
    expect(readText(null, '\ufeffa')).toEqual(['-a']);
  });
});

describe('what other tools make of a message', () => {
  const flat = reader({ type: 'json' }, 'upsert', { k: 'STRING', n: 'INT' }, ['k']);

  test('a key that has none of the key columns is refused, and does not put every row under NULL', () => {
    expect(flat({ n: 1 }, { K: 'a' })).toMatch(/has no key column \(k\), and nor has its key/);
    expect([flat({ n: 1 }, {}), flat({ n: 1 })]).toEqual([['+\\N\t1'], ['+\\N\t1']]);
  });

  test('a key that Connect printed as a struct removes nothing', () => {
    expect(flat(null, 'Struct{k=a}')).toMatch(/key\.converter/);
  });

  test('an empty value is a tombstone only where a removal has a message of its own', () => {
    expect(reader({ type: 'debezium-json' }, 'retract')('')).toEqual([]);
    expect(reader({ type: 'debezium-json' }, 'upsert')('', { id: 1 })).toEqual(['-1']);
    expect(flat('', 'a')).toMatch(/^The record is not/);
  });

  test.each([
    ['debezium-json', { status: 'END', id: '5', event_count: 2 }],
    ['debezium-json', { databaseName: 'd', ddl: 'ALTER TABLE t ADD c int' }],
    ['canal-json', { data: null, type: 'TIDB_WATERMARK' }],
  ] as const)('%s skips the notice %j', (type, notice) => {
    expect(reader({ type }, 'upsert')(notice)).toEqual([]);
  });
});
