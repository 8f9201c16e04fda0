import { describe, expect, test } from 'vitest';
import { passOverIdle } from '../../connector/idle.js';
import { prepare } from '../../connector/prepare.js';
import type { Worker } from '../../connector/worker.js';
import { SILENT } from '../../runtime/log.js';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { proxyTo } from '../faults/proxies.js';
import { openTopics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_SERVERS, KAFKA, until, type Project } from '../product/project.js';
import { clicks, firing, shown, standing } from './windowed.js';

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
