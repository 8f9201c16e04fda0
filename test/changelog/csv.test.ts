import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Definition } from '../../changelog/pipeline.js';
import type { Reading } from '../../changelog/reading/reading.js';
import { nextFormat } from '../../changelog/text/orders.js';
import { decodeAll, define, message, outcomes, pack } from './decoding.js';
import { seed } from './seed.js';

const csv = (types: Record<string, string>, changes: Partial<Definition> = {}) =>
  define(types, { format: { type: 'action-csv', order: Object.keys(types) }, ...changes });
const read = (definition: Definition, line: string | Buffer, key?: string) => outcomes(definition, [message(line, key)])[0];
const reading = (definition: Definition, name: string, read: Reading): Definition => ({
  ...definition,
  columns: definition.columns.map((column) => (column.name === name ? { ...column, read } : column)),
});
const TYPES = { k: 'STRING', n: 'INT' };
const PAIR = csv(TYPES, { key: ['k'] });

test.each([
  ['ADD,a,1', ['+a\t1']],
  ['retract;a,b;1', ['-a,b\t1']],
  ['"Add"\t"a\t""b""\r\n"\t"1"\r\n', ['+a\\t"b"\\r\\n\t1']],
  [' ADD | a b | 1 ||', ['+a b\t1']],
  ['ADD, " a ", 1', ['+ a \t1']],
  ['ADD,5" disk,1', ['+5" disk\t1']],
  ['ADD,,', ['+\\N']],
  ['ADD,null,NULL', ['+\\N']],
  ['ADD,"",""', ['+']],
  ['ADD,"null","null"', ['+null']],
  ['Action,K,N', []],
  ['sep=;', []],
  [';;', []],
])('%j is read', (line, changes) => {
  expect(read(PAIR, line)).toEqual(changes);
});

test.each([
  ['ADD,a', 'has 2 fields, not 3'],
  ['ADD,a,1,5', 'in quotes'],
  ['ADD,"a,1', 'does not close'],
  ['ADD,"a"b,1', 'write a quote twice'],
  ['ADDD,a,1', 'not ADD or RETRACT'],
  ['UPDATE,k,x', 'not ADD or RETRACT'],
  ['type,a,1', 'not ADD or RETRACT'],
  ['type,alice,bob', 'not ADD or RETRACT'],
  ['DELETE,k,n', 'not ADD or RETRACT'],
  ['Orders', 'not ADD or RETRACT'],
  ['action,n,k', 'is a header that differs'],
  [`ADD,a,1${','.repeat(30_000)}x`, 'fields, not 3'],
  [`ADD,${'a'.repeat(16 << 20)},1`, 'is over 16 MB'],
])('bad line %# says why', (line, reason) => {
  expect(read(PAIR, line)).toContain(reason);
});

test("a header with other names is one only at a partition's start", () => {
  const lines = pack([message('op,user,count'), message('op,user,count')]);
  const { results } = decodeAll(PAIR, { ...lines, offsets: Float64Array.of(0, 1) });
  expect(results.map(({ letter }) => letter?.reason)).toEqual([undefined, expect.stringContaining('not ADD or RETRACT')]);
});

