import { expect, test } from 'vitest';
import { LATENESS_EDGES_MS, latenessBucket, UNBOUNDED_MS } from '../../changelog/lateness.js';
import { chart } from '../../cli/lateness/chart.js';
import { summarize } from '../../cli/lateness/summary.js';

const counts = (pairs: Record<number, number>) => new Map(Object.entries(pairs).map(([edge, count]) => [Number(edge), count]));

test('a bucket goes by the least lateness that keeps all of it', () => {
  expect([-1, 0, 999, 1000, 1e12].map((ms) => latenessBucket(ms))).toEqual([0, 1000, 1000, 2000, UNBOUNDED_MS]);
  expect([59_999, 89_999, 90_000].map((ms) => latenessBucket(ms, 90_000))).toEqual([60_000, 90_000, 120_000]);
});

test('revisions that were counted under another lateness are all shown', () => {
  const { buckets } = summarize(120_000, { revisions: counts({ 90_000: 2, 120_000: 3 }) });
  expect(buckets).toEqual([{ from_ms: 60_000, under_ms: 120_000, events: null, side_output: null, revisions: 5 }]);
});

test('a share is 100% only if it is of all', () => {
  const sideOutput = { counts: counts({ 1000: 99_999, 60_000: 1 }), noEstimate: 0 };
  const lines = chart('sales', summarize(0, { sideOutput, revisions: counts({}) }), []);
  expect(lines.slice(-2).map((it) => it.trim().split(/ +/))).toEqual([
    ['1s', '99,999', '99.9%', '1'],
    ['1m', '100,000', '100.0%', '0'],
  ]);
});

test('a revision has only a lower bound, and is never shown as on time', () => {
  const lines = chart('sales', summarize(120_000, { events: counts({ 0: 9 }), revisions: counts({ 0: 55, 120_000: 2 }) }), []);
  expect(lines.filter((it) => /^ +\w/.test(it)).map((it) => it.trim().split(/ {2,}/))).toEqual([
    ['late by', 'events'],
    ['on time', '9'],
    ['late by at least', 'revisions'],
    ['not known', '55'],
    ['1m', '2 ##'],
  ]);
});

test('billions of events fit in 80 columns, and a single one still has a bar', () => {
  const huge = new Map(LATENESS_EDGES_MS.map((edge) => [edge, edge === 2000 ? 1 : 9e9]));
  const summary = summarize(12_345, { events: huge, sideOutput: { counts: huge, noEstimate: 0 }, revisions: huge });
  const note = 'word '.repeat(50).trim();
  const lines = chart('a_long_name_'.repeat(5), summary, [note]);
  expect(Math.max(...lines.map((it) => it.length))).toBeLessThanOrEqual(80);
  expect(lines.join(' ')).toContain(note);
  expect(lines.find((it) => it.includes('1s to 2s'))).toMatch(/( +1 #){2}$/);
});
