import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeFinding } from '../../cli/finding-report.js';
import { show, spell } from '../../cli/shown-values.js';
import type { Finding } from '../../store/ledger/audit-log.js';
import { seed } from '../changelog/seed.js';

function both(a: unknown, b: unknown): string[] {
  const [left, right] = [spell(a, true), spell(b, true)];
  return [show(left, right), show(right, left)];
}

const LONG = 'x'.repeat(500);

test.each([
  [null, 'NULL', 'NULL', '"NULL"'],
  ['', ' ', '""', '" "'],
  [0, -0, '0', '-0'],
  ['a b', 'a\u00a0b', '"a b"', '"a\\u{a0}b"'],
  ['ab', 'a\u200bb', '"ab"', '"a\\u{200b}b"'],
  ['pay', 'p\u0430y', '"pay"', '"p\\u{430}y"'],
  ['caf\u00e9', 'cafe\u0301', '"caf\\u{e9}"', '"cafe\\u{301}"'],
  ['pay', 'p\u0430y ', '"pay"', '"p\\u{430}y "'],
  ['Zürich', 'Genève', '"Zürich"', '"Genève"'],
  ['東京', '大阪', '"東京"', '"大阪"'],
  ['\x1b[2J', '\u202e\x9b', '"\\u001b[2J"', '"\\u{202e}\\u{9b}"'],
  [[null], ['NULL'], '[NULL]', '["NULL"]'],
  [`${LONG}1`, `${LONG}2`, '…xxxxxxxxxx1"', '…xxxxxxxxxx2"'],
])('%#: two values are told apart', (a, b, ...shown) => expect(both(a, b)).toEqual(shown));

test('any two texts that differ are shown short, harmless and unlike', () => {
  const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 120, size: 'max' }), fc.string({ maxLength: 3 }));
  const property = fc.property(text, text, text, text, (head, a, b, tail) => {
    fc.pre(a !== b);
    const [left, right] = both(head + a + tail, head + b + tail);
    expect(left).not.toBe(right);
    expect(left).not.toMatch(/\p{C}/u);
    expect([...left.replace(/\\u\{\w+\}/g, '?')].length).toBeLessThanOrEqual(41);
  });
  fc.assert(property, { seed, numRuns: 500 });
});

function finding(kind: Finding['kind'], expected: object[], actual: object[], more: Partial<Finding> = {}): Finding {
  const side = (rows: object[]) => JSON.stringify(rows.map((row) => ({ row: { k: 'a', ...row }, count: 1 })));
  return {
    cause: 'job',
    kind,
    key: '{"k":"a"}',
    expected: side(expected),
    actual: side(actual),
    columns: [],
    corrected: false,
    ...more,
  };
}

test('a finding has its sides next to each other, and names a correction', () => {
  const different = finding('different', [{ n: '1', s: 'x' }], [{ n: '2', s: 'x' }], { columns: ['n'], corrected: true });
  expect(describeFinding(different, new Set(['n']))).toEqual([
    '  different: k="a"',
    '       expected (source)  actual (correction)',
    '    n  1                  2',
  ]);
  expect(describeFinding(finding('missing', [{ s: '' }], [], { cause: 'sink' }), new Set())).toEqual([
    '  missing: k="a"',
    '            expected (changelog)  actual (table)',
    '    (rows)  1                     no row',
    '    s       ""',
  ]);
});

test('many rows of a key go below each other', () => {
  const rows = [1, 2, 3, 4].map((n) => ({ n, s: 'same' }));
  expect(describeFinding(finding('conflict', [], rows), new Set()).slice(1, 3)).toEqual([
    `${' '.repeat(24)}n`,
    '    actual (changelog)  1',
  ]);
});

test('keys that look alike, or differ only far in, are told apart', () => {
  const keys = [`${LONG}1`, `${LONG}2`, 'p\u0430y', 'cafe\u0301'];
  const all = keys.map((k) => finding('dead_letter', [], [], { key: JSON.stringify({ k }) }));
  expect(all.map((it) => describeFinding(it, new Set(), all)[0].split('=')[1])).toEqual([
    '…xxxxxxxxxx1"',
    '…xxxxxxxxxx2"',
    '"p\\u{430}y"',
    '"cafe\\u{301}"',
  ]);
});
