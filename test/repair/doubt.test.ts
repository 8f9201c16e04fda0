import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { restartFold } from '../../auditor/restart.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, KAFKA, Project, retract, until, update } from '../product/project.js';
import { lines, PAGES, put as putPage, UNSENT } from '../product/sinks.js';
import { PATHS, repair, vandal } from './repairing.js';

describe.skipIf(!HAS_SERVERS)('a fold that may be wrong', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function projectOn(topic: string, settings: object = {}) {
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const change = (more: object = {}) =>
      project.configure({ p: { ...COUNTS, from: { topic }, into: { engine: 'postgres', table: 'p' }, ...settings, ...more } });
    return { project: change(), change };
  }
  const expire = (topic: string) => topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '-1' }] });
  const row = (k: string, n: number | null) => ({ k, n });

  test('mends nothing once records have expired, before the audit or after it', async () => {
    const topic = await topics.create();
    const { project } = await projectOn(topic, { changelog: 'upsert' });
    await inProcess(project, async (trueup) => {
      await topics.send(topic, 0, [add(row('a', 1))]);
      await trueup.run('p');
      await project.query('postgres', 'DELETE FROM p');
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 1 } });
      await topics.send(topic, 0, [add(row('a', 2))]);
      await trueup.run('p');
      await expire(topic);
      const skipped = [{ keys: 1, reason: expect.stringContaining('--restart-fold') }];
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 0 }, skipped });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive' });
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 0 } });
      expect(await trueup.rows('p')).toEqual(lines(row('a', 2)));
    });
  });

  test.each(PATHS)('begins again from the table: $changelog into $engine $mode, keyed $isKeyed', async (path) => {
    const { engine, mode, changelog, isKeyed } = path;
    const topic = await topics.create({ partitions: 2 });
    const { project } = await projectOn(topic, {
      changelog,
      key: isKeyed ? ['k'] : undefined,
      into: { engine, mode, table: 'p' },
    });
    const [early, lateComer] = changelog === 'retract' ? [[retract(row('e', 1))], [add(row('e', 1))]] : [[], []];
    await inProcess(project, async (trueup) => {
      await topics.send(topic, 0, [add(row('a', 1)), add(row('b', null)), add(row('c', 1)), ...early]);
      await trueup.run('p');
      await expire(topic);
      expect(await restartFold(trueup.context, trueup.pipeline('p'))).toEqual({ rows: 3 });

      await topics.send(topic, 1, [update(row('a', 1), row('a', 2)), retract(row('c', 1)), ...lateComer]);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 2 });
      await vandal(project, engine).remove('true');
      await trueup.audit('p');
      await repair(trueup);
      expect(await trueup.rows('p')).toEqual(lines(row('a', 2), row('b', null)));
    });
  });

  test('takes a dead letter from before its restart when that is replayed', async () => {
    const topic = await topics.create();
    const { project, change } = await projectOn(topic);
    await inProcess(project, async (trueup) => {
      await topics.send(topic, 0, [add(row('a', 1)), add(row('b', 2 ** 40))]);
      await trueup.run('p');
      await expire(topic);
      await restartFold(trueup.context, trueup.pipeline('p'));
      change({ columns: { k: 'STRING', n: 'BIGINT' } });
      expect(await trueup.replay('p')).toMatchObject({ replayed: 1 });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 2 });
    });
  });

  describe('in a compacted topic', () => {
    const config = { 'cleanup.policy': 'compact', 'delete.retention.ms': 1, 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
    const keyed = (id: number, value: string | null) => ({ key: JSON.stringify({ id }), value });

    // One compaction serves all three keys, since the broker takes its time.
    test('never takes a right row, nor brings back a removed one', async () => {
      const topic = await topics.create({ config });
      const { project } = await projectOn(topic, PAGES);
      const page = (id: number, views: number, body: string) => keyed(id, putPage(id, views, body));
      await inProcess(project, async (trueup) => {
        await topics.send(topic, 0, [page(1, 1, 'to go'), page(2, 1, 'long'), page(3, 1, 'old')]);
        await trueup.run('p');
        await project.query('postgres', 'UPDATE p SET views = 99');
        expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 3 } });

        await topics.send(topic, 0, [keyed(1, null), page(2, 2, 'longer'), page(3, 2, 'new')]);
        await trueup.run('p');
        await topics.send(topic, 0, [page(2, 3, UNSENT)]);
        await trueup.run('p');
        const right = await trueup.rows('p');
        await topics.send(topic, 0, [page(3, 3, 'newer')]);
        await until('the broker has compacted the topic', async () => {
          await topics.send(topic, 0, [page(0, 0, 'filler')]);
          return Number((await topics.admin.fetchTopicOffsetsByTimestamp(topic, 1))[0].offset) > 5;
        });
        const behind = [{ keys: 3, reason: expect.stringContaining('not in the table yet') }];
        expect(await repair(trueup)).toMatchObject({ mended: { sink: 0 }, skipped: behind });
        expect(await trueup.rows('p')).toEqual(right);

        await trueup.run('p');
        const caughtUp = await trueup.rows('p');
        const unsent = [{ keys: 1, reason: expect.stringContaining('compacted away') }];
        expect(await repair(trueup)).toMatchObject({ mended: { sink: 2 }, skipped: unsent });
        expect(await trueup.rows('p')).toEqual(caughtUp);
        expect(caughtUp.map((it) => JSON.parse(it).body)).toEqual(['filler', 'longer', 'newer']);
      });
    });
  });
});
