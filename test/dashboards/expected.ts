/** What each panel shows at the end of story.ts. */
import { expect } from 'vitest';
import type { Row } from './grafana.js';
import { at } from './story.js';

export interface Facts {
  /** The connector's, then the auditor's. */
  addresses: string[];
  /** One worker's own rate of a counter, which is above zero. */
  rate(counter: string, pipeline: string, worker?: number): Promise<number>;
}

export type Check = (rows: Row[], facts: Facts) => unknown;

const is =
  (...expected: unknown[]): Check =>
  (rows) =>
    expect(rows).toMatchObject(expected);
const legends =
  (expected: Row): Check =>
  (rows) =>
    expect(rows).toEqual([expected]);
const within = (least: number, most: number) => expect.toSatisfy((it) => it >= least && it <= most);
const each = (names: string[], value: unknown, suffix = '') => Object.fromEntries(names.map((name) => [name + suffix, value]));
const timeAt = (seconds: number) => new Date(`${at(seconds)}Z`);

/** The story may straddle two intervals. */
const totals =
  (column: string, expected: Record<string, number>): Check =>
  (rows) => {
    const sums: Record<string, number> = {};
    for (const { metric, [column]: count } of rows) sums[String(metric)] = (sums[String(metric)] ?? 0) + Number(count);
    expect(sums).toEqual(expected);
  };

/** Both workers report it, and it is shown once. */
const ofEither = async ({ rate }: Facts, counter: string) =>
  Math.max(await rate(counter, 'minutes', 0), await rate(counter, 'minutes', 1));

const FILES = ['edited', 'failing', 'halted', 'mended.v2', 'orders'];
export const PIPELINES = [...FILES, 'minutes'].sort();
export const AUDITED = PIPELINES.filter((it) => it !== 'halted');
const RECENT = within(0, 600);
const NONE = { sink: '0', rejected: '0', job: '0', late: '0', unsettled: '0', corrections: '0' };

const correctness: Record<string, Check> = {
  Verdict: (rows) =>
    expect(rows.map(Object.values)).toEqual([
      ['edited', 'drift'],
      ['minutes', 'drift'],
      ['orders', 'drift'],
      ['failing', 'audit failed'],
      ['mended.v2', 'match'],
    ]),
  'Latest verdicts': is(
    { pipeline: 'edited', state: 'drift', age: RECENT, 'last match age': null, ...NONE, sink: '1' },
    { pipeline: 'minutes', ...NONE, late: '1' },
    { pipeline: 'orders', ...NONE, rejected: '1', job: '3', reason: expect.stringContaining('1 dead letter') },
    { pipeline: 'failing', ...NONE, reason: expect.stringMatching(/^Run \d+ failed: audit.source: .*shop/) },
    { pipeline: 'mended.v2', state: 'match', 'last match age': RECENT, ...NONE, reason: '' },
  ),
  'Wrong rows': is(
    {
      ...{ pipeline: 'edited', cause: 'sink', kind: 'different', key: '{"id":1}', differing: '["note"]' },
      ...{ expected: '{"id":1,"note":"a"}', actual: '{"id":1,"note":"<b>"}', command: 'trueup repair edited' },
    },
    {
      pipeline: 'minutes',
      cause: 'late',
      expected: expect.stringMatching(/"n":"4"}$/),
      actual: expect.stringMatching(/"n":"3"}$/),
    },
    { cause: 'rejected', kind: 'dead_letter', key: '{"id":4}', command: 'trueup dead-letters orders' },
    { cause: 'job', kind: 'conflict', actual: expect.stringContaining('{"row":{"id":1,"note":"nul\\u0000"},"count":1}') },
    { kind: 'unmatched_retraction', expected: 'no row', actual: '[{"row":{"id":2,"note":"b"},"count":-1}]' },
    { kind: 'unmatched_retraction', key: '{"id":3}' },
  ),
  'Drift by cause': (rows, facts) => {
    const long = rows.flatMap((row) => Object.entries(row).map(([metric, keys]) => ({ metric, keys })));
    const causes = long.filter(({ metric }) => metric !== 'time');
    return totals('keys', { sink: 2, rejected: 1, job: 3, late: 1 })(causes, facts);
  },
  Audits: totals('audits', { drift: 4, match: 2, error: 1 }),
  Repairs: is({ pipeline: 'mended.v2', kind: 'repair', automatic: false, mended: '1', refusal: null, 'next verdict': 'match' }),
  'Late events': totals('events', { minutes: 1 }),
  'Flapping windows': is({
    pipeline: 'minutes',
    key: expect.stringContaining('"a"'),
    window: timeAt(0),
    state: 'final',
    revisions: '2',
  }),
  'Latest late events': is({
    pipeline: 'minutes',
    window: timeAt(0),
    'late by': '240000',
    event: expect.stringContaining('"a"'),
  }),
};

