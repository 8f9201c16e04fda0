import { describe, expect, test } from 'vitest';
import { measureLateness } from '../../auditor/late-counts.js';
import { reset } from '../../store/ledger/reset.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { rebuild } from '../rebuild/rebuilding.js';
import type { Link } from '../servers/proxy.js';
import { check } from '../sources/counting.js';
import { append, at, event, firing, logged, minutes, TEN, type Options } from './minutes.js';

const FIRST = { firings: [firing('a', 0, 1), firing('a', 5, 1)], events: [event('a', 1), event('a', 300), event('a', 1)] };

async function expectLate(project: Project, trueup: InProcess, keys: number, lines: number[]): Promise<void> {
  expect(await trueup.audit('p')).toMatchObject({ reason: null, causes: { late: keys, job: 0 } });
  expect((await logged(project)).map((it) => it.place)).toEqual(lines);
}

describe.runIf(HAS_DATABASES).each(ENGINES)('a late event is logged once, in %s,', (engine) => {
  test('through a lost answer, two auditors, new columns, a rebuild and a reset', async () => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, engine);
    append(project.configure(minutes(engine), setting), { ...FIRST, late: [event('a', 1)] });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const isLateInsert = (text: string) => /INSERT.INTO.\S*events_/.test(text) && !text.includes('_seen_');
      proxy.trap({ match: engine === 'postgres' ? /audit_late_events/ : isLateInsert, after: (link) => link.cut() });
      await expect(trueup.audit('p')).rejects.toThrow('audit.source:');
      await expectLate(project, trueup, 1, [1]);

      append(project, { events: [event('b', 2)], late: [event('b', 2)] });
      const others = inProcess(project, (other) => measureLateness(other.context, other.pipeline('p')));
      await Promise.all([expectLate(project, trueup, 2, [1, 2]), expectLate(project, trueup, 2, [1, 2]), others]);
      project.configure(minutes(engine, { columns: { more: 'INT' } }), setting);
      await expectLate(project, trueup, 2, [1, 2]);
      await rebuild(trueup, 'p');
      await expectLate(project, trueup, 2, [1, 2]);

      await reset(trueup.context.stores, trueup.pipeline('p'), true);
      expect(await project.query('postgres', 'TABLE trueup.event_tables')).toEqual([]);
      await trueup.run('p');
      await expectLate(project, trueup, 2, [1, 2]);
    });
  });

  test('through kill -9 just before its commit, and just after', async () => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, 'postgres');
    append(project.configure(minutes(engine), setting), { ...FIRST, late: [event('a', 1)] });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      for (const moment of ['before', 'after'] as const) {
        const { child, ended } = project.start('audit');
        let logging: Link | undefined;
        function isCommit(text: string, link: Link): boolean {
          if (text.includes('INTO trueup.audit_late_events')) logging = link;
          return link === logging && /\bCOMMIT\b/i.test(text);
        }
        proxy.trap({ match: isCommit, [moment]: (link: Link) => (child.kill('SIGKILL'), ended.then(() => link.cut())) });
        expect(await ended).toMatchObject({ status: null });
        expect(await logged(project)).toHaveLength(moment === 'before' ? 0 : 1);
      }
      // Had it been loaded twice, it would leave out its equal that came in time.
      await expectLate(project, trueup, 1, [1]);
      expect(await project.query('postgres', 'SELECT count::int FROM trueup.late_event_counts')).toEqual([{ count: 1 }]);
    });
  });
});

