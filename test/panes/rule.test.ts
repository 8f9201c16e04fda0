import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { totalling } from '../../changelog/delta.js';
import { evolve } from '../../changelog/evolve.js';
import { applyFirings } from '../../changelog/firings.js';
import { liveSessions, sessionReader } from '../../changelog/merging.js';
import type { Definition } from '../../changelog/pipeline.js';
import { sessionTree } from '../../changelog/session-tree.js';
import { contains, type Span } from '../../changelog/window.js';
import { define } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';

const delta = (types: Record<string, string>, sum = Object.keys(types)) =>
  define({ k: 'STRING', ...types }, { changelog: 'delta', key: ['k'], sum });

const sumOf = (type: string, first: string, ...rest: string[]) =>
  totalling(delta({ n: type }))(
    `a\t${first}`,
    rest.map((it) => `a\t${it}`),
  ).slice(2);

describe('a total', () => {
  test.each([
    ['BIGINT', ['9007199254740993', '9007199254740992'], '18014398509481985'],
    ['BIGINT', ['-9223372036854775807', '-1'], '-9223372036854775808'],
    ['DECIMAL(38,2)', [`${'9'.repeat(36)}.98`, '0.01'], `${'9'.repeat(36)}.99`],
    ['DECIMAL(5,2)', ['0.1', '0.2'], '0.3'],
    ['DECIMAL(5,2)', ['99.75', '0.25'], '100'],
    ['DECIMAL(5,2)', ['-0.25', '0.25'], '0'],
    ['DECIMAL(5,2)', ['0.25', '-0.3'], '-0.05'],
    ['DECIMAL(3,3)', ['0.5', '0.499'], '0.999'],
    ['DECIMAL(4,0)', ['90', '10'], '100'],
  ])('of %s is exact, and spelled as a record would be: %j', (type, [first, ...rest], sum) => {
    expect(sumOf(type, first, ...rest)).toBe(sum);
  });

  test('takes nothing from a NULL, and the other columns from the last record', () => {
    const total = totalling(delta({ note: 'STRING', n: 'INT', m: 'INT', more: 'STRING' }, ['n', 'm']));
    expect(total('a', ['a\tx\t\\N\t2\ty'])).toBe('a\t\\N\t\\N\t2');
    expect(total('a\tz\t1', ['a\tx', 'a\tx\t2'])).toBe('a\tz\t3');
    expect(total('a', ['a\tx'])).toBe('a');
  });

  test.each([
    ['TINYINT NOT NULL', '127', '1', /n for the key \{"k":"a"\} comes to 128.*TINYINT\..*n: BIGINT NOT NULL,/],
    ['INT', '-2147483648', '-1', /n: BIGINT,/],
    ['BIGINT', '9223372036854775807', '1', /n: DECIMAL\(38,0\),/],
    ['DECIMAL(4,2)', '-99.99', '-0.01', /comes to -100,.*n: DECIMAL\(38,2\),/],
    ['DECIMAL(38,37)', '9', '1', /No type is wider.*trueup rebuild/],
  ])('that is too much for %s says how to go on', (type, a, b, message) => {
    expect(() => sumOf(type, a, b)).toThrow(message);
  });

  test('that a later record of the batch would bring back into range is refused all the same', () => {
    const firings = ['127', '1', '-1'].map((n, record) => ({ record, key: 'a', row: `a\t${n}`, partition: 0 }));
    expect(() => applyFirings(firings, { sums: { total: totalling(delta({ n: 'TINYINT' })), rows: new Map() } })).toThrow('128');
  });
});

describe('sessions', () => {
  test('are found in the tree as by a scan', () => {
    const edge = fc.constantFrom(...'01234567');
    const anySpan = fc
      .tuple(fc.constantFrom('a', 'b'), edge, edge)
      .map(([group, ...edges]): Span => ({ group, start: edges.sort()[0], end: edges[1], startMs: 0, endMs: 0 }));
    const anySpans = fc.uniqueArray(anySpan, { minLength: 1, maxLength: 40, size: 'max', selector: (it) => JSON.stringify(it) });
    const anySteps = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.boolean()), { maxLength: 60, size: 'max' });
    const holds = fc.property(anySpans, anySteps, (spans, steps) => {
      const [tree, live] = [sessionTree(spans), new Map<number, number>()];
      for (const [pick, partition, isRemoval] of steps) {
        const s = pick % spans.length;
        const others = [...live.keys()].filter((it) => it !== s && spans[it].group === spans[s].group);
        const hosts = others
          .filter((it) => contains(spans[it], spans[s]) && live.get(it) !== partition)
          .sort((a, b) => +spans[b].start - +spans[a].start || +spans[a].end - +spans[b].end);
        expect([tree.within(s).sort(), tree.around(s, partition), tree.partitionOf(s)]).toEqual([
          others.filter((it) => contains(spans[s], spans[it])).sort(),
          hosts[0],
          live.get(s),
        ]);
        if (isRemoval && live.delete(s)) tree.set(s, undefined);
        else tree.set(s, live.set(s, partition).get(s));
      }
    });
    fc.assert(holds, { seed, numRuns: 150 });
  });

  test('are compared by their exact edges, not by milliseconds', () => {
    const definition = define({ s: 'TIMESTAMP(9)', e: 'TIMESTAMP(9)' }, { key: ['s', 'e'], merging: { start: 's', end: 'e' } });
    const keys = [
      ['', '.000000003'],
      ['.000000001', '.000000002'],
      ['.000000001', '.000000004'],
    ].map((edges) => edges.map((it) => `2026-03-01 10:00:00${it}`).join('\t'));
    const sessions = liveSessions(sessionReader(definition)(keys), new Map());
    expect(keys.map((key) => sessions.fire(key, 0))).toEqual([[], [], [keys[1]]]);
  });
});

describe('a change of a delta pipeline', () => {
  const stored = delta({ n: 'INT', m: 'INT' }, ['n']);
  const scaled = (scale: number): Definition => ({
    ...stored,
    columns: stored.columns.map((it) => (it.name === 'n' ? { ...it, read: { as: 'base64-decimal', scale } } : it)),
  });

  test.each<[string, Definition]>([
    ['a wider total', delta({ n: 'DECIMAL(20,2)', m: 'INT' }, ['n'])],
    ['a new total whose field has had no value', delta({ n: 'INT', m: 'INT', fresh: 'INT' }, ['fresh', 'n'])],
    ['a new column that is not summed', delta({ n: 'INT', m: 'INT', seen: 'INT' }, ['n'])],
  ])('is taken: %s', (_, wanted) => {
    expect(evolve(stored, wanted, ['seen'])).toEqual({ next: wanted });
  });

  test.each<[string, Definition, Definition]>([
    ['the column m was added to sum', stored, delta({ n: 'INT', m: 'INT' })],
    ['the column m was taken out of sum', delta({ n: 'INT', m: 'INT' }), stored],
    ['its totals would be short', stored, delta({ n: 'INT', m: 'INT', seen: 'INT' }, ['n', 'seen'])],
    ['read.n.scale changed', scaled(0), scaled(2)],
    ['window.merging changed from false to true (s to e)', stored, { ...stored, merging: { start: 's', end: 'e' } }],
    ['window.merging changed from true (s to e) to false', { ...stored, merging: { start: 's', end: 'e' } }, stored],
  ])('needs a rebuild: %s', (obstacle, was, wanted) => {
    expect(evolve(was, wanted, ['seen'])).toEqual({ obstacle: expect.stringContaining(obstacle) });
  });
});