describe('a value as people write it', () => {
  test.each([
    ['DECIMAL(10,3)', 'ADD;12,5', '12.5'],
    ['DECIMAL(10,3)', 'ADD;12.5', '12.5'],
    ['DECIMAL(10,3)', 'ADD;0,125', '0.125'],
    ['DECIMAL(10,3)', 'ADD;\u22121.234,5', '-1234.5'],
    ['DECIMAL(10,3)', 'ADD,"1,234.5"', '1234.5'],
    ['DECIMAL(10,3)', 'ADD,1.234', '1.234'],
    ['DECIMAL(10,3)', 'ADD,-1.999E+01', '-19.99'],
    ['DECIMAL(10,3)', 'ADD;1,999E+01', '19.99'],
    ['DECIMAL(10,2)', 'ADD,25.500', '25.5'],
    ['DECIMAL(10,3)', 'ADD\t0.125', '0.125'],
    ['DECIMAL(10,3)', 'ADD\t1234.567', '1234.567'],
    ['DECIMAL(10,2)', 'ADD\t1.234.567', '1234567'],
    ['INT', 'ADD;1\u00a0234', '1234'],
    ['DATE', 'ADD,31.01.2026', '2026-01-31'],
    ['DATE', 'ADD,1/31/2026', '2026-01-31'],
    ['DATE', 'ADD,2/2/2026', '2026-02-02'],
    ['DATE', 'ADD,2026/01/02', '2026-01-02'],
    ['TIMESTAMP(0)', 'ADD,1 Feb 2026 1:05 PM', '2026-02-01 13:05:00'],
    ['STRING', 'ADD;1,234', '1,234'],
  ])('in a %s, %j can mean one thing', (type, line, cell) => {
    expect(read(csv({ v: type }), line)).toEqual([`+${cell}`]);
  });

  test.each<[string, string, Reading['as'], string]>([
    ['DECIMAL(10,3)', 'ADD;1,234', 'decimal-comma', '1.234'],
    ['DECIMAL(10,3)', 'ADD;1.234', 'decimal-comma', '1234'],
    ['DECIMAL(10,3)', 'ADD;1.234', 'decimal-point', '1.234'],
    ['INT', 'ADD;1.000', 'decimal-comma', '1000'],
    ['DECIMAL(10,3)', 'ADD\t12.500', 'decimal-comma', '12500'],
    ['DECIMAL(10,2)', 'ADD|-12.500', 'decimal-point', '-12.5'],
    ['DECIMAL(10,2)', 'ADD,1.234', 'decimal-comma', '1234'],
    ['BIGINT', 'ADD,1.000', 'decimal-comma', '1000'],
    ['BIGINT', 'ADD,1.000', 'decimal-point', '1'],
    ['INT', 'ADD,"1,000"', 'decimal-point', '1000'],
    ['DATE', 'ADD,01/02/2026', 'day-first', '2026-02-01'],
    ['DATE', 'ADD,01/02/2026', 'month-first', '2026-01-02'],
  ])('in a %s, %j needs a setting such as %s', (type, line, as, cell) => {
    expect(read(csv({ v: type }), line)).toMatch(new RegExp(`^v: .* may be .* or .*${as}`));
    expect(read(reading(csv({ v: type }), 'v', { as }), line)).toEqual([`+${cell}`]);
  });

  test('between commas, a point is decimal in a DOUBLE and in a column that rounds', () => {
    expect(read(csv({ v: 'DOUBLE' }), 'ADD,1.234')).toEqual(read(define({ v: 'DOUBLE' }), '{"v":1.234}'));
    expect(read(reading(csv({ v: 'DECIMAL(5,2)' }), 'v', { fit: ['round'] }), 'ADD,1.234')).toEqual(['+1.23']);
  });

  test("a spreadsheet's serial day is named as one", () => {
    expect(read(csv({ v: 'DATE' }), 'ADD,46096')).toContain('Format the cells as dates');
  });

  test('Windows-1252 is read only when it is named', () => {
    const line = Buffer.from('ADD,zo\xeb \x80,1', 'latin1');
    expect(read(PAIR, line)).toContain('read: { k: { as: windows-1252 } }');
    expect(read(reading(PAIR, 'k', { as: 'windows-1252' }), line)).toEqual(['+zoë €\t1']);
  });

  test("a dead letter has its own key, whichever of its values is in doubt, and never the line before's", () => {
    const { results } = decodeAll(PAIR, pack(['ADD;a;1.000', 'ADD;b', 'ADD;c;x'].map((line) => message(line))));
    expect(results.map(({ letter }) => letter?.keyPatterns)).toEqual([[['a']], [], [['c']]]);
  });
});

describe("under a file's header", () => {
  const FILE = { ...PAIR, input: 'file' };

  test.each([
    ['action;N;K', 'ADD;1;a'],
    ['n;k;what', '1;a;ADD'],
    [',Op,k,n,', '0,ADD,a,1,'],
    ['action,user,count', 'ADD,a,1'],
    ['action,k,count', 'ADD,a,1'],
  ])('%j, %j is read', (header, line) => {
    expect(read(FILE, line, header)).toEqual(['+a\t1']);
  });

  test.each([
    ['action,n,user', 'does not say which field is which'],
    ['action,n', 'does not say which field is which'],
    ['action,k,n,n', '"n" twice'],
  ])('%j, nothing is guessed', (header, reason) => {
    expect(read(FILE, 'ADD,1,2', header)).toContain(reason);
  });

  test('a field that is no column is told of, and a path names a field', () => {
    const { results, unknownFields } = decodeAll(
      reading(FILE, 'k', { path: ['Who'] }),
      pack([message('ADD,x,1,a', 'op,note,n,Who')]),
    );
    expect([results[0].changes[0].row, unknownFields]).toEqual(['a\t1', ['note']]);
  });

  test('an added column takes older lines and headers as NULL, and never a field of another name', () => {
    const format = nextFormat(PAIR.format, { type: 'action-csv', order: ['k', 'city', 'n'] });
    const wider = define({ ...TYPES, city: 'STRING' }, { format, key: ['k'], input: 'file' });
    expect(read(wider, 'RETRACT,a,1')).toEqual(['-a\t1']);
    expect(read(wider, 'RETRACT,a,,1')).toEqual(['-a\t1']);
    expect(read(wider, 'ADD,a,Oslo,1', 'action,k,n')).toEqual(['+a\t1\tOslo']);
    expect(read(wider, 'ADD,a,note,1', 'action,k,remark,n')).toEqual(['+a\t1']);
    expect(read(wider, 'ADD,a')).toContain('has 2 fields');
  });
});