describe.runIf(HAS_DATABASES)('the log of late events', () => {
  test('is append-only, and its pruning neither blames the job nor brings an event back', async () => {
    const project = (await Project.onServers()).configure(minutes('postgres'));
    append(project, { ...FIRST, late: [event('a', 1)] });
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await expectLate(project, trueup, 1, [1]);
      await expect(project.query('postgres', 'DELETE FROM trueup.log_late_events')).rejects.toThrow('append-only');
      await project.query('postgres', `INSERT INTO trueup.audit_prunings VALUES ('p', '1 day'), ('other', '1 microsecond')`);
      await expectLate(project, trueup, 1, [1]);
      await project.query('postgres', `INSERT INTO trueup.audit_prunings VALUES ('p', '1 microsecond')`);
      await expectLate(project, trueup, 1, []);

      append(project.configure(minutes('postgres', { columns: { more: 'INT' } })), {
        events: [event('b', 2)],
        late: [event('b', 2)],
      });
      await expectLate(project, trueup, 2, [2]);
      // Another event in the place of one that was logged is news.
      project.write('late.jsonl', '');
      append(project, { late: [event('b', 2), event('a', 1)] });
      await expectLate(project, trueup, 2, [2, 1, 2]);
    });
  });

  test('skips no record that cannot be read, and check finds it first', async () => {
    const project = (await Project.onServers()).configure(minutes('postgres'));
    append(project, { ...FIRST, late: [{ key: 'a', ts: at(1) }] });
    await inProcess(project, async (trueup) => {
      expect(await check(trueup, 'p')).toContain('k is NULL in the next 1 late event');
      await trueup.run('p');
      project.write('late.jsonl', '');
      append(project, { late: [event('a', 1), { k: 'a', ts: 'soon' }] });
      const words = /The late event at line 2 of file .*late.jsonl cannot be read/;
      expect(await check(trueup, 'p')).toMatch(words);
      await expect(trueup.audit('p')).rejects.toThrow(words);
      project.write('late.jsonl', JSON.stringify(event('a', 1)));
      await expectLate(project, trueup, 1, [1]);
    });
  });

  /** The log's one row, and the buckets of all the events in seconds. */
  async function measured(options: Options, files: Parameters<typeof append>[1], engine: (typeof ENGINES)[number] = 'postgres') {
    const project = (await Project.onServers()).configure(minutes(engine, options));
    append(project, files);
    return inProcess(project, async (trueup) => {
      await trueup.run('p');
      const counts = (await measureLateness(trueup.context, trueup.pipeline('p')))?.events ?? [];
      return { rows: await logged(project), buckets: [...counts].map(([underMs, count]) => `${count} < ${underMs / 1000}`) };
    });
  }

  test.each(ENGINES)('gives the last of the hopping windows, set off as the job sets them, in %s', async (engine) => {
    const pipeline = { window: { start: 'starts', size: '2m', slide: '1m' } };
    const late = [event('a', 70)];
    const files = { firings: [{ k: 'a', starts: at(615), n: 1 }], events: [event('a', 144), ...late], late };
    expect(await measured({ pipeline }, files, engine)).toEqual({
      rows: [{ partition: 0, place: 1, event: late[0], time: 70, starts: 15, ends: 135, late: 9 }],
      buckets: ['1 < 0', '1 < 10'],
    });
  });

  test("gives no window for a session, and measures from the event's own time", async () => {
    const pipeline = {
      key: ['k', 'starts', 'ends'],
      columns: { k: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)' },
      window: { start: 'starts', end: 'ends' },
    };
    expect(await measured({ pipeline }, { events: [event('a', 100), event('a', 60)], late: [event('a', 60)] })).toMatchObject({
      rows: [{ time: 60, starts: null, ends: null, late: 40 }],
      buckets: ['1 < 0', '1 < 45'],
    });
  });

  test("measures within each partition of a dump, by the events' times and not the records'", async () => {
    const events = { from: { kcat: 'events.jsonl' }, columns: { k: 'STRING', ms: 'BIGINT' }, time: 'ms' };
    const record = (partition: number, offset: number, ms: unknown) => {
      return { partition, offset, ts: TEN, key: null, payload: JSON.stringify({ k: 'a\0', ms }) };
    };
    const noTime = '9223372036854775807';
    const files = {
      events: [record(0, 0, TEN + 900_000), record(1, 0, noTime), record(1, 1, TEN + 90_000), record(1, 2, TEN + 1)],
      late: [record(2, 7, TEN + 1), record(2, 8, noTime)],
    };
    const { rows, buckets } = await measured(
      { source: { events }, audit: { late: { kcat: 'late.jsonl' } } },
      files,
      'clickhouse',
    );
    expect(rows).toMatchObject([
      { partition: 2, place: 7, event: { k: 'a\0' }, starts: 0, ends: 60, late: 30 },
      { place: 8, time: null, starts: null, late: null },
    ]);
    expect(buckets).toEqual(['2 < 0', '1 < 45']);
  });
});
