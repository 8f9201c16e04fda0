import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Difference } from '../../auditor/blame.js';
import { MOST_CHARACTERS, MOST_FINDINGS, Tally } from '../../auditor/tally.js';
import { define } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';

const TYPES = { shop: 'STRING', id: 'INT', day: 'DATE', a: 'STRING', b: 'STRING' };
const DEFINITION = define(TYPES, { key: ['shop', 'id'] });

const day = (n: number) => new Date(Date.UTC(2026, 0, 1 + n)).toISOString().slice(0, 10);
const row = (n: number, changes: object = {}) =>
  Object.values({ shop: `s${n % 5}`, id: n, day: day(n), a: 'a', b: 'b', ...changes }).join('\t');
const TABLE = Array.from({ length: 100 }, (_, n) => row(n));

type Pair = [expected: string | undefined, actual: string | undefined, more?: Partial<Difference>];

function tallyOf(pairs: readonly Pair[]): Tally {
  const tally = new Tally(DEFINITION);
  for (const [wanted, found, more] of pairs) {
    const [expected, actual] = [wanted, found].map((it) => new Map(it ? [[it, 1]] : []));
    const kind = !found ? 'missing' : !wanted ? 'extra' : 'different';
    tally.add('sink', (wanted ?? found ?? '').split('\t', 2), { kind, expected, actual, ...more });
  }
  return tally;
}

async function patternsOf(pairs: readonly Pair[], table = TABLE): Promise<string[]> {
  const tally = tallyOf(pairs);
  await tally.weigh(async (places) => new Map(places.map((place) => [place, table.map((it) => it.split('\t')[place])])));
  return tally.patterns.map((it) => it.replace('sink: only ', ''));
}

const lost = (...ids: number[]) => ids.map((n): Pair => [row(n), undefined]);
const edited = (n: number, changes: object, more?: Partial<Difference>): Pair => [row(n), row(n, changes), more];

describe('patterns', () => {
  test.each<[string, Pair[], string[]]>([
    ['one key', lost(1), []],
    ['two neighbours', lost(1, 2), ['missing rows']],
    ['scattered rows', lost(1, 52, 93), ['missing rows']],
    [
      'extra rows',
      [
        [undefined, row(1)],
        [undefined, row(2)],
      ],
      ['extra rows'],
    ],
    ['both', [...lost(1), [undefined, row(2)]], []],
    ['one column', [edited(1, { a: 'x' }), edited(2, { a: 'y' })], ['the column a']],
    ['two columns', [edited(1, { b: 'x' }), edited(2, { a: 'y' })], ['the columns a, b']],
    ['every column', [edited(1, { b: 'x', day: day(9) }), edited(2, { a: 'y' })], []],
    ['a column and a lost row', [edited(1, { a: 'x' }), ...lost(2)], []],
    ['a tolerance', [1, 2].map((n) => edited(n, { a: 'x', b: 'y' }, { columns: ['b'] })), ['the column b']],
    ['a stretch', lost(11, 12, 13), ['missing rows', 'where day is from "2026-01-12" to "2026-01-14"']],
    ['a stretch and no time', [...lost(11, 12, 13), [row(14, { day: '\\N' }), undefined]], ['missing rows']],
    ['a row that left the stretch', [...lost(11, 12), edited(13, { day: day(90) })], []],
    ['one shop', lost(1, 51, 96), ['missing rows', 'where shop is "s1"']],
  ])('of %s', async (_, pairs, patterns) => expect(await patternsOf(pairs)).toEqual(patterns));

  test('do not name what the whole table shares, or what no sample shows to be narrow', async () => {
    const oneShop = TABLE.map((_, n) => row(n, { shop: 's1' }));
    expect(await patternsOf(lost(1, 51, 96), oneShop)).toEqual(['missing rows']);
    expect(await patternsOf(lost(11, 12, 13), [])).toEqual(['missing rows']);
    expect(await patternsOf(lost(1, 22, 43), [...TABLE, row(0, { day: '1970-01-01' })])).toEqual(['missing rows']);
  });

  test('are not claimed for keys that were only counted', () => {
    const tally = tallyOf(lost(1, 2));
    tally.counts.sink++;
    expect(tally.patterns).toEqual([]);
  });

  test('hold for every key', async () => {
    const pair = fc
      .tuple(
        fc.oneof(fc.nat(12), fc.constantFrom(1, 6, 11, 96)),
        fc.constantFrom<object | undefined>(undefined, { a: 'x' }, { b: 'x' }),
      )
      .map(([n, changes]) => (changes ? edited(n, changes) : lost(n)[0]));
    const property = fc.asyncProperty(fc.uniqueArray(pair, { maxLength: 4, selector: ([wanted]) => wanted }), async (pairs) => {
      for (const pattern of await patternsOf(pairs)) {
        const [first, last = first] = [...pattern.matchAll(/"(.*?)"/g)].map((it) => it[1]);
        for (const [wanted = '', found] of pairs) {
          const cell = wanted.split('\t')[Object.keys(TYPES).indexOf(pattern.split(' ')[1])];
          if (pattern.startsWith('where')) expect(cell >= first && cell <= last).toBe(true);
          else if (pattern === 'missing rows') expect(found).toBeUndefined();
          else expect(pattern.split(/,? /)).toContain(found && (found.endsWith('x') ? 'b' : 'a'));
        }
      }
    });
    await fc.assert(property, { seed, numRuns: 500 });
  });
});

describe('the cap', () => {
  test('leaves the counts exact, and a key beyond it still rules a pattern out', () => {
    const many = lost(...Array(MOST_FINDINGS + 5).keys());
    expect(tallyOf(many).patterns).toEqual(['sink: only missing rows']);
    const tally = tallyOf([...many, [undefined, row(5000)]]);
    expect([tally.counts.sink, tally.findings.length, tally.patterns]).toEqual([MOST_FINDINGS + 6, MOST_FINDINGS, []]);
  });

  test('comes sooner for wide rows, which are kept whole', () => {
    const a = 'x'.repeat(MOST_CHARACTERS / 4);
    const { counts, findings } = tallyOf(TABLE.map((_, n) => edited(n, { a })));
    expect([counts.sink, findings.length]).toEqual([100, 4]);
    expect(JSON.parse(findings[3].actual)[0].row.a).toHaveLength(a.length);
  });
});