test("under upsert a removal needs only its key, and a topic's key is no header", () => {
  const upsert = csv(TYPES, { key: ['k'], changelog: 'upsert' });
  const messages = [message('RETRACT,a'), message('RETRACT;a;1.000'), message('ADD,a,1', 'action,n,k'), message(null, 'a')];
  expect(outcomes(upsert, messages)).toEqual([['-a'], ['-a'], ['+a\t1'], ['-a']]);
});

describe('change-csv', () => {
  const change = (retractMeans: 'update' | 'remove', changelog: 'upsert' | 'retract') =>
    define(
      { n: 'INT', k: 'STRING' },
      { format: { type: 'change-csv', order: ['n', 'k'], retractMeans }, key: ['k'], changelog, input: 'file' },
    );

  test.each<['update' | 'remove', string, string[], string[]]>([
    ['update', 'ADD,a,null,1', ['+a\t1'], ['+a\t1']],
    ['update', 'RETRACT,a,1,2', ['+a\t2'], ['-a\t1', '+a\t2']],
    ['update', 'RETRACT,a,0,2', ['+a\t2'], ['-a\t0', '+a\t2']],
    ['update', 'RETRACT,a,2,0', ['+a\t0'], ['-a\t2', '+a\t0']],
    ['update', 'RETRACT,a,2,null', ['-a'], ['-a\t2']],
    ['remove', 'ADD,a,0.0,1', ['+a\t1'], ['+a\t1']],
    ['remove', 'ADD,a,1,2', ['+a\t2'], ['-a\t1', '+a\t2']],
    ['remove', 'RETRACT,a,2,x', ['-a'], ['-a\t2']],
  ])('where RETRACT means %s, %s', (means, line, asUpsert, asRetract) => {
    expect([read(change(means, 'upsert'), line), read(change(means, 'retract'), line)]).toEqual([asUpsert, asRetract]);
  });

  test.each([
    ['ACTION,key,old,new', 'RETRACT,a,1,2'],
    ['action,user,from,to', 'RETRACT,a,1,2'],
    ['New value;Old value;user;action', '2;1;a;RETRACT'],
    ['action,k,new_n,old_n', 'RETRACT,a,2,1'],
  ])('under the header %j', (header, line) => {
    expect(read(change('update', 'retract'), line, header)).toEqual(['-a\t1', '+a\t2']);
  });
});

const UNITS = [...'a1 ,;|\t"\r\n\\é😀', 'null', 'ADD'];

test('a row comes back unchanged, with any separator', () => {
  const text = fc.option(fc.string({ unit: fc.constantFrom(...UNITS) }));
  const types = { a: 'STRING', b: 'STRING', c: 'STRING' };
  const property = fc.property(fc.tuple(text, text, text), fc.constantFrom(...',;\t|'), ([a, b, c], separator) => {
    const needsQuotes = (it: string) => /^$|^null$|^[\s"]|\s$/.test(it) || it.includes(separator);
    const fields = [a, b, c].map((it) => (it !== null && needsQuotes(it) ? `"${it.replaceAll('"', '""')}"` : it));
    expect(read(csv(types), ['ADD', ...fields].join(separator))).toEqual(read(define(types), JSON.stringify({ a, b, c })));
  });
  fc.assert(property, { seed, numRuns: 500 });
});

test('any line under any header gives a change or a dead letter, unless it holds no record', () => {
  const line = fc.string({ unit: fc.constantFrom(...UNITS, ',', ',', 'k', 'n', 'action') });
  const property = fc.property(line, line, (header, rest) => {
    for (const key of [undefined, header, `action,${header}`]) {
      const outcome = read({ ...PAIR, input: 'file' }, Buffer.from(`ADD,${rest}`, 'latin1'), key);
      if (typeof outcome === 'string') expect(outcome).not.toContain('JSON');
      else expect(outcome).toHaveLength(1);
    }
  });
  fc.assert(property, { seed, numRuns: 500 });
});
