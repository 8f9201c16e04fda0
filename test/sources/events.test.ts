import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { loadEvents } from '../../auditor/events.js';
import { Refusal } from '../../runtime/faults.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { reset } from '../../store/ledger/reset.js';
import { proxyTo } from '../faults/proxies.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, HAS_SERVERS, KAFKA, Project, until } from '../product/project.js';
import { startWorker } from '../schedules/workers.js';
import { check, counting, countsOf, eventsOf, eventTable } from './counting.js';

/** The job has seen these events, and so must the audit have. */
async function expectEvents(project: Project, trueup: InProcess, keys: string): Promise<void> {
  project.append('p.jsonl', countsOf(keys));
  await trueup.run('p');
  expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', sourceRows: new Set(keys).size });
}

describe.runIf(HAS_DATABASES).each(ENGINES)('events from a file, in %s,', (engine) => {
  test('are loaded once, and afresh when the file or the columns change', async () => {
    const project = (await Project.onServers()).configure({ p: counting('p', engine) });
    const write = (text: string) => appendFileSync(join(project.folder, 'p-events.jsonl'), text);
    const tables = () =>
      project.query(
        engine,
        engine === 'postgres'
          ? "SELECT 1 FROM pg_tables WHERE tablename LIKE 'events%'"
          : "SELECT 1 FROM system.tables WHERE database = currentDatabase() AND name LIKE '%events%'",
      );
    await inProcess(project, async (trueup) => {
      write('{"k":"a"}\n{"k":"a"}');
      await expectEvents(project, trueup, 'aa');
      const first = await eventTable(project, 'p');
      write('\n{"k":"b"}\n{"k":');
      await expect(trueup.audit('p')).rejects.toThrow(/^audit.source: The event at line 4 of file .* still being written/);
      write('"a"}\n');
      await expectEvents(project, trueup, 'aaba');
      expect(await eventTable(project, 'p')).toBe(first);

      project.write('p-events.jsonl', '{"k":"b","on":{"k":"b"}}\n{"k":"a","on":{"k":"b"}}\n{"k":"a","on":{"k":"a"}}\n');
      await expectEvents(project, trueup, 'baa');
      const events = { from: { file: 'p-events.jsonl' }, columns: { k: 'STRING' }, read: { k: { path: 'on.k' } } };
      project.configure({ p: counting('p', engine, { events }) });
      await expectEvents(project, trueup, 'bba');
      const loaded = await eventTable(project, 'p');
      project.configure({ p: counting('p', engine === 'postgres' ? 'clickhouse' : 'postgres', { events }) });
      await expect(trueup.audit('p')).rejects.toThrow('into.engine');
      expect(await eventTable(project, 'p')).toBe(loaded);
      project.configure({ p: counting('p', engine, { events }) });
      await project.query(engine, `DROP TABLE ${await eventTable(project, 'p')}`);
      await expectEvents(project, trueup, 'bba');

      expect(await tables()).toHaveLength(1);
      await reset(trueup.context.stores, trueup.pipeline('p'), true);
      expect(await tables()).toHaveLength(0);
    });
  });

  test('are not blamed when the audit is stopped while they load', async () => {
    const project = (await Project.onServers()).configure({ p: counting('p', engine) });
    project.write('p-events.jsonl', '{"k":"a"}\n');
    project.append('p.jsonl', countsOf('a'));
    await inProcess(project, async ({ run, context, pipeline }) => {
      await run('p');
      const [stopped, entry] = [new Refusal('Stopped.'), await requireEntry(await context.stores.ledger(), 'p')];
      const auditor = { ...context, signal: AbortSignal.abort(stopped) };
      await expect(loadEvents(auditor, pipeline('p'), pipeline('p').audit.source.events, entry)).rejects.toBe(stopped);
    });
  });

  test('keep their types, and a result that is longer than a step or a spool is whole', async () => {
    const columns = { k: 'STRING', at: 'TIMESTAMP_LTZ(3)', sum: 'DECIMAL(20,2)', x: 'DOUBLE', tags: 'ARRAY<STRING>' };
    const source = { events: { from: { kcat: 'dump.jsonl' }, columns }, query: 'SELECT * FROM events' };
    const project = (await Project.onServers()).configure({ p: { ...counting('p', engine, source), columns } });
    const row = { at: '2026-03-01T10:00:00.123+02:00', sum: '123456789012345678.91', x: 0.1, tags: ['a\tb', null] };
    const rows = [{ k: 'empty' }, ...Array.from({ length: 300 }, (_, i) => ({ k: `${i}${'é'.repeat(20_000)}`, ...row }))];
    const small = rows.map((it) => ({ ...it, k: it.k.slice(0, 5) }));
    const dump = (all: object[]) =>
      all.map((it, offset) => ({ partition: 0, offset, ts: 1, key: null, payload: JSON.stringify(it) }));
    project.append('p.jsonl', small);
    project.append('dump.jsonl', dump(small));
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', sourceRows: 301 });
      if (engine === 'postgres') return;
      project.write('dump.jsonl', '');
      project.append('dump.jsonl', dump(rows));
      expect(await trueup.audit('p')).toMatchObject({ sourceRows: 301, causes: { job: 600 } });
    });
  });
});

