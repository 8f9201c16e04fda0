import { describe, expect, test } from 'vitest';
import { reset } from '../../store/ledger/reset.js';
import { openTopics, uniqueName } from '../kafka/topics.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, HAS_SERVERS, KAFKA, Project, retract } from '../product/project.js';
import { lines, SINKS, TRUNCATE } from '../product/sinks.js';
import { rebuild } from '../rebuild/rebuilding.js';

const SESSIONS = {
  from: { file: 'in.jsonl' },
  format: 'debezium-json',
  changelog: 'delta',
  sum: ['n'],
  key: ['s', 'e'],
  columns: { s: 'BIGINT', e: 'BIGINT', n: 'INT' },
  window: { start: 's', end: 'e', merging: true },
  into: { engine: 'postgres', table: 'p' },
};

const session = (s: number, e: number, n: number | string, more = {}) => ({ s: String(s), e: String(e), n, ...more });

describe.skipIf(!HAS_DATABASES)('a delta pipeline', () => {
  test.each(SINKS)('stops at a total that does not fit, and goes on once it is widened: $engine $mode', async (sink) => {
    const project = await Project.onServers();
    const declare = (n: string, more = {}, sum = ['n']) =>
      project.configure({ p: { ...SESSIONS, sum, columns: { ...SESSIONS.columns, n, ...more }, into: { ...sink, table: 'p' } } });
    await inProcess(declare('BIGINT'), async (trueup) => {
      project.append('in.jsonl', [add(session(1, 2, '9223372036854775807'))]);
      await trueup.run('p');
      project.append('in.jsonl', [add(session(5, 6, 1)), add(session(1, 3, 1))]);
      await expect(trueup.run('p')).rejects.toThrow(/comes to 9223372036854775808.*Widen the column to n: DECIMAL\(38,0\)/);
      expect(await trueup.rows('p')).toEqual(lines(session(1, 2, '9223372036854775807')));

      declare('DECIMAL(38,1)', { m: 'INT' }, ['n', 'm']);
      project.append('in.jsonl', [add(session(1, 3, 0.5, { m: 1 })), add(session(1, 3, 0, { m: 2 }))]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(
        lines(session(1, 3, '9223372036854775808.5', { m: 3 }), session(5, 6, '1.0', { m: null })),
      );
    });
  });

  test('starts from nothing after a truncate, a rebuild and a reset, and leaves no state behind', async () => {
    const project = (await Project.onServers()).configure({ p: { ...SESSIONS, on_truncate: 'apply' } });
    const state = () => project.query('postgres', 'SELECT FROM trueup.sessions UNION ALL SELECT FROM trueup.key_rows');
    await inProcess(project, async (trueup) => {
      project.append('in.jsonl', [add(session(1, 2, 1)), add(session(7, 8, 1))]);
      await trueup.run('p');
      project.append('in.jsonl', [add(session(3, 4, 2)), TRUNCATE, add(session(1, 2, 4))]);
      await trueup.run('p');
      expect([await trueup.rows('p'), (await state()).length]).toEqual([lines(session(1, 2, 4)), 2]);

      await rebuild(trueup, 'p');
      project.append('in.jsonl', [add(session(0, 5, 8))]);
      await trueup.run('p');
      expect([await trueup.rows('p'), (await state()).length]).toEqual([lines(session(0, 5, 12)), 2]);

      await reset(trueup.context.stores, trueup.pipeline('p'), true);
      expect(await state()).toEqual([]);
    });
  });

  test('needs a rebuild for another sum or merging', async () => {
    const project = await Project.onServers();
    const change = (more = {}) => project.configure({ p: { ...SESSIONS, columns: { ...SESSIONS.columns, m: 'INT' }, ...more } });
    await inProcess(change(), async (trueup) => {
      project.append('in.jsonl', [session(1, 2, 1, { m: 1 }), session(1, 2, 1, { m: 1 }), session(1, 3, 1)].map(add));
      await trueup.run('p');
      change({ sum: ['m', 'n'] });
      await expect(trueup.run('p')).rejects.toThrow(/m was added to sum.*trueup rebuild p/);
      change({ window: { start: 's', end: 'e' } });
      await expect(trueup.run('p')).rejects.toThrow(/window.merging changed.*trueup rebuild p/);
      await rebuild(trueup, 'p');
      expect(await trueup.rows('p')).toEqual(lines(session(1, 2, 2, { m: 1 }), session(1, 3, 1, { m: null })));
    });
  });
});

test.skipIf(!HAS_SERVERS)('a topic that is compacted, or whose beginning has expired, is refused under delta', async () => {
  const topics = await openTopics([KAFKA]);
  try {
    const [compacted, expired] = await Promise.all([topics.create({ config: { 'cleanup.policy': 'compact' } }), topics.create()]);
    await topics.send(expired, 0, [add(session(1, 2, 1)), add(session(1, 2, 2))]);
    await topics.admin.deleteTopicRecords({ topic: expired, partitions: [{ partition: 0, offset: '1' }] });
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const on = (topic: string, table: string) => ({ ...SESSIONS, from: { topic }, into: { engine: 'postgres', table } });
    await inProcess(project.configure({ a: on(compacted, 'a'), b: on(expired, 'b') }), async (trueup) => {
      await expect(trueup.run('a')).rejects.toThrow(/is compacted, which drops records that a delta changelog needs/);
      await expect(trueup.run('b')).rejects.toThrow(/has expired.*Amounts.*set from.start/);
    });
  } finally {
    await topics.close();
  }
});

describe.skipIf(!HAS_DATABASES)('windows', () => {
  test.each(ENGINES)('that hop come to the same under the three kinds of pane, and never merge: %s', async (engine) => {
    const pipeline = (changelog: string, more = {}) => ({
      ...{ ...SESSIONS, from: { file: changelog }, changelog, sum: undefined, ...more },
      ...{
        window: { start: 's', end: 'e', size: '10ms', slide: '5ms', lateness: '1s' },
        into: { engine, table: `by_${changelog}` },
      },
    });
    const project = await Project.onServers();
    project.configure({ upsert: pipeline('upsert'), delta: pipeline('delta', { sum: ['n'] }), retract: pipeline('retract') });
    const onTime = [session(0, 10, 3), session(5, 15, 1)].map(add);
    project.append('upsert', [...onTime, ...[session(0, 10, 4), session(5, 15, 2)].map(add)]);
    project.append('delta', [...onTime, ...[session(0, 10, 1), session(5, 15, 1)].map(add)]);
    project.append('retract', [
      ...onTime,
      retract(session(0, 10, 3)),
      add(session(0, 10, 4)),
      retract(session(5, 15, 1)),
      add(session(5, 15, 2)),
    ]);
    await inProcess(project, async (trueup) => {
      for (const name of ['upsert', 'delta', 'retract']) {
        await trueup.run(name);
        expect(await trueup.rows(name)).toEqual(lines(session(0, 10, 4), session(5, 15, 2)));
      }
    });
  });

  test.each([false, true])("of Kafka Streams' sessions go with their tombstones, with merging: %s", async (merging) => {
    const project = (await Project.onServers()).configure({
      p: {
        ...{ ...SESSIONS, from: { kcat: 'in.kcat' }, changelog: 'upsert', sum: undefined, key: ['k', 's', 'e'] },
        format: { type: 'kafka-streams', key: 'string', value: 'string', windowed: 'session' },
        columns: { k: 'STRING', ...SESSIONS.columns },
        window: { start: 's', end: 'e', merging },
      },
    });
    const long = (value: number) => String.fromCharCode(value).padStart(8, '\0');
    let offset = 0;
    const write = (...records: [start: number, end: number, count: string | null][]) =>
      project.append(
        'in.kcat',
        records.map(([s, e, payload]) => ({ partition: 0, offset: offset++, key: `a${long(e)}${long(s)}`, payload })),
      );
    await inProcess(project, async (trueup) => {
      write([1, 1, '1'], [9, 9, '1'], [30, 30, '1'], [1, 1, null]);
      await trueup.run('p');
      // An event within a session has it removed and written again. With a cache, a tombstone may come after its successor.
      write([9, 9, null], [1, 9, '3'], [1, 9, null], [1, 9, '4'], [30, 32, '2'], [30, 30, null]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines({ k: 'a', ...session(1, 9, 4) }, { k: 'a', ...session(30, 32, 2) }));
    });
  });
});
