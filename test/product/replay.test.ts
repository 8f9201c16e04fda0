import { describe, expect, test } from 'vitest';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { watch } from '../faults/pipelines.js';
import { proxyTo } from '../faults/proxies.js';
import type { Link } from '../servers/index.js';
import { inProcess } from './in-process.js';
import { add, HAS_SERVERS, Project, retract, until } from './project.js';
import { lines, page, PAGES, put, SINKS, UNSENT } from './sinks.js';

/** Too large for the column until it is widened. */
const BIG = '3000000000';
const WIDE = { columns: { ...PAGES.columns, views: 'BIGINT' } };
const wide = (id: number, views: number | string, body: string | null = null) => page(id, String(views), body);

/** Gives the function that changes the pipeline's settings. */
function configured(project: Project, base: object) {
  const pipeline = {
    ...PAGES,
    from: { file: 'in' },
    batch: { interval: '10ms' },
    into: { engine: 'postgres', table: 'p' },
    ...base,
  };
  project.configure({ p: pipeline });
  return (changes: object, settings = {}) => project.configure({ p: { ...pipeline, ...changes } }, settings);
}

describe.skipIf(!HAS_SERVERS)('a replay', () => {
  const topics = useTopics();

  async function onCompactedTopic(tombstoneMs = 1) {
    const config = {
      'cleanup.policy': 'compact',
      'delete.retention.ms': tombstoneMs,
      'segment.ms': 1,
      'min.cleanable.dirty.ratio': 0,
    };
    const topic = await topics().create({ config });
    const { project } = await projectOnKafka();
    const send = (...row: Parameters<typeof put>) => topics().send(topic, 0, [{ key: String(row[0]), value: put(...row) }]);
    const compactThrough = (offset: number) =>
      until('the broker has compacted the topic', async () => {
        await send(9, 0);
        return Number((await topics().admin.fetchTopicOffsetsByTimestamp(topic, 1))[0].offset) > offset;
      });
    return { project, change: configured(project, { from: { topic } }), send, compactThrough };
  }

  test.each(SINKS)('never overwrites a later record in a $engine $mode table', async (sink) => {
    const project = await Project.onServers();
    const change = configured(project, { into: { ...sink, table: 'p' } });
    project.append('in', [
      ...[put(1, 1), put(1, BIG)],
      ...[put(2, BIG), put(2, 7)],
      ...[put(3, BIG), retract({ id: 3 })],
      ...[put(4, BIG, 'first'), put(4, 8, UNSENT)],
      ...[put(5, 1, 'old'), put(5, BIG, 'new'), put(5, 2, UNSENT)],
      put(6, 'many'),
    ]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      change(WIDE);
      expect(await trueup.replay('p')).toEqual({ replayed: 3, superseded: 2, open: 2 });
      const rows = lines(wide(1, BIG), wide(2, 7), wide(4, 8, 'first'), wide(5, 2, 'old'));
      expect(await trueup.rows('p')).toEqual(rows);
      expect((await trueup.letters('p')).map(({ reason }) => reason)).toEqual([
        expect.stringContaining('a later one of its key left out values'),
        expect.stringContaining('"many" is not a number'),
      ]);

      project.append('in', [put(5, 3, 'new')]);
      await trueup.run('p');
      expect(await trueup.replay('p')).toEqual({ replayed: 0, superseded: 1, open: 1 });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink: 0, job: 0, rejected: 1 } });
    });
  });

  test.each(SINKS)('counts a row once in a $engine $mode table, whether or not an audit has met its letter', async (sink) => {
    const project = await Project.onServers();
    const change = configured(project, { changelog: 'retract', into: { ...sink, table: 'p' } });
    await inProcess(project, async (trueup) => {
      project.append('in', [add(page(1, BIG)), add(page(2, BIG))]);
      await trueup.run('p');
      await trueup.audit('p');
      project.append('in', [add(page(3, BIG)), retract(page(2, BIG))]);
      await trueup.run('p');
      change(WIDE);
      const both = await Promise.all([trueup.replay('p'), trueup.replay('p')]);
      expect(both.map(({ replayed }) => replayed).sort()).toEqual([0, 4]);
      expect(await trueup.rows('p')).toEqual(lines(wide(1, BIG), wide(3, BIG)));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('whose answer was lost is not made twice', async () => {
    const project = await Project.onServers();
    const change = configured(project, { changelog: 'retract', into: { engine: 'clickhouse', table: 'p' } });
    project.append('in', [add(page(1, BIG))]);
    await project.demand('run', '--once');
    const { proxy, setting } = await proxyTo(project, 'postgres');
    let closing: Link | undefined;
    proxy.trap({
      match: (text, link) => (closing = text.includes('SET outcome') ? link : closing) === link && text.includes('COMMIT\0'),
      after: (link) => link.cut(),
    });
    expect((await change(WIDE, setting).call('dead-letters', 'p', '--replay')).status).toBe(2);
    expect(await project.json('dead-letters', 'p', '--replay', '--json')).toEqual([
      { pipeline: 'p', replayed: 0, superseded: 0, open: 0 },
    ]);
    expect(await project.json('export', 'p')).toEqual([wide(1, BIG)]);
  });

  test.each(['postgres', 'clickhouse'])('beside a worker on %s leaves every key with its last record', async (engine) => {
    const topic = await topics().create({ partitions: 2 });
    const { project } = await projectOnKafka();
    const change = configured(project, { from: { topic }, into: { engine, table: 'p' } });
    const ids = Array.from({ length: 60 }, (_, id) => id);
    for (const partition of [0, 1]) {
      await topics().send(
        topic,
        partition,
        ids.flatMap((id) => (id % 2 === partition ? put(id, BIG, 'old') : [])),
      );
    }
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const worker = watch(change(WIDE), 'run');
      await worker.logs(/Following/);
      // Each of the first fifty keys gets a later record just as its letter is replayed.
      for (const { id, value } of await trueup.letters('p')) {
        const key = JSON.parse(String(value)).after.id;
        if (key % 5 === 0 && key < 50)
          await Promise.all([trueup.replay('p', [id]), topics().send(topic, key % 2, [put(key, 1, 'new')])]);
        else if (key < 50) await topics().send(topic, key % 2, [put(key, 1, 'new')]);
      }
      await trueup.replay('p');
      const rows = lines(...ids.map((id) => (id < 50 ? wide(id, 1, 'new') : wide(id, BIG, 'old'))));
      await worker.until('every key has its last record', async () => (await trueup.rows('p')).join() === rows.join());
      await worker.stop();
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 60 });
    });
  });

  test('leaves a letter open if records after it expired unread, and not if an audit had read them', async () => {
    const topic = await topics().create();
    const { project } = await projectOnKafka();
    const change = configured(project, { from: { topic } });
    const expire = () => topics().admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '-1' }] });
    await inProcess(project, async (trueup) => {
      await topics().send(topic, 0, [put(1, BIG), put(2, BIG)]);
      await trueup.run('p');
      await trueup.audit('p');
      await expire();
      change(WIDE);
      expect(await trueup.replay('p', [1])).toMatchObject({ replayed: 1 });

      await topics().send(topic, 0, [retract({ id: 2 })]);
      await trueup.run('p');
      await expire();
      expect(await trueup.replay('p')).toMatchObject({ replayed: 0, open: 1 });
      expect(await trueup.rows('p')).toEqual(lines(wide(1, BIG)));
    });
  });

  test('is known to a fold that starts again, and an unsent value that was compacted away is not held against the table', async () => {
    const { project, change, send, compactThrough } = await onCompactedTopic();
    await inProcess(project, async (trueup) => {
      await send(1, 1, 'long');
      await send(2, BIG);
      await trueup.run('p');
      change(WIDE);
      expect(await trueup.replay('p')).toMatchObject({ replayed: 1 });
      await send(1, 2, UNSENT);
      await compactThrough(0);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines(wide(1, 2, 'long'), wide(2, BIG), wide(9, 0)));
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'inconclusive',
        reason: expect.stringMatching(/^1 key could not/),
      });
      await project.query('postgres', 'UPDATE p SET views = 3 WHERE id = 1');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink: 1 } });
    });
  });

  test.each([
    ['is not in the table yet', 3, false],
    ['is a dead letter', 'many', true],
  ])('does not overwrite a later record that was compacted away unread, whose successor %s', async (_, views, isRead) => {
    const { project, change, send, compactThrough } = await onCompactedTopic(3_600_000);
    await inProcess(project, async (trueup) => {
      await send(1, BIG, 'oldest');
      await trueup.run('p');
      await trueup.audit('p');
      await send(1, 2, 'newer');
      await trueup.run('p');
      await send(1, views, UNSENT);
      await compactThrough(1);
      if (isRead) await trueup.run('p');
      change(WIDE);
      expect(await trueup.replay('p')).toMatchObject({ replayed: 0 });
      expect(await trueup.rows('p')).toContain(JSON.stringify(wide(1, 2, 'newer')));
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 0 } });
    });
  });

  test('takes the later of two letters of a key in different partitions, whichever was rejected first', async () => {
    const project = await Project.onServers();
    const change = configured(project, { from: { kcat: 'in' } });
    project.append(
      'in',
      [900, 100].map((ts, partition) => ({ partition, offset: 0, ts, payload: put(1, BIG, `at ${ts}`) })),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      change(WIDE);
      expect(await trueup.replay('p')).toEqual({ replayed: 1, superseded: 1, open: 0 });
      expect(await trueup.rows('p')).toEqual(lines(wide(1, BIG, 'at 900')));
    });
  });

  test('takes no line of a dump for a message, and a discard closes just the letters that it names', async () => {
    const project = await Project.onServers();
    configured(project, { format: 'json', from: { kcat: 'in' } });
    project.append('in', [page(1, 1), { partition: 0, offset: 0, ts: 1, key: null, payload: JSON.stringify(page(2, 'x')) }]);
    await project.demand('run', '--once');
    expect((await project.demand('dead-letters', 'p', '--replay')).stdout).toMatch(
      /^Replayed 0 dead letters of p\. 2 could not be applied/,
    );
    expect((await project.demand('dead-letters', 'p', '--discard', '--id', '1')).stdout).toBe('Discarded 1 dead letter of p.\n');
    expect((await project.call('dead-letters', 'p', '--discard', '--id', '1')).log).toContain('No open dead letter has the id 1');
    expect(await project.json('dead-letters', 'p', '--json')).toMatchObject([{ id: 2 }]);
    expect(await project.json('dead-letters', 'p', '--discard', '--json')).toEqual([{ pipeline: 'p', discarded: 1 }]);
    expect(await project.audit('p')).toMatchObject({ verdict: 'match', table_rows: 0 });
  });

  test('gives a record whose copies did not fit in its batch another one', async () => {
    const project = await Project.onServers();
    const format = { type: 'json', weight: { field: 'diff' } };
    configured(project, { format, changelog: 'retract', key: [], into: { engine: 'clickhouse', table: 'p' } });
    project.append(
      'in',
      [1e6, -1e6, 1e6, -1e6, 3].map((diff) => ({ id: 1, diff })).concat({ ...page(2, 1, 'x'.repeat(200)), diff: 1e6 }),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect((await trueup.letters('p')).map(({ reason }) => reason)).toEqual([
        ...Array(3).fill(expect.stringMatching(/128 MB of copies\. Replay it/)),
        expect.stringMatching(/128 MB of copies\. Have the job write the count/),
      ]);
      expect(await trueup.replay('p')).toMatchObject({ replayed: 3, open: 1 });
      expect(await trueup.rows('p')).toHaveLength(3);
    });
  });
});