const connector: Record<string, Check> = {
  Pipelines: legends({ ...each(PIPELINES, 'running'), halted: 'halted' }),
  Workers: (rows, { addresses }) => expect(rows).toEqual([each(addresses, 'up')]),
  'Since the last clean audit': legends({ ...each(PIPELINES, 'never'), failing: RECENT, 'mended.v2': RECENT }),
  // A worker that was slow to start may still count as down.
  'Firing alerts': (rows) =>
    expect(rows.flatMap(({ alertname, pipeline }) => (pipeline ? `${alertname} ${pipeline}` : [])).sort()).toEqual([
      'TrueupDeadLetters orders',
      'TrueupDrift edited',
      'TrueupDrift minutes',
      'TrueupDrift orders',
      'TrueupHalted halted',
      'TrueupRetractionLag minutes',
    ]),
  'Adds and retractions': async (rows, { rate }) =>
    expect(rows).toMatchObject([
      {
        'minutes adds': await rate('adds_total', 'minutes'),
        'minutes retractions': await rate('retractions_total', 'minutes'),
        'orders adds': await rate('adds_total', 'orders'),
        'orders retractions': await rate('retractions_total', 'orders'),
        'edited retractions': 0,
      },
    ]),
  'Consumer lag': legends({ ...each(FILES, 0, ' bytes'), 'halted bytes': '{"op":"t"}\n'.length, 'minutes offsets': 0 }),
  // The one retraction is in the bucket from 450 to 900 s.
  'Retraction lag': legends({
    'minutes p50': expect.closeTo(675),
    'minutes p99': expect.closeTo(895.5),
    'minutes half a window': 30,
  }),
  Outbox: legends({ orders: 0 }),
  Revisions: async (rows, facts) =>
    expect(rows).toEqual([{ minutes: await ofEither(facts, 'revisions_total'), 'minutes after final': 0 }]),
  'Late events': async (rows, facts) => expect(rows).toEqual([{ minutes: await ofEither(facts, 'late_events_total') }]),
  'Wrong keys by cause': legends({
    ...Object.assign({}, ...['sink', 'rejected', 'job', 'late'].map((cause) => each(AUDITED, 0, ` ${cause}`))),
    ...{ 'edited sink': 1, 'minutes late': 1, 'orders rejected': 1, 'orders job': 3 },
  }),
  'Dead letters': legends({ ...each(PIPELINES, 0), orders: 1 }),
  'Unmatched retractions': legends({ ...each(AUDITED, 0), orders: 2 }),
  'Key conflicts': legends({ ...each(AUDITED, 0), orders: 1 }),
  Memory: (rows, { addresses }) => expect(rows).toEqual([each(addresses, within(2e7, 2e9))]),
  CPU: (rows, { addresses }) => expect(rows).toEqual([each(addresses, within(Number.MIN_VALUE, 8))]),
};

export const EXPECTED = { correctness, connector };
