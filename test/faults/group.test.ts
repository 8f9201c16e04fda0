import { describe, expect, onTestFinished, test } from 'vitest';
import { openTopics } from '../kafka/topics.js';
import { HAS_SERVERS, KAFKA, retract } from '../product/project.js';
import { projectOnKafka, useTopics } from './on-kafka.js';
import { BOTH, expectIds, idsIn, IN_POSTGRES, orders, pipelines, watch } from './pipelines.js';
import { proxyTo } from './proxies.js';

// A pause of the whole machine must not use it up.
const SESSION_SECONDS = 8;

describe.skipIf(!HAS_SERVERS)('the consumer group', () => {
  const topics = useTopics();

  async function offsetsOf(groupId: string): Promise<string> {
    const [{ partitions = [] } = {}] = await topics().admin.fetchOffsets({ groupId });
    return partitions
      .toSorted((a, b) => a.partition - b.partition)
      .map(({ offset }) => offset)
      .join();
  }

  test("the ledger's offsets are mirrored to it, and its own are never believed", async () => {
    const topic = await topics().create({ partitions: 2 });
    const { project, group } = await projectOnKafka();
    const worker = watch(project.configure(pipelines(BOTH, { from: { topic }, key: undefined })), 'run');
    await topics().send(topic, 0, orders(1, 2));
    await topics().send(topic, 1, orders(3));
    await worker.until('the offsets are mirrored', async () => (await offsetsOf(group)) === '2,1');
    await worker.stop();

    await topics().send(topic, 1, orders(4));
    const partitions = ['0', '2'].map((offset, partition) => ({ partition, offset }));
    await topics().admin.setOffsets({ groupId: group, topic, partitions });
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2, 3, 4]);
    expect(await offsetsOf(group)).toBe('2,2');
  });

  test('partitions that are added under a running worker are read from their start, even with start: latest', async () => {
    const topic = await topics().create();
    await topics().send(topic, 0, orders(9));
    const { project } = await projectOnKafka();
    const worker = watch(project.configure(pipelines(BOTH, { from: { topic, start: 'latest' } })), 'run');
    await worker.logs(/Following[^]*Following/);
    await topics().send(topic, 0, orders(1, 2));
    await worker.reaches(BOTH, [1, 2]);

    await topics().grow(topic, 3);
    // A kafkajs producer silently drops what is sent to a partition that it has not heard of.
    const informed = await openTopics([KAFKA]);
    onTestFinished(() => informed.close());
    await informed.send(topic, 1, [retract({ id: 1, total: 10 })]);
    await informed.send(topic, 2, orders(3));
    await worker.reaches(BOTH, [2, 3]);
    await worker.stop();
    expect(await project.json('audit', '--json')).toMatchObject([{ verdict: 'match' }, { verdict: 'match' }]);
  });

  test('a write that is slower than the session timeout costs the worker neither its seat nor its batch', async () => {
    const topic = await topics().create();
    const { project, group } = await projectOnKafka({ session_timeout: `${SESSION_SECONDS}s` });
    const worker = watch(project.configure(pipelines([IN_POSTGRES], { from: { topic } })), 'run');
    await topics().send(topic, 0, orders(1));
    await worker.reaches([IN_POSTGRES], [1]);
    // A sequence counts the tries that were rolled back too.
    await project.query(
      'postgres',
      `CREATE SEQUENCE public.tries;
       CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN PERFORM nextval(''public.tries''), pg_sleep(${SESSION_SECONDS + 2}); RETURN NEW; END';
       CREATE TRIGGER slow BEFORE INSERT ON ${IN_POSTGRES} FOR EACH ROW EXECUTE FUNCTION dawdle()`,
    );
    const members = async () => (await topics().admin.describeGroups([group])).groups[0].members.map(({ memberId }) => memberId);
    const before = await members();

    await topics().send(topic, 0, orders(2));
    await worker.reaches([IN_POSTGRES], [1, 2]);
    expect(before).toHaveLength(1);
    expect(await members()).toEqual(before);
    expect(await project.query('postgres', 'SELECT last_value FROM tries')).toEqual([{ last_value: '1' }]);
    await worker.stop();
  });

  test('run --once waits for the partition of another worker, and ends when that one has reached its end', async () => {
    const topic = await topics().create({ partitions: 2 });
    const { project, group } = await projectOnKafka({ session_timeout: '5m' });
    const configured = pipelines([IN_POSTGRES], { from: { topic } });
    const { proxy, setting } = await proxyTo(project, 'postgres');
    const other = watch(project.configure(configured, setting), 'run');
    await topics().send(topic, 0, orders(1));
    await other.reaches([IN_POSTGRES], [1]);

    proxy.refuse();
    await Promise.all([0, 1].map((partition) => topics().send(topic, partition, orders(2 + partition))));
    const once = watch(project.configure(configured), 'run', '--once');
    await once.until('it has applied its own partition', async () => (await idsIn(project, IN_POSTGRES)).length === 2);
    expect((await topics().admin.describeGroups([group])).groups[0].members).toHaveLength(2);
    await proxy.heal();
    expect(await once.ended).toMatchObject({ status: 0, log: expect.stringContaining('Up to date after 1 record.') });
    await expectIds(project, [IN_POSTGRES], [1, 2, 3]);
    await other.stop();
  });
});
