import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Definition } from '../../changelog/pipeline.js';
import { nextFormat } from '../../changelog/text/orders.js';
import { sniffLine } from '../../changelog/text/sniff.js';
import { define, message, outcomes } from './decoding.js';
import { seed } from './seed.js';

const printed = (types: Record<string, string>, changes: Partial<Definition> = {}) =>
  define(types, { format: { type: 'flink-print', order: Object.keys(types) }, ...changes });
const read = (definition: Definition, line: string | Buffer) => outcomes(definition, [message(line)])[0];
const PAIR = printed({ k: 'STRING', n: 'INT' });

test.each([
  ['+I[a, 1]', '+a\t1'],
  ['3> -U[a, 1]', '-a\t1'],
  ['my sink:12> +U[a, 1] \r\n', '+a\t1'],
  ['out> -D[a> +I[b, 1]', '-a> +I[b\t1'],
  ['(true,+I[a, 1])', '+a\t1'],
  ['1> (false,+I[a, 1])', '-a\t1'],
  ['(false,a,1)', '-a\t1'],
  ['(true,(a,1))', '+a\t1'],
  ['+I(a,1)', '+a\t1'],
  ['-U{n=1, k=a=b}', '-a=b\t1'],
  ['+I{k=a}', '+a'],
  ['+I[null, null]', '+\\N'],
  ['+I[, 1]', '+\t1'],
  ['+I[ nullable,x] , 1]', '+ nullable,x] \t1'],
])('%j is read', (line, change) => {
  expect(read(PAIR, line)).toEqual([change]);
});

test.each([
  ['+I[a, b, 1]', 'cannot be split into the columns k, n'],
  ['+I[a]', 'cannot be split'],
  ['(true,a,b,1)', 'cannot be split'],
  ['+I{k=a, b=c, n=1}', 'cannot be split'],
  ['+I{k=a, k=b, n=1}', 'cannot be split'],
  ['+I[first line', 'line break'],
  ['second line, 1]', 'is not a printed row'],
  ['{"text":"1> +I[a, 1]', 'is not a printed row'],
  ['(true,-D[a, 1])', 'flagged true'],
  ['+I[a, x]', 'n: "x" is not a number'],
])('%j is a bad record that says why', (line, reason) => {
  expect(read(PAIR, line)).toContain(reason);
});

test.each([
  ['BYTES', '[0, -1, 16]', '"AP8Q"'],
  ['BYTES', '[]', '""'],
  ['TIME', '10:00', '"10:00:00"'],
  ['TIMESTAMP(3)', '2025-03-01T10:00', '"2025-03-01 10:00:00"'],
  ['TIMESTAMP_LTZ(3)', '2025-03-01T10:00:00.120Z', '"2025-03-01 10:00:00.12Z"'],
  ['DECIMAL(12,10)', '2.70E-8', '0.000000027'],
  ['DOUBLE', '-Infinity', '"-Infinity"'],
  ['INTERVAL YEAR TO MONTH', 'P1Y2M', '14'],
  ['INTERVAL DAY TO SECOND', 'PT-25H-1M-0.5S', '-90060500'],
  ['ARRAY<ARRAY<STRING>>', '[[a, null], [], null]', '[["a",null],[],null]'],
  ['MAP<STRING, INT>', '{z=1, a=null}', '{"a":null,"z":1}'],
  ['MULTISET<INT>', '{7=2}', '{"7":2}'],
  ['ROW<a INT, b ARRAY<TIME>>', '+I[1, [10:00]]', '{"a":1,"b":["10:00:00"]}'],
  ['ROW<a INT, b STRING>', '+I{b=x, a=1}', '{"a":1,"b":"x"}'],
])('a %s printed as %s is what JSON gives', (type, text, json) => {
  const types = { before: 'STRING', v: type, after: 'STRING' };
  const expected = read(define(types), `{"before":"[","v":${json},"after":"}"}`);
  expect(expected).toBeInstanceOf(Array);
  expect(read(printed(types), `+I[[, ${text}, }]`)).toEqual(expected);
});

