import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../cli/config/load.js';
import { withContext } from '../../cli/context.js';
import { SILENT } from '../../runtime/log.js';
import { takeSample } from '../../source/sample.js';
import { watch } from '../faults/pipelines.js';
import { openTopics } from '../kafka/topics.js';
import { inProcess } from '../product/in-process.js';
import { HAS_SERVERS, KAFKA, Project } from '../product/project.js';
import { counting, flagged, job, range } from './jobs.js';

const pipeline = (from: object, trueMeans: string) => ({
  from,
  format: { type: 'json', flag: { field: 'flag', true_means: trueMeans } },
  changelog: 'retract',
  key: ['k'],
  columns: { k: 'STRING', n: 'BIGINT' },
  into: { engine: 'postgres', table: 't' },
});

async function onTopic(partitions: number) {
  const [project, topics] = await Promise.all([Project.onServers({ kafka: { brokers: [KAFKA] } }), openTopics([KAFKA])]);
  onTestFinished(() => topics.close());
  return { project, topics, topic: await topics.create({ partitions }) };
}

describe.skipIf(!HAS_SERVERS)('the guard', () => {
  test('halts a wrong flag before anything is written, and passes the right one with all retractions in one partition', async () => {
    const { project, topics, topic } = await onTopic(2);
    const steps = job(5, 1500);
    for (const p of [0, 1]) await topics.send(topic, p, steps.filter(({ adds }) => Number(adds) === p).map(flagged));
    await inProcess(project.configure({ p: pipeline({ topic, start: 'earliest' }, 'retract') }), async (trueup) => {
      await expect(trueup.run('p')).rejects.toThrow(/Nothing was written.*true_means: add \(.*trueup\.yaml:\d+\)/);
      expect(await trueup.rows('p')).toEqual([]);
      project.configure({ p: pipeline({ topic }, 'add') });
      await trueup.run('p');
      expect(await trueup.rows('p')).toHaveLength(new Set(steps.map(({ row }) => row.k)).size);
    });
  });

  test('warns of a wrong flag in a pipeline that began on a handful of records, once it has read more', async () => {
    const project = (await Project.onServers()).configure({ p: pipeline({ file: 'in' }, 'retract') });
    const messages = job(5, 200).map(flagged);
    project.append('in', messages.slice(0, 5));
    const worker = watch(project, 'run');
    await worker.until('the first batch is committed', () =>
      project.query('postgres', 'SELECT FROM t_marker WHERE batch > 0').then(
        ({ length }) => length,
        () => 0,
      ),
    );
    project.append('in', messages.slice(5));
    await worker.logs(/true_means: add.*trueup rebuild p/);
    await worker.stop();
  });

  test('passes a topic that is joined where only retractions are left', async () => {
    const { project, topics, topic } = await onTopic(1);
    await topics.send(topic, 0, counting([...range(50), ...range(50).map((k) => ~k)]).map(flagged));
    await topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '50' }] });
    project.configure({ p: pipeline({ topic, start: 'earliest' }, 'add') });
    expect(await inProcess(project, (trueup) => trueup.run('p'))).toMatchObject({ records: 50 });
  });

  test('reads on past thousands of early retractions, and passes a dump that begins late', async () => {
    const project = await Project.onServers();
    const steps = counting([...range(3000), ...range(3000)]).sort((a, b) => Number(a.adds) - Number(b.adds));
    project.append('early', steps.map(flagged));
    project.append(
      'dump',
      steps.slice(0, 99).map((it, i) => ({ partition: 0, offset: 700 + i, payload: flagged(it) })),
    );
    const late = { ...pipeline({ kcat: 'dump' }, 'add'), into: { engine: 'postgres', table: 'late' } };
    await inProcess(project.configure({ early: pipeline({ file: 'early' }, 'add'), late }), async (trueup) => {
      expect(await trueup.run('early')).toMatchObject({ records: 9000 });
      expect(await trueup.run('late')).toMatchObject({ records: 99 });
    });
  });

  test('takes the same share of every partition, and no more than it wants', async () => {
    const { project, topics, topic } = await onTopic(3);
    for (const [p, count] of [3000, 1000].entries()) await topics.send(topic, p, range(count).map(String));
    const config = loadConfig(join(project.configure({ p: pipeline({ topic }, 'add') }).folder, 'trueup.yaml'), {});
    await withContext(config, SILENT, false, async (context) => {
      const source = await context.source(config.pipelines[0]);
      const survey = await source.survey(new Map());
      const origins = new Map([...survey.partitions].map(([p, { start }]) => [p, start]));
      const sizes = async (wanted: number) => {
        const { records, isWhole } = await takeSample(source, origins, survey, wanted, new AbortController().signal);
        return [...range(3).map((p) => records.filter(({ messages, i }) => messages.partitions[i] === p).length), isWhole];
      };
      expect(await sizes(500)).toEqual([375, 125, 0, false]);
      expect(await sizes(9000)).toEqual([3000, 1000, 0, true]);
    });
  });
});