describe.runIf(HAS_DATABASES)('an event counts once', () => {
  test.each(ENGINES)('when the answer of %s to its insert is lost', async (engine) => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, engine);
    await inProcess(project.configure({ p: counting('p', engine) }, setting), async (trueup) => {
      project.append('p-events.jsonl', eventsOf('a'));
      await expectEvents(project, trueup, 'a');
      project.append('p-events.jsonl', eventsOf('ab'));
      proxy.trap({ match: /INSERT.INTO.\S*events_/, after: (link) => link.cut() });
      await expect(trueup.audit('p')).rejects.toThrow('audit.source:');
      await expectEvents(project, trueup, 'aab');
    });
  });

  test('when an insert that was given up lands later, or the ledger or ClickHouse goes back in time', async () => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    project.configure({ p: counting('p', 'clickhouse') }, setting).append('p-events.jsonl', eventsOf('a'));
    const stored = async () => (await project.query('clickhouse', `SELECT k FROM ${await eventTable(project, 'p')}`)).length;
    await inProcess(project, async (trueup) => {
      await expectEvents(project, trueup, 'a');
      await project.query('postgres', 'CREATE TABLE backup AS TABLE trueup.event_tables');
      project.append('p-events.jsonl', eventsOf('b'));

      // The first audit loses its turn with its connection, and its insert is held until another audit has ended.
      let release: (() => void) | undefined;
      proxy.trap({ match: /INSERT.INTO.\S*events_/, before: () => new Promise<void>((resolve) => (release = resolve)) });
      const stale = trueup.audit('p').catch((error: Error) => error.message);
      await until('the insert is held', () => release);
      const here = 'database = (SELECT oid FROM pg_database WHERE datname = current_database())';
      await project.query('postgres', `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND ${here}`);
      await inProcess(project, (other) => expectEvents(project, other, 'ab'));
      release?.();
      expect(await stale).toContain('by another process');
      expect(await stored()).toBe(3);
      await expectEvents(project, trueup, 'ab');

      await project.query('postgres', 'DELETE FROM trueup.event_tables; INSERT INTO trueup.event_tables TABLE backup');
      await expectEvents(project, trueup, 'ab');
      const table = await eventTable(project, 'p');
      await project.query('clickhouse', `ALTER TABLE ${table} DELETE WHERE k = 'b' SETTINGS mutations_sync = 2`);
      await expectEvents(project, trueup, 'ab');
    });
  });
});

