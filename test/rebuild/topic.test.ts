import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { BOTH, COLUMNS, idsIn, IN_POSTGRES, orders, pipelines, watch } from '../faults/pipelines.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, retract, until } from '../product/project.js';
import { SINKS } from '../product/sinks.js';
import { leftovers, rebuild, seenDuring } from './rebuilding.js';

describe.skipIf(!HAS_SERVERS)('a rebuild from a topic', () => {
  const topics = useTopics();
  const expire = (topic: string, offset: number) =>
    topics().admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] });

  test.each(SINKS)('never takes a $engine $mode table back or empties it, and the worker goes on', async ({ engine, mode }) => {
    const [topic, { project }] = await Promise.all([topics().create({ partitions: 2 }), projectOnKafka()]);
    const name = `t_${engine}`;
    project.configure(pipelines([name], { from: { topic }, into: { mode } }), { timeouts: { request: '4m', frozen: '2m' } });
    // The job restarts without its state at the offsets 0:2,1:0, and has no order 0 any more.
    await topics().send(topic, 0, orders(0, 1, 1));
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      const stop = trueup.follow(name);
      let [last, isFeeding] = [1, true];
      const feeding = (async () => {
        for (; isFeeding; await sleep(10)) await topics().send(topic, 1, orders(++last));
      })();
      const query = `SELECT min(id) AS low, max(id) AS high, count(*) AS copies FROM ${name}_live`;
      await until('the worker is writing', async () => (await idsIn(project, name)).includes(2));
      const seen = await seenDuring(project, engine, query, () => rebuild(trueup, name, { offsets: '0:2,1:0' })).finally(
        () => ((isFeeding = false), feeding),
      );

      const states = seen.map((it) => it.split(',').map(Number));
      const extra = mode === 'sign' ? 2 : 1;
      for (const [s, [low, high, copies]] of states.entries()) {
        expect(copies, seen[s]).toBe(low === 0 ? high + extra : high);
        expect(low, seen.join(' ')).toBeGreaterThanOrEqual(states[s - 1]?.[0] ?? 0);
        expect(high, seen.join(' ')).toBeGreaterThanOrEqual(states[s - 1]?.[1] ?? 0);
      }
      expect([states[0][0], states.at(-1)?.[0]]).toEqual([0, 1]);
      await until('the worker has gone on', async () => (await idsIn(project, name)).length === last);
      await stop();
      expect(await project.query('postgres', 'SELECT kind, offsets FROM trueup.log_repairs')).toEqual([
        { kind: 'rebuild', offsets: { 0: 2, 1: 0 } },
      ]);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: last });
    });
    expect(await leftovers(project)).toEqual([]);
  });

  test('stops an idle worker whose configuration no longer fits, and leaves the pipeline as rebuilt', async () => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    project.configure(pipelines([IN_POSTGRES], { from: { topic } }));
    await topics().send(topic, 0, orders(1));
    const worker = watch(project, 'run');
    await worker.reaches([IN_POSTGRES], [1]);
    // The worker could widen this column back.
    project.configure(pipelines([IN_POSTGRES], { from: { topic }, columns: { ...COLUMNS, total: 'SMALLINT' } }));
    await inProcess(project, (trueup) => rebuild(trueup, IN_POSTGRES));
    expect(await worker.ended).toMatchObject({ status: 2, log: expect.stringContaining('rebuilt with another configuration') });
    expect(await project.query('postgres', 'SELECT revision, halted FROM trueup.pipelines')).toEqual([
      { revision: 1, halted: null },
    ]);
  });

  test('refuses a beginning that has expired, and a point at which the job did not restart', async () => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    project.configure(pipelines(BOTH, { from: { topic } }));
    await topics().send(topic, 0, [...orders(1, 2), retract({ id: 1, total: 10 }), ...orders(3)]);
    await inProcess(project, async (trueup) => {
      for (const name of BOTH) await trueup.run(name);
      await expire(topic, 1);
      for (const name of BOTH) {
        await expect(rebuild(trueup, name)).rejects.toThrow(/beginning of the input has expired.*Add --from/);
        await expect(rebuild(trueup, name, { offsets: '0:0' })).rejects.toThrow('an offset from 1 to 4 for partition 0');
        await expect(rebuild(trueup, name, { offsets: '0:1,1:0' })).rejects.toThrow('has no partition 1');
        await expect(rebuild(trueup, name, { offsets: '0:1,0:2' })).rejects.toThrow('each partition once');
        await expect(rebuild(trueup, name, { from: '2025-01-31' })).rejects.toThrow('a time with its zone');
        await expect(rebuild(trueup, name, { offsets: '0:2' })).rejects.toThrow('retracts 1 row that it never adds');
        expect(await idsIn(project, name)).toEqual([2, 3]);
        await rebuild(trueup, name, { from: 'earliest' });
        expect(await idsIn(project, name)).toEqual([2, 3]);
      }
    });
    expect(await leftovers(project)).toEqual([]);
  });

  test('guards the keys that a compacted topic has lost to its retention', async () => {
    const config = { 'cleanup.policy': 'compact,delete' };
    const [topic, { project }] = await Promise.all([topics().create({ config }), projectOnKafka()]);
    project.configure(pipelines([IN_POSTGRES], { from: { topic }, changelog: 'upsert' }));
    await topics().send(
      topic,
      0,
      orders(1, 2).map((value, i) => ({ key: `{"id":${i + 1}}`, value })),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run(IN_POSTGRES);
      await expire(topic, 1);
      await expect(rebuild(trueup, IN_POSTGRES)).rejects.toThrow('beginning of the input has expired');
      expect(await idsIn(project, IN_POSTGRES)).toEqual([1, 2]);
    });
  });

  test('guards the point of a restart while the new table is still empty', async () => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    project.configure(pipelines([IN_POSTGRES], { from: { topic } }));
    await topics().send(topic, 0, orders(1));
    await inProcess(project, async (trueup) => {
      await trueup.run(IN_POSTGRES);
      await expect(rebuild(trueup, IN_POSTGRES, { from: '2999-01-01T00:00:00Z' })).rejects.toThrow('is in the future');
      await rebuild(trueup, IN_POSTGRES, { from: 'latest', force: true });
      await topics().send(topic, 0, orders(2));
      project.configure(pipelines([IN_POSTGRES], { from: { topic }, columns: { ...COLUMNS, total: 'SMALLINT' } }));
      await expect(trueup.run(IN_POSTGRES)).rejects.toThrow('Undo that, or run "trueup rebuild');
      await rebuild(trueup, IN_POSTGRES);
      expect(await idsIn(project, IN_POSTGRES)).toEqual([2]);
    });
  });

  test('from a time lets audits blame the job again, and the next rebuild begins there too', async () => {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    const source = { postgres: project.settings.postgres, query: `SELECT 'a' AS k, 3 AS n` };
    const into = { engine: 'postgres', table: 'p' };
    project.configure({ p: { ...COUNTS, from: { topic }, into, audit: { source, patience: '100ms' } } });
    const restart = Date.now() - 60_000;
    const at = (time: number, n: number) => ({ value: add({ k: 'a', n }), timestamp: String(time) });
    await topics().send(topic, 0, [at(restart - 1, 1), at(restart, 2)]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      for (const options of [{ from: new Date(restart).toISOString() }, {}]) {
        expect((await rebuild(trueup, 'p', options)).origins.get(0)?.offset).toBe(1);
        expect(await trueup.audit('p')).toMatchObject({
          verdict: 'drift',
          causes: { job: 1 },
          findings: [{ actual: [{ row: { n: 2 } }] }],
        });
      }
    });
  });
});
