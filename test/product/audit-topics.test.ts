import kafkajs from 'kafkajs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { COUNTS } from './counts.js';
import { inProcess } from './in-process.js';
import { add, ENGINES, HAS_SERVERS, KAFKA, Project, retract, until, type Engine } from './project.js';
import { seeded, TOTALS, totalsChangelog } from './totals.js';

describe.skipIf(!HAS_SERVERS)('an audit of a topic', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function projectOn(topic: string, engine: Engine, settings: object = {}) {
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const change = (more: object = {}) =>
      project.configure({ p: { ...COUNTS, from: { topic }, into: { engine, table: 'p' }, ...settings, ...more } });
    return { project: change(), change };
  }
  const expire = (topic: string) => topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '-1' }] });

  test.each(ENGINES)('cuts %s exactly while a worker writes to it', async (engine) => {
    const topic = await topics.create({ partitions: 2 });
    const { project } = await projectOn(topic, engine, { ...TOTALS, batch: { interval: '10ms' } });
    const messages = totalsChangelog(100_000, 300, seeded(5));
    await project.demand('run', '--once');
    project.start('run');

    let isFeeding = true;
    const feeding = (async () => {
      for (let at = 0; isFeeding && at < messages.length; at += 5) await topics.send(topic, at % 2, messages.slice(at, at + 5));
    })();
    const batches = new Set<unknown>();
    await inProcess(project, (trueup) =>
      until('six audits have seen six batches', async () => {
        const audit = await trueup.audit('p');
        expect(audit).toMatchObject({ causes: { sink: 0 } });
        return batches.add('batch' in audit && audit.batch).size >= 6;
      }),
    ).finally(() => (isFeeding = false));
    await feeding;
  });

  test('reads only new records, so it outlives the old ones', async () => {
    const topic = await topics.create();
    const { project } = await projectOn(topic, 'postgres');
    await inProcess(project, async (trueup) => {
      await topics.send(topic, 0, [add({ k: 'a', n: 1 }), add({ k: 'b', n: 2 })]);
      await trueup.run('p');
      await trueup.audit('p');
      await expire(topic);
      await topics.send(topic, 0, [retract({ k: 'a', n: 1 })]);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 1 });
      await project.query('postgres', 'DELETE FROM p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink: 1 } });
    });
  });

  test('does not blame the sink for records that expired before it read them', async () => {
    const topic = await topics.create();
    const { project, change } = await projectOn(topic, 'postgres');
    await inProcess(project, async (trueup) => {
      await topics.send(topic, 0, [add({ k: 'a', n: 1 })]);
      await trueup.run('p');
      await expire(topic);
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'inconclusive',
        reason: expect.stringContaining('expired'),
        findings: [],
      });
      change({ audit: { source: { postgres: project.settings.postgres, query: `SELECT 'a' AS k, 1 AS n` } } });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      await project.query('postgres', 'DELETE FROM p');
      change();
      expect(await trueup.audit('p'), 'the table lacks just what the fold lacks').toMatchObject({ verdict: 'inconclusive' });
    });
  });

  test('expects retractions of nothing in a pipeline that joined late', async () => {
    const topic = await topics.create();
    await topics.send(topic, 0, [add({ k: 'a', n: 1 })]);
    const { project } = await projectOn(topic, 'clickhouse', { from: { topic, start: 'latest' } });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await topics.send(topic, 0, [retract({ k: 'a', n: 1 }), add({ k: 'a', n: 2 })]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(['{"k":"a","n":2}']);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  describe('that is compacted', () => {
    const config = { 'cleanup.policy': 'compact', 'delete.retention.ms': 1, 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
    const put = (k: string, n: number | null) => ({
      key: JSON.stringify({ k }),
      value: n === null ? null : JSON.stringify({ k, n }),
    });
    const UPSERTS = { format: 'json', changelog: 'upsert' };

    /** Writes another key, so that segments roll, until a new reader finds no record at or before this offset. */
    async function compactThrough(topic: string, offset: number) {
      await until('the broker has compacted the topic', async () => {
        await topics.send(topic, 0, [put('filler', 0)]);
        const [first] = await topics.admin.fetchTopicOffsetsByTimestamp(topic, 1);
        return Number(first.offset) > offset;
      });
    }

    test("takes no transaction's marker for a record that was removed", async () => {
      const topic = await topics.create({ config: { 'cleanup.policy': 'compact' } });
      const { project } = await projectOn(topic, 'postgres', UPSERTS);
      const producer = new kafkajs.Kafka({ brokers: [KAFKA], logLevel: kafkajs.logLevel.NOTHING }).producer({
        transactionalId: uniqueName(),
        retry: { retries: 30, maxRetryTime: 1000 },
      });
      await producer.connect();
      onTestFinished(() => producer.disconnect());
      const transaction = await producer.transaction();
      await transaction.send({ topic, messages: [put('a', 1)] });
      await transaction.commit();
      await inProcess(project, async (trueup) => {
        await until('the transaction has ended', async () => (await trueup.run('p')).records > 0);
        await topics.send(topic, 0, [put('b', 2)]);
        await project.query('postgres', 'DELETE FROM p');
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink: 1 } });
      });
    });

    test('starts its fold again rather than miss a tombstone', async () => {
      const topic = await topics.create({ config });
      const { project } = await projectOn(topic, 'postgres', UPSERTS);
      await inProcess(project, async (trueup) => {
        await topics.send(topic, 0, [put('a', 1)]);
        await trueup.run('p');
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 1 });
        await topics.send(topic, 0, [put('a', null)]);
        await trueup.run('p');
        await compactThrough(topic, 1);
        await trueup.run('p');
        expect(await trueup.rows('p')).toEqual(['{"k":"filler","n":0}']);
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      });
    });

    test('keeps its fold though the topic is ahead of every cut', async () => {
      const topic = await topics.create({ config: { 'cleanup.policy': 'compact,delete', 'delete.retention.ms': 3_600_000 } });
      const { project } = await projectOn(topic, 'postgres', UPSERTS);
      await inProcess(project, async (trueup) => {
        await topics.send(topic, 0, [put('first', 0)]);
        for (let n = 1; n <= 4; n++) {
          await trueup.run('p');
          await topics.send(topic, 0, [put('hot', n)]);
          expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
          await topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(n) }] });
          await project.query(
            'postgres',
            `UPDATE trueup.fold_positions SET caught_up_at = caught_up_at - interval '22 min', seen_at = seen_at - interval '22 min'`,
          );
        }
      });
    });

    test('does not blame the sink for a row whose record gave way to one after the cut', async () => {
      const topic = await topics.create({ config });
      const { project } = await projectOn(topic, 'postgres', UPSERTS);
      await inProcess(project, async (trueup) => {
        await topics.send(topic, 0, [put('a', 1)]);
        await trueup.run('p');
        await topics.send(topic, 0, [put('a', 2)]);
        await compactThrough(topic, 0);
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', reason: expect.stringContaining('compaction') });
        await trueup.run('p');
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      });
    });
  });
});