describe.runIf(HAS_SERVERS)('events from a topic', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function projectOn(topic: string, engine: (typeof ENGINES)[number]) {
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const change = (from: object = {}, columns: object = { k: 'STRING' }) =>
      project.configure({ p: counting('p', engine, { events: { from: { topic, ...from }, columns } }) });
    const send = (keys: string, partition = 0) =>
      topics.send(
        topic,
        partition,
        eventsOf(keys).map((it) => JSON.stringify(it)),
      );
    return { project: change(), change, send };
  }
  const expire = (topic: string) => topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '-1' }] });

  test.each(ENGINES)('outlive its retention in %s, and none is ever missed in silence', async (engine) => {
    const topic = await topics.create();
    const { project, change, send } = await projectOn(topic, engine);
    await inProcess(project, async (trueup) => {
      await send('aa');
      await expectEvents(project, trueup, 'aa');
      await expire(topic);
      await topics.grow(topic, 2);
      await send('a');
      // A producer that knew the topic before it grew drops what is sent to the new partition.
      const fresh = await openTopics([KAFKA]);
      await fresh.send(topic, 1, ['{"k":"b"}']).finally(() => fresh.close());
      expect(await check(trueup, 'p')).toContain("the audit's events: ok");
      await expectEvents(project, trueup, 'aaab');

      change({}, { k: 'STRING', more: 'INT' });
      await expect(trueup.audit('p')).rejects.toThrow('offsets 0 to 1 of partition 0 have expired');
      change();
      await expectEvents(project, trueup, 'aaab');

      await send('a');
      await expire(topic);
      await expect(trueup.audit('p')).rejects.toThrow(/offsets 3 to 3 of partition 0 have expired.*from.start/);
      expect(await check(trueup, 'p')).toContain('offsets 3 to 3');
      await send('a');
      change({ start: 'earliest' });
      await expectEvents(project, trueup, 'ab');
      // That accepts the beginning that was missing then, and no later loss.
      await expire(topic);
      change({ start: 'earliest' }, { k: 'STRING', more: 'INT' });
      await expect(trueup.audit('p')).rejects.toThrow('offsets 4 to 4 of partition 0 have expired');
      // Nor when the log has lost its end, as it seems to have when the ledger is ahead of it.
      change({ start: 'earliest' });
      await project.query('postgres', `UPDATE trueup.event_tables SET positions = '[[0, {"offset": 99, "mark": ""}]]'`);
      await expect(trueup.audit('p')).rejects.toThrow('offsets 4 to 4 of partition 0 have expired');
    });
  });

  test('blame and correct the job on a schedule, for a ClickHouse table that is fed by a topic', async () => {
    const [from, topic] = [{ topic: await topics.create() }, await topics.create()];
    const { project, send } = await projectOn(topic, 'clickhouse');
    const events = { from: { topic }, columns: { k: 'STRING' } };
    const audit = { every: '1s', patience: '200ms', auto_repair: { max_rows: 5, causes: ['job'] } };
    project.configure({ p: { ...counting('p', 'clickhouse', { events }, audit), from } });
    await send('aab');
    await topics.send(
      from.topic,
      0,
      countsOf('ab').map((it) => JSON.stringify(it)),
    );
    const worker = startWorker(project);
    await worker.said('1 correction in force');
    expect(await worker.stop()).toBe(0);
    expect(await project.query('clickhouse', 'SELECT toInt32(n) AS n FROM p_corrected ORDER BY k')).toEqual([{ n: 2 }, { n: 1 }]);
  });

  test('are refused if the topic is recreated or compacted, or if one is bad', async () => {
    const topic = await topics.create();
    const { project, change, send } = await projectOn(topic, 'postgres');
    await inProcess(project, async (trueup) => {
      await send('aaa');
      await expectEvents(project, trueup, 'aaa');
      await topics.remove(topic);
      await until('the topic is gone', async () => !(await topics.admin.listTopics()).includes(topic));
      await topics.create({ name: topic });
      await send('a');
      await expect(trueup.audit('p')).rejects.toThrow(/recreated.*set audit.source.events.from.start anew/);
      change({ start: 'earliest' });
      await expectEvents(project, trueup, 'a');

      await topics.send(topic, 0, [{ key: 'a', value: null, timestamp: String(Date.now() - 1000) }]);
      await expect(trueup.audit('p')).rejects.toThrow(/partition 0, offset 1 of topic .* It is a tombstone/);
      const later = Date.now() + 60_000;
      await topics.send(
        topic,
        0,
        ['{"k":"a"}', '{"k":"a"}'].map((value) => ({ value, timestamp: String(later) })),
      );
      change({ start: new Date(later).toISOString() });
      await expectEvents(project, trueup, 'aa');

      change({ topic: await topics.create({ config: { 'cleanup.policy': 'compact' } }) });
      await expect(trueup.audit('p')).rejects.toThrow('compacted, which drops events');
    });
  });
});
