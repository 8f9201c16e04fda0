import { describe, expect, test } from 'vitest';
import { passOverIdle } from '../../connector/idle.js';
import { prepare } from '../../connector/prepare.js';
import type { Worker } from '../../connector/worker.js';
import { SILENT } from '../../runtime/log.js';
import { seed } from '../changelog/seed.js';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { proxyTo } from '../faults/proxies.js';
import { openTopics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_SERVERS, KAFKA, until, type Project } from '../product/project.js';
import { seeded } from '../product/totals.js';
import { seenDuring } from '../rebuild/rebuilding.js';
import { clicks, firing, shown, standing, warningsOfRun } from './windowed.js';

/** As if the partitions that hold event time back had done so for an hour. */
const waitAnHour = (project: Project) =>
  project.query('postgres', `UPDATE trueup.event_times SET held_since = held_since - interval '1 hour'`);

const PATIENT = { window: { start: 'start', size: '1m', idle: '30m' } };

/** One look at the partitions, by a worker that reads none of them. */
async function look({ context, pipeline: current }: InProcess, isLast: boolean) {
  const [pipeline, postgres] = [current('p'), await context.stores.ledger()];
  const prepared = await prepare(context.stores, pipeline, SILENT, new AbortController().signal);
  await passOverIdle({ ...prepared, pipeline, postgres, source: await context.source(pipeline), worker: {} as Worker }, isLast);
}

