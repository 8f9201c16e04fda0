import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, Project, retract } from '../product/project.js';
import { SINKS, TRUNCATE } from '../product/sinks.js';
import { projectOnKafka, useTopics } from './on-kafka.js';
import { applied, expectIds, FILE, orders, pipelines, watch } from './pipelines.js';
import { proxyTo } from './proxies.js';

const APPLY = { on_truncate: 'apply' };

describe.skipIf(!HAS_SERVERS)('a truncate', () => {
  const topics = useTopics();

  test.each(SINKS)('under retract forgets displaced rows and early retractions too, in a $engine $mode table', async (into) => {
    const project = (await Project.onServers()).configure(pipelines(['p'], { ...APPLY, into }));
    await inProcess(project, async (trueup) => {
      project.append(FILE, [...orders(1), add({ id: 1, total: 99 }), retract({ id: 2, total: 20 })]);
      await trueup.run('p');
      project.append(FILE, [...orders(3), TRUNCATE, ...orders(2)]);
      await trueup.run('p');
      project.append(FILE, [add({ id: 1, total: 5 })]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(['{"id":1,"total":5}', '{"id":2,"total":20}']);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('that reaches ClickHouse late, from a worker that is long dead, removes no later row', async () => {
    const project = await applied(pipelines(['orders'], APPLY));
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    let [isHeld, release, onAnswer] = [false, () => {}, () => {}];
    const answered = new Promise<void>((resolve) => (onAnswer = resolve));
    proxy.trap({
      match: /DELETE WHERE/,
      before: () => new Promise<void>((resolve) => ([isHeld, release] = [true, resolve])),
      after: onAnswer,
    });
    project.configure(pipelines(['orders'], APPLY), setting).append(FILE, [TRUNCATE, ...orders(3)]);
    const frozen = watch(project, 'run');
    await frozen.until('the truncate is on its way', () => isHeld);
    frozen.child.kill('SIGSTOP');

    await project.configure(pipelines(['orders'], APPLY)).demand('run', '--once');
    await expectIds(project, ['orders'], [3]);
    release();
    await answered;
    const mutations = `SELECT is_done FROM system.mutations WHERE database = currentDatabase() AND table = 'orders'`;
    expect(await project.query('clickhouse', mutations)).toEqual([{ is_done: 1 }, { is_done: 1 }]);
    await expectIds(project, ['orders'], [3]);
  });

  const inDump = (partition: number, payload: string) => ({ partition, offset: 0, payload });
  const ofTable = (table: string, message: string) => ({ ...JSON.parse(message), source: { table } });
  test.each([
    ['a dump that had another partition', 'kcat', inDump(1, orders(1)[0]), inDump(0, TRUNCATE), /several partitions/],
    ['a dump that goes on in another partition', 'kcat', inDump(0, TRUNCATE), inDump(1, orders(1)[0]), /several partitions/],
    ['one of two shards', 'file', ofTable('a', orders(1)[0]), ofTable('b', TRUNCATE), /several \("a", "b"\).*format\.table/],
  ])('stops %s, though an earlier run read the rest', async (_, kind, first, second, problem) => {
    const project = (await Project.onServers()).configure(pipelines(['in_postgres'], { ...APPLY, from: { [kind]: FILE } }));
    await inProcess(project, async (trueup) => {
      project.append(FILE, [first]);
      await trueup.run('in_postgres');
      const rows = await trueup.rows('in_postgres');
      project.append(FILE, [second]);
      await expect(trueup.run('in_postgres')).rejects.toThrow(problem);
      expect(await trueup.rows('in_postgres')).toEqual(rows);
    });
  });

  test('is not applied to a topic of several partitions, where nothing says what came before it', async () => {
    const topic = await topics().create({ partitions: 2 });
    const { project } = await projectOnKafka();
    project.configure(pipelines(['in_postgres'], { ...APPLY, from: { topic } }));
    await inProcess(project, async (trueup) => {
      await topics().send(topic, 1, orders(1));
      await trueup.run('in_postgres');
      await topics().send(topic, 0, [TRUNCATE]);
      await expect(trueup.run('in_postgres')).rejects.toThrow(/truncate at partition 0, offset 0.*one partition.*--from TIME/);
    });
    await expectIds(project, ['in_postgres'], [1]);
  });
});
