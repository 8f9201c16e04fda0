import { expect, test } from 'vitest';
import { load, refusal, yamlWith } from './loading.js';

const EDGES = { start: 'starts', end: 'ends' };
const COLUMNS = { k: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)', n: 'INT', total: 'DECIMAL(10,2)', mean: 'DOUBLE' };
const PANES = { format: 'json', changelog: 'upsert', key: ['k', 'starts', 'ends'], columns: COLUMNS };
const DELTA = { changelog: 'delta' };
const LATE = { file: 'late.jsonl' };

const sourced = (columns: object, audit: object = {}, more: object = {}) => ({
  audit: { source: { events: { from: { file: 'events.jsonl' }, columns, ...more }, query: 'SELECT 1' }, ...audit },
});
const scoped = (column: string) => ({ audit: { scope: { column, last: '1h' } } });
const pipeline = (settings: object) => load(yamlWith({ ...PANES, ...settings })).pipelines[0];

test.each([
  [DELTA, 'changelog is delta, which needs the columns to add up'],
  [{ ...DELTA, sum: ['n'], key: [] }, 'key is needed for changelog: delta'],
  [{ ...DELTA, sum: [] }, 'sum is empty'],
  [{ ...DELTA, sum: 'n' }, 'sum must be a list'],
  [{ ...DELTA, sum: ['n', 'n'] }, 'sum[1] repeats "n"'],
  [{ ...DELTA, sum: ['totl'] }, 'sum[0] is "totl", which is not a column. Did you mean "total"?'],
  [{ ...DELTA, sum: ['k'] }, 'sum[0] is "k", which is in the key'],
  [{ ...DELTA, sum: ['mean'] }, 'sum[0] is "mean", which is DOUBLE, whose sum would depend on the order'],
  [{ ...DELTA, sum: ['ends'], key: ['k'] }, 'sum[0] is "ends", which is TIMESTAMP(3), not a number'],
  [{ sum: ['n'] }, 'sum is only for changelog: delta'],
  [{ window: { start: 'starts' } }, 'window does not say where a window ends'],
  [{ window: { start: 'begins', size: '1m' } }, 'window.start is "begins", which is not a column'],
  [{ window: { start: 'k', size: '1m' } }, 'window.start must name a TIMESTAMP'],
  [{ window: { start: 'starts', end: 'starts' } }, 'window has starts for both'],
  [{ window: EDGES, columns: { ...COLUMNS, ends: 'BIGINT' } }, 'window.end is BIGINT, and the start is TIMESTAMP(3)'],
  [{ window: { ...EDGES, size: '1m' }, key: ['k', 'ends'] }, 'key lacks starts'],
  [{ window: EDGES, key: ['k', 'starts'] }, 'key lacks ends'],
  [{ window: { ...EDGES, slide: '1m' } }, 'window.slide is for windows of one length'],
  [{ window: { ...EDGES, lateness: 120 } }, 'window.lateness must be a number with a unit'],
  [{ window: { ...EDGES, size: 0 } }, 'window.size must be from 1ms'],
  [{ window: { ...EDGES, size: '1m', merging: true } }, 'window.merging is for sessions'],
  [{ window: { ...EDGES, merging: true }, changelog: 'retract' }, 'window.merging is for a job that retracts nothing'],
  [{ window: EDGES, ...scoped('starts') }, 'audit.scope takes whole windows, so it needs their length'],
  [{ window: { start: 'starts', size: '1m' }, ...scoped('ends') }, 'audit.scope.column must be an edge of the window'],
  [{ audit: { late: LATE } }, "audit.late is left out of the job's raw input"],
  [sourced({ ts: 'TIMESTAMP' }, { late: {} }), 'audit.late needs exactly one of'],
  [
    sourced({ a: 'TIMESTAMP', b: 'TIMESTAMP' }, { late: LATE }),
    "audit.late needs to know the column with an event's time. Set time to a or b",
  ],
  [sourced({ at: 'BIGINT' }, { late: LATE }), "audit.late needs to know the column with an event's time. Name it"],
  [sourced({ at: 'STRING' }, { late: { ...LATE, time: 'at' } }), 'audit.late.time must name a TIMESTAMP'],
  [sourced({ at: 'BIGINT' }, {}, { time: 'ts' }), 'audit.source.events.time is "ts", which is not a column'],
  [sourced({ a: 'DATE', b: 'DATE' }, { late: { ...LATE, time: 'a' } }, { time: 'b' }), 'audit.late.time is a, and'],
  [
    sourced({ ts: 'TIMESTAMP' }, { every: '1h', auto_repair: { max_rows: 1, causes: ['late'] } }),
    'audit.auto_repair.causes has late',
  ],
])('a windowed pipeline with %j is refused', (settings, problem) => {
  const message = refusal(yamlWith({ ...PANES, ...settings }));
  expect(message).toContain(`: pipelines.p.${problem}`);
  expect(message).toMatch(/^trueup.yaml:\d+: .*[.?]$/);
});

test('only sum and merging enter the definition, and the order of sum does not', () => {
  const sessions = (sum: string[], lateness: string) =>
    pipeline({ ...DELTA, sum, window: { ...EDGES, merging: true, lateness } });
  const { definition, window } = sessions(['total', 'n'], '2m');
  expect(definition).toMatchObject({ sum: ['n', 'total'], merging: EDGES, into: { mode: 'upsert' } });
  expect(window).toEqual({ ...EDGES, latenessMs: 120_000 });
  expect(sessions(['n', 'total'], '1h').definition).toEqual(definition);
});

test.each([0, '0', '0s'])('a lateness and a hold may be %j', (zero) => {
  const { window, batch } = pipeline({ window: { ...EDGES, lateness: zero }, batch: { hold: zero } });
  expect([window?.latenessMs, batch.holdMs]).toEqual([0, 0]);
});

test("a late event's time is the only TIMESTAMP, unless either setting names another", () => {
  const timeOf = (settings: object) => (pipeline(settings).audit.source as { events: { time?: string } }).events.time;
  const columns = { day: 'DATE', ts: 'TIMESTAMP_LTZ(3)', at: 'BIGINT' };
  expect(timeOf(sourced(columns, { late: LATE }))).toBe('ts');
  expect(timeOf(sourced(columns, { late: { ...LATE, time: 'at' } }))).toBe('at');
  expect(timeOf(sourced(columns, { late: LATE }, { time: 'day' }))).toBe('day');
});