describe.skipIf(!HAS_SERVERS)('event time', () => {
  const topics = useTopics();

  test.for(ENGINES)('is the lowest over the partitions of a backfill, and decides what %s shows as final', async (engine) => {
    const [topic, { project }] = await Promise.all([topics().create({ partitions: 3 }), projectOnKafka()]);
    const configure = (lateness: string) =>
      project.configure({ p: clicks({ topic }, { engine }, { window: { ...PATIENT.window, lateness } }) });
    await topics().send(topic, 0, [firing('a', 0, 1), firing('a', 1, 2), firing('a', 0, 3), firing('a', 9, 4)]);
    await topics().send(topic, 1, [firing(null, 0, 5), firing(null, 0, 6), firing(null, 0, 6), firing('b', 2, 7)]);
    await inProcess(configure('1m'), async (trueup) => {
      // The third partition has never had a window.
      await trueup.run('p');
      expect(await standing(trueup)).toEqual({ minute: 2, revisions: 2, tooLate: 0 });
      expect(await shown(project, engine)).toEqual(['2 open 0', '3 final 1', '4 open 0', '6 final 1', '7 open 0']);
      expect(
        await project.query('postgres', 'SELECT key, state, revisions::int FROM trueup.log_windows ORDER BY key::text'),
      ).toEqual([
        { key: { page: 'a', start: '2019-03-01T10:00:00.000' }, state: 'final', revisions: 1 },
        { key: { page: null, start: '2019-03-01T10:00:00.000' }, state: 'final', revisions: 1 },
      ]);

      configure('0s');
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(['2 final 0', '3 final 1', '4 open 0', '6 final 1', '7 open 0']);
      configure('2m');
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(['2 open 0', '3 open 1', '4 open 0', '6 open 1', '7 open 0']);

      // It never goes back, though a partition now begins further back.
      await topics().send(topic, 2, [firing('c', -5, 8), firing('c', -5, 9)]);
      await trueup.run('p');
      expect(await standing(trueup)).toEqual({ minute: 2, revisions: 3, tooLate: 1 });
    });
  });

  test.for(ENGINES)('shows no row as final that then changes, while two workers count revisions in %s', async (engine) => {
    const [topic, { project }, pick] = await Promise.all([topics().create({ partitions: 2 }), projectOnKafka(), seeded(seed)]);
    const settings = { window: { ...PATIENT.window, lateness: '1m' }, batch: { records: 30 } };
    project.configure({ p: clicks({ topic }, { engine }, settings) });
    const last = new Map<string, { n: number; minute: number; revisions: number }>();
    function fire(partition: number, i: number) {
      const [page, minute] = [`p${partition} ${pick(4)}`, Math.floor(i / 20) - (i % 2)];
      const was = last.get(`${page} ${minute}`);
      const now = was && pick(3) === 0 ? was : { n: i * 2 + partition, minute, revisions: was ? was.revisions + 1 : 0 };
      last.set(`${page} ${minute}`, now);
      return firing(page, minute, now.n);
    }
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      for (const partition of [0, 1])
        await topics().send(
          topic,
          partition,
          Array.from({ length: 120 }, (_, i) => fire(partition, i)),
        );
      const seen = await seenDuring(project, engine, `SELECT n FROM p_windows WHERE _state = 'final'`, async () => {
        const warnings = await Promise.all([
          warningsOfRun(trueup, [0]),
          inProcess(project, (other) => warningsOfRun(other, [1])),
        ]);
        expect(warnings.flat().filter((it) => it.includes('final'))).toEqual([]);
      });
      const rows = [...last.values()].sort((a, b) => a.n - b.n);
      expect(await shown(project, engine)).toEqual(
        rows.map((it) => `${it.n} ${it.minute <= 3 ? 'final' : 'open'} ${it.revisions}`),
      );
      const everFinal = new Set(seen.flatMap((it) => (it ? it.split(',').map(Number) : [])));
      expect(everFinal).toEqual(new Set(rows.filter(({ minute }) => minute <= 3).map(({ n }) => n)));
    });
  });

  test.for(ENGINES)('is taken back from the far future by the statement in the warning, in %s', async (engine) => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    project.configure({ p: clicks({ topic }, { engine }) });
    await topics().send(topic, 0, [firing('a', 0, 1), firing('a', 0, 2), firing('z', 100 * 365 * 1440, 3)]);
    await inProcess(project, async (trueup) => {
      const [warning] = await warningsOfRun(trueup);
      expect(warning).toContain('A window starts at 2119-');
      expect(await shown(project, engine)).toEqual(['2 final 1', '3 open 0']);
      await project.query('postgres', /SELECT \S+\)/.exec(warning)![0]);
      await topics().send(topic, 0, [firing('a', 1, 4)]);
      expect(await warningsOfRun(trueup)).toEqual([]);
    });
    expect(await shown(project, engine)).toEqual(['2 final 1', '3 open 0', '4 open 0']);
    await expect(project.query('postgres', `SELECT trueup.forget_event_time('q')`)).rejects.toThrow('No pipeline');
  });

  test('passes a silent partition, but none that has unread records, however long they wait', async () => {
    const [topic, { project }] = await Promise.all([topics().create({ partitions: 3 }), projectOnKafka()]);
    project.configure({ p: clicks({ topic }, { engine: 'postgres' }, PATIENT) });
    await inProcess(project, async (trueup) => {
      const minute = async () => (await standing(trueup)).minute;
      await topics().send(topic, 0, [firing('a', 9, 1)]);
      await topics().send(topic, 1, [firing('b', 2, 2)]);
      await topics().send(topic, 2, [firing('c', 4, 3)]);
      await trueup.run('p');
      await trueup.run('p');
      expect(await minute()).toBe(2);

      // The wait that began during the first run ends, and another begins with all of that run behind it.
      await topics().send(topic, 2, [firing('c', 5, 4)]);
      for (let round = 0; round < 2; round++) await waitAnHour(project).then(() => look(trueup, false));
      expect(await minute()).toBe(4);

      // A partition that has fired during the wait is active.
      await trueup.run('p');
      await waitAnHour(project).then(() => look(trueup, false));
      expect(await minute()).toBe(5);

      // A window that came during the wait says nothing of those who were silent before it.
      await topics().send(topic, 0, [firing('a', 20, 5)]);
      await trueup.run('p');
      await waitAnHour(project).then(() => look(trueup, false));
      expect(await minute()).toBe(9);

      // The clock takes it no further than the input has been.
      for (let round = 0; round < 2; round++) await waitAnHour(project).then(() => look(trueup, false));
      expect(await minute()).toBe(20);
      expect(await shown(project, 'postgres')).toContain('5 open 0');
    });
  });

  test('is held back by a partition that nobody has read at all', async () => {
    const [topic, { project }] = await Promise.all([topics().create({ partitions: 2 }), projectOnKafka()]);
    project.configure({ p: clicks({ topic }, { engine: 'postgres' }, PATIENT) });
    await inProcess(project, async (trueup) => {
      await topics().send(topic, 0, [firing('a', 9, 1)]);
      await topics().send(topic, 1, [firing('b', 2, 2)]);
      await trueup.run('p');
      await topics().grow(topic, 3);
      // A producer that knew the topic before would drop the record.
      const fresh = await openTopics([KAFKA]);
      await fresh.send(topic, 2, [firing('c', 0, 3)]).finally(() => fresh.close());
      for (let round = 0; round < 2; round++) await waitAnHour(project).then(() => look(trueup, true));
      expect((await standing(trueup)).minute).toBe(2);
    });
  });

  test.for(ENGINES)('passes an idle partition while a worker follows, with no new batch, in %s', async (engine) => {
    const [topic, { project }] = await Promise.all([topics().create({ partitions: 2 }), projectOnKafka()]);
    project.configure({ p: clicks({ topic }, { engine }, { window: { start: 'start', size: '1m', idle: '100ms' } }) });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await topics().send(topic, 0, [firing('a', 0, 1), firing('a', 1, 2)]);
      const stop = trueup.follow('p');
      await until(
        'the first window is final',
        async () => (await shown(project, engine)).join() === '1 final 0,2 open 0',
      ).finally(stop);
    });
  });

  test('makes no window final in ClickHouse before its rows are there', async () => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    project.configure({ p: clicks({ topic }, { engine: 'clickhouse' }) }, setting);
    await topics().send(topic, 0, [firing('a', 0, 1)]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const { windows } = await prepare(trueup.context.stores, trueup.pipeline('p'), SILENT, new AbortController().signal);
      const heal = proxy.intercept((bytes, _, link) => /INSERT[^(]{0,90}%60p%60/.test(bytes.toString('latin1')) && link.cut());
      await topics().send(topic, 0, [firing('a', 0, 2), firing('a', 1, 3)]);
      await expect(trueup.run('p')).rejects.toThrow('is unavailable');
      expect((await standing(trueup)).minute).toBe(1);
      expect(await windows?.view.deliver()).toBe(true);
      expect(await shown(project, 'clickhouse')).toEqual(['1 open 0']);
      heal();
      await trueup.run('p');
      expect(await shown(project, 'clickhouse')).toEqual(['2 final 1', '3 open 0']);
    });
  });
});