test.each([
  ['MAP<STRING, STRING>', '{a=b=c}'],
  ['MAP<STRING, INT>', '{a, b=1}'],
  ['ARRAY<STRING>', '[a]b]'],
  ['BYTES', '[128]'],
])('a %s printed as %s is not guessed at', (type, text) => {
  expect(read(printed({ v: type }), `+I[${text}]`)).toContain('cannot be split');
});

test("after a column is added in the middle, an older job's retraction still meets its row", () => {
  const format = nextFormat(PAIR.format, { type: 'flink-print', order: ['k', 'city', 'n'] });
  const wider = define({ k: 'STRING', n: 'INT', city: 'STRING' }, { format });
  expect(['-U[a, 1]', '-U[a, null, 1]', '+U[a, Oslo, 1]'].map((line) => read(wider, line))).toEqual([
    ['-a\t1'],
    ['-a\t1'],
    ['+a\t1\tOslo'],
  ]);
  expect(nextFormat(format, { type: 'flink-print', order: ['k', 'city', 'n'] })).toEqual(format);
});

test('a row of too many items is rejected', () => {
  expect(read(printed({ v: 'BYTES' }), `+I[[${'1, '.repeat(1_000_000)}1]]`)).toContain('more than 1000000');
});

test('under upsert a retraction and a tombstone remove their key', () => {
  const upsert = printed({ k: 'STRING', n: 'INT' }, { changelog: 'upsert', key: ['k'] });
  expect(outcomes(upsert, [message('-D[a, null]'), message(null, 'b')])).toEqual([['-a'], ['-b']]);
});

test('a printed row comes back unchanged, or is rejected because its text holds the separator', () => {
  const text = fc.option(fc.string({ unit: fc.constantFrom(...'a, []{}()=>"\\\n+Ié😀') }));
  const types = { a: 'STRING', n: 'INT', b: 'STRING' };
  const property = fc.property(text, fc.option(fc.integer()), text, (a, n, b) => {
    const outcome = read(printed(types), `2> +I[${a}, ${n}, ${b}]`);
    if (a?.includes(', ') || b?.includes(', ')) expect(outcome).toContain('cannot be split');
    else expect(outcome).toEqual(read(define(types), JSON.stringify({ a, n, b })));
  });
  fc.assert(property, { seed, numRuns: 500 });
});

test('any line gives one change or a dead letter, and can be sniffed', () => {
  const piece = fc.constantFrom('+I[', '-U{', '+I(', '(true,', ...'[]{}(),=a1\xff', ', ', 'null', 'v=', '> ');
  const types = ['STRING', 'BYTES', 'ARRAY<BYTES>', 'MAP<BYTES, STRING>', 'MAP<STRING, ROW<v STRING>>', 'ARRAY<ARRAY<STRING>>'];
  const property = fc.property(fc.constantFrom(...types), fc.array(piece), (type, pieces) => {
    for (const line of [pieces.join(''), `+I[${pieces.join('')}]`, `+I[{${pieces.join('')}}]`]) {
      const outcome = read(printed({ v: type }), Buffer.from(line, 'latin1'));
      if (typeof outcome !== 'string') expect([outcome.length, sniffLine(line)?.type]).toEqual([1, 'flink-print']);
      else expect(outcome).not.toContain('JSON');
    }
  });
  fc.assert(property, { seed, numRuns: 500 });
});

test('a line is sniffed with no definition', () => {
  expect(sniffLine('2> -U{k=[a, b], n=null}')).toMatchObject({ action: 'retract', names: ['k', 'n'], fields: ['[a, b]', null] });
  expect(sniffLine('Add;"a;b";')).toEqual({ type: 'csv', action: 'add', separator: ';', fields: ['a;b', null] });
  expect(sniffLine('action,k,n')).toEqual({ type: 'csv-header', names: ['action', 'k', 'n'] });
  expect(['{"op":"c"}', '[true,{}]', 'add', 'ADD,"a'].map(sniffLine)).toEqual([undefined, undefined, undefined, undefined]);
});
