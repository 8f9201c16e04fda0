import { describe, expect, test } from 'vitest';
import { HAS_SERVERS } from '../product/project.js';
import { projectOnKafka, useTopics } from './on-kafka.js';
import { BOTH, expectIds, followRebuilds, namesOf, orders, pipelines, refusalsOf, saying, watch } from './pipelines.js';

describe.skipIf(!HAS_SERVERS)('a topic that cannot give a right table', () => {
  const topics = useTopics();

  async function appliedTopic() {
    const topic = await topics().create();
    await topics().send(topic, 0, orders(1, 2));
    const { project } = await projectOnKafka();
    await project.configure(pipelines(BOTH, { from: { topic } })).demand('run', '--once');
    return { project, topic };
  }

  const expire = (topic: string, offset: number) =>
    topics().admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] });

  test('a recreated topic is refused by a running worker and by the next, until a rebuild', async () => {
    const { project, topic } = await appliedTopic();
    const worker = watch(project, 'run');
    await topics().send(topic, 0, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await topics().remove(topic);
    await topics().create({ name: topic });
    await topics().send(topic, 0, orders(5, 6, 7, 8));

    expect(await worker.refusals()).toEqual(saying(BOTH, /was recreated/));
    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(saying(BOTH, /was recreated/));
    await expectIds(project, BOTH, [1, 2, 3]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [5, 6, 7, 8]);
  });

  test('offsets that expired before they were read are refused, and those that had been read are not', async () => {
    const { project, topic } = await appliedTopic();
    await topics().send(topic, 0, orders(3));
    await expire(topic, 2);
    await project.demand('run', '--once');
    await topics().send(topic, 0, orders(4, 5));
    await expire(topic, 4);

    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(saying(BOTH, /partition 0.* before they were read.*--from TIME/));
    await expectIds(project, BOTH, [1, 2, 3]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [5]);
  });

  test('an expired beginning is refused under retract, unless from.start says where to begin', async () => {
    const topic = await topics().create();
    const minute = (id: number) => Math.floor(Date.now() / 60_000 - 10 + id) * 60_000;
    const messages = [1, 2, 3].map((id) => ({ value: orders(id)[0], timestamp: String(minute(id)) }));
    await topics().send(topic, 0, messages);
    await expire(topic, 1);
    const { project } = await projectOnKafka();
    const others = {
      ...pipelines(namesOf('earliest'), { from: { topic, start: 'earliest' } }),
      ...pipelines(namesOf('latest'), { from: { topic, start: 'latest' } }),
      ...pipelines(namesOf('timed'), { from: { topic, start: new Date(Number(messages[2].timestamp)).toISOString() } }),
      ...pipelines(namesOf('upsert'), { from: { topic }, changelog: 'upsert' }),
    };
    project.configure({ ...others, ...pipelines(BOTH, { from: { topic } }) });
    expect(await refusalsOf(project)).toEqual(saying(BOTH, /beginning .* has expired.*offset 1.*set from\.start/));
    await expectIds(project, BOTH, []);

    await topics().send(topic, 0, orders(4));
    await project.configure({ ...others, ...pipelines(BOTH, { from: { topic, start: 'earliest' } }) }).demand('run', '--once');
    await expectIds(project, [...BOTH, ...namesOf('earliest'), ...namesOf('upsert')], [2, 3, 4]);
    await expectIds(project, namesOf('timed'), [3, 4]);
    await expectIds(project, namesOf('latest'), [4]);
  });

  test('a compacted topic is refused under retract, and read once the changelog is upsert', async () => {
    const topic = await topics().create({ config: { 'cleanup.policy': 'compact' } });
    await topics().send(topic, 0, [{ key: '{"id":1}', value: orders(1)[0] }]);
    const { project } = await projectOnKafka();
    project.configure(pipelines(BOTH, { from: { topic } }));
    expect(await refusalsOf(project)).toEqual(saying(BOTH, /is compacted.*cleanup\.policy=delete.*changelog: upsert/));
    await expectIds(project, BOTH, []);

    await project.configure(pipelines(BOTH, { from: { topic }, changelog: 'upsert' })).demand('run', '--once');
    await expectIds(project, BOTH, [1]);
  });

  test('another topic under the same pipeline is refused', async () => {
    const { project } = await appliedTopic();
    const topic = await topics().create();
    await topics().send(topic, 0, orders(5, 6, 7));
    project.configure(pipelines(BOTH, { from: { topic } }));
    expect(await refusalsOf(project)).toEqual(saying(BOTH, new RegExp(`${topic}.*trueup rebuild`)));
    await expectIds(project, BOTH, [1, 2]);
  });
});
