import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { auditPipeline } from '../../auditor/audit.js';
import { readRuns } from '../../store/ledger/audit-log.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_SERVERS, KAFKA, Project, type Engine } from '../product/project.js';
import { event, firing, logged, minutes } from './minutes.js';

describe.runIf(HAS_SERVERS)('with the side output in a topic,', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  /** The job has moved on from the first minute, in which it counted one event of two. */
  async function lagging(engine: Engine, patience: string) {
    const [from, input, late] = await Promise.all([0, 1, 2].map(async () => ({ topic: await topics.create() })));
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const events = { from: input, columns: { k: 'STRING', ts: 'TIMESTAMP(3)' } };
    const configure = (more: object = {}) =>
      project.configure(
        minutes(engine, { source: { events }, audit: { late: { ...late, ...more }, patience }, pipeline: { from } }),
      );
    const send = ({ topic }: typeof from, ...rows: unknown[]) =>
      topics.send(
        topic,
        0,
        rows.map((it) => JSON.stringify(it)),
      );
    await send(from, firing('a', 0, 1), firing('a', 5, 1));
    await send(input, event('a', 1), event('a', 300), event('a', 2));
    return { project: configure(), configure, send, from, input, late };
  }

  /** An audit that is held up for `meanwhile` as it opens its `nth` input of events, late or not. */
  async function auditAround(trueup: InProcess, nth: number, meanwhile: () => Promise<unknown>) {
    const { context } = trueup;
    let opened = 0;
    const source: typeof context.source = async (input) => {
      if (input.definition.into.table === 'events' && ++opened === nth) await meanwhile();
      return context.source(input);
    };
    const run = await auditPipeline({ ...context, source }, trueup.pipeline('p'));
    return (await readRuns(await context.stores.ledger(), ['p'], 1, run))[0];
  }

  // An audit that waited out this patience would outlast the test.
  test.each(ENGINES)('a late key is not waited for, in %s', async (engine) => {
    const { project, send, late } = await lagging(engine, '1h');
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await send(late, event('a', 2));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', unsettled: 0, causes: { late: 1, job: 0 } });
      expect(await logged(project)).toMatchObject([{ partition: 0, place: 0, late: 240 }]);
    });
  });

  test('the job is not blamed for an event that gets there only by the last look', async () => {
    const { project, send, late } = await lagging('postgres', '1ms');
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ causes: { late: 0, job: 1 } });
      expect(await auditAround(trueup, 3, () => send(late, event('a', 2)))).toMatchObject({ causes: { late: 1, job: 0 } });
    });
  });

  test('a late event is not read ahead of its own row, and none that has expired is missed in silence', async () => {
    const { project, configure, send, input, late } = await lagging('postgres', '1ms');
    await send(late, event('a', 2));
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const sendBoth = () => send(input, event('b', 3)).then(() => send(late, event('b', 3)));
      expect(await auditAround(trueup, 2, sendBoth)).toMatchObject({ reason: null, causes: { late: 2, job: 0 } });
      expect(await logged(project)).toMatchObject([{ late: 240 }, { late: 240 }]);

      const expire = () => topics.admin.deleteTopicRecords({ ...late, partitions: [{ partition: 0, offset: '-1' }] });
      await expire();
      expect(await trueup.audit('p')).toMatchObject({ causes: { late: 2, job: 0 } });
      await sendBoth().then(expire);
      await expect(trueup.audit('p')).rejects.toThrow(/some late events cannot be loaded.*set audit.late.start/);
      configure({ start: 'earliest' });
      expect(await trueup.audit('p')).toMatchObject({ causes: { late: 0, job: 2 } });
      expect(await logged(project)).toHaveLength(2);
    });
  });
});
