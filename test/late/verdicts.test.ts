import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { measureLateness } from '../../auditor/late-counts.js';
import { lateNotes } from '../../auditor/late-notes.js';
import { latenessBucket } from '../../changelog/lateness.js';
import { loadConfig } from '../../cli/config/load.js';
import { choose } from '../../cli/context.js';
import { seed } from '../changelog/seed.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { append, at, event, firing, logged, MINUTE, minutes, TEN, type Options } from './minutes.js';

// So few values that many events are equal, or differ in only one column.
const anyEvent = fc.record({
  k: fc.constantFrom('a', 'b', '', null),
  seconds: fc.integer({ min: 0, max: 11 }).map((it) => it * 30),
  tags: fc.constantFrom(null, [], [null]),
  x: fc.constantFrom(null, 'NaN'),
  isLate: fc.nat(7).map((it) => it === 0),
});

function tallied<T>(items: readonly T[]): Map<T, number> {
  return items.reduce((counts, it) => counts.set(it, (counts.get(it) ?? 0) + 1), new Map<T, number>());
}

describe.runIf(HAS_DATABASES).each(ENGINES)('in %s,', (engine) => {
  test('each late event leaves out one equal row, and what that does not explain is the fault of the job', async () => {
    const columns = { tags: 'ARRAY<STRING>', x: 'DOUBLE' };
    const project = (await Project.onServers()).configure(minutes(engine, { columns }));
    const all = fc.sample(anyEvent, { seed, numRuns: 300 });
    const rowOf = ({ k, seconds, tags, x }: (typeof all)[0]) => event(k, seconds, { tags, x });
    const keyOf = ({ k, seconds }: (typeof all)[0]) => JSON.stringify([k, Math.floor(seconds / 60)]);
    await inProcess(project, async (trueup) => {
      for (const end of [150, 300]) {
        const [past, news] = [all.slice(0, end), all.slice(end - 150, end)];
        const [whole, inTime] = [past, past.filter((it) => !it.isLate)].map((events) => tallied(events.map(keyOf)));
        // Every fifth key is off by too much for late events to hide it.
        const job = [...inTime].map(([key, n], i) => ({ key, n: i % 5 === 0 ? n + 1000 : n }));
        append(project, {
          firings: job.map(({ key, n }) => firing(JSON.parse(key)[0], JSON.parse(key)[1], n)),
          events: news.map(rowOf),
          late: news.filter((it) => it.isLate).map(rowOf),
        });
        const faulty = job.filter(({ n }) => n > 1000).map(({ key }) => key);
        const late = [...whole].flatMap(([key, n]) => (n === inTime.get(key) || faulty.includes(key) ? [] : [key]));
        await trueup.run('p');
        const audit = await trueup.audit('p');
        const found = (cause: string) =>
          audit.findings
            .filter((it) => it.cause === cause)
            .map(({ key }) => JSON.stringify([key.k, (Date.parse(`${key.starts}Z`) - TEN) / MINUTE]));
        expect(late).not.toEqual([]);
        expect([found('late').sort(), found('job').sort()]).toEqual([late.sort(), faulty.sort()]);
        expect(audit).toMatchObject({ reason: null, causes: { late: late.length, job: faulty.length } });
        expect(await logged(project)).toHaveLength(past.filter((it) => it.isLate).length);
      }
      const pastEnd = (i: number) =>
        Math.max(...all.slice(0, i + 1).map((it) => it.seconds)) - (Math.floor(all[i].seconds / 60) + 1) * 60;
      const buckets = tallied(all.map((_, i) => latenessBucket(pastEnd(i) * 1000)));
      expect((await measureLateness(trueup.context, trueup.pipeline('p')))?.events).toEqual(buckets);
    });
  });

  test('a window that never fired is late, a late event with no row is reported, and the query sees no mark', async () => {
    // With a column more in `events`, the two halves would not match.
    const query = `SELECT k, date_trunc('minute', ts) AS starts, count(*) AS n
      FROM (SELECT * FROM events UNION ALL SELECT k, ts FROM events WHERE false) AS e GROUP BY 1, 2`;
    const project = (await Project.onServers()).configure(minutes(engine, { source: { query } }));
    append(project, {
      firings: [firing('a', 5, 1)],
      events: [event('a', 300), event('a', 1)],
      late: [event('a', 1), event('a', 1), event('b', 2)],
    });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({
        causes: { late: 1, job: 0 },
        findings: [{ kind: 'missing' }],
        reason: expect.stringContaining('no equal row for 2 late events'),
      });
      expect((await logged(project)).map((it) => it.late)).toEqual([240, 240, null]);
    });
  });

  test('tolerance and scope hold for the events that came in time too', async () => {
    const query = `SELECT k, date_trunc('minute', ts) AS starts, sum(x) AS n FROM events WHERE ts >= :from AND ts < :to GROUP BY 1, 2`;
    const project = (await Project.onServers()).configure(
      minutes(engine, {
        columns: { x: 'DOUBLE' },
        source: { query },
        audit: { tolerance: { n: { absolute: 0.01 } }, scope: { column: 'starts', last: '1d' } },
        pipeline: { columns: { k: 'STRING', starts: 'TIMESTAMP(3)', n: 'DOUBLE' } },
      }),
    );
    const recent = Math.floor((Date.now() - TEN) / MINUTE) - 60;
    const old = recent - 3 * 24 * 60;
    const late = [event('near', recent * 60, { x: 5 }), event('far', recent * 60, { x: 5 }), event('old', old * 60, { x: 5 })];
    append(project, {
      firings: [firing('near', recent, 1.001), firing('far', recent, 1.1)],
      // The old one has been pruned.
      events: [event('near', recent * 60, { x: 1 }), event('far', recent * 60, { x: 1 }), ...late.slice(0, 2)],
      late,
    });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const { findings, reason } = await trueup.audit('p');
      expect([reason, ...findings.map(({ cause, key }) => `${cause} ${key.k}`)]).toEqual([null, 'job far', 'late near']);
    });
  });
});

describe.runIf(HAS_DATABASES)('an audit', () => {
  test('asks for the result in time only if it has both a late event and a suspect', async () => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, 'postgres');
    await inProcess(project.configure(minutes('postgres'), setting), async (trueup) => {
      async function auditAfter(files: Parameters<typeof append>[1]) {
        append(project, files);
        await trueup.run('p');
        let isAsked = false;
        const disarm = proxy.trap({ match: /_trueup_twins/, before: () => (isAsked = true) });
        const { findings } = await trueup.audit('p').finally(disarm);
        return [isAsked, ...findings.map((it) => it.cause)];
      }
      expect(await auditAfter({ firings: [firing('a', 0, 1)], events: [event('a', 1), event('a', 2)] })).toEqual([false, 'job']);
      expect(await auditAfter({ late: [event('a', 2)] })).toEqual([true, 'late']);
      expect(await auditAfter({ firings: [firing('a', 0, 2)] })).toEqual([false]);
    });
  });

  test('finds the drift of a job that drops late events, and says that it cannot tell whose it is', async () => {
    const project = (await Project.onServers()).configure(minutes('postgres', { audit: { late: undefined } }));
    append(project, { firings: [firing('a', 0, 1), firing('a', 2, 1)], events: [event('a', 1), event('a', 130)] });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', reason: null });
      append(project, { events: [event('a', 2), { k: 'b' }] });
      const reason = expect.stringContaining('late events cannot be told from faults of the job');
      expect(await trueup.audit('p')).toMatchObject({ causes: { job: 2, late: 0 }, reason });
      const counts = (await measureLateness(trueup.context, trueup.pipeline('p')))?.events;
      expect([...(counts ?? [])]).toEqual([
        [0, 2],
        [2 * MINUTE, 1],
      ]);
    });
  });

  test('blames nobody while the table lags its file', async () => {
    const project = (await Project.onServers()).configure(minutes('postgres'));
    append(project, { firings: [firing('a', 0, 1)], events: [event('a', 1), event('a', 2)], late: [event('a', 2)] });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      append(project, { firings: [{ k: 'a', starts: at(0), n: 2 }] });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', causes: { late: 0, job: 0 } });
    });
  });
});

const SESSIONS = {
  key: ['k', 'starts', 'ends'],
  columns: { k: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)' },
  window: { start: 'starts', end: 'ends' },
};

test.each<[string, Options, RegExp]>([
  ['tumbling windows', {}, /^$/],
  ['windows that slide by their size', { pipeline: { window: { start: 'starts', size: '1m', slide: '1m' } } }, /^$/],
  ['hopping windows', { pipeline: { window: { start: 'starts', size: '2m', slide: '1m' } } }, /only some of its hopping windows/],
  ['sessions', { pipeline: SESSIONS }, /expired cannot merge/],
  [
    'a database',
    { source: { events: undefined, postgres: 'postgres://db/shop' }, audit: { late: undefined } },
    /audit.source.events/,
  ],
  ['no windows', { pipeline: { window: undefined }, audit: { late: undefined } }, /^$/],
  ['no source', { audit: { late: undefined, source: undefined } }, /^$/],
])('what the report says of keys that are put down to the job, with %s', (_, options, words) => {
  const { folder } = new Project().configure(minutes('postgres', options));
  const [pipeline] = choose(loadConfig(`${folder}/trueup.yaml`, {}), ['p']);
  expect(lateNotes(pipeline, 1, 0).join()).toMatch(words);
  expect(lateNotes(pipeline, 0, 0)).toEqual([]);
});
