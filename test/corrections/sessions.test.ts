import { describe, expect, test } from 'vitest';
import { keyRows } from '../../changelog/changes.js';
import { stageLifts } from '../../connector/lift.js';
import { plan } from '../../connector/plan.js';
import { SILENT } from '../../runtime/log.js';
import { amend } from '../../store/ledger/commit.js';
import { oweAll, payOwed } from '../../store/ledger/corrections.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, type Engine } from '../product/project.js';
import { repair } from '../repair/repairing.js';
import { overlayOf } from './correcting.js';
import { correctedSessions, sessionJob, sessionPipeline, shown, type Style } from './sessions.js';

interface Scene {
  trueup: InProcess;
  project: Project;
  job: ReturnType<typeof sessionJob>;
  corrected(): Promise<string[]>;
}

/** The visitor a has the sessions 100-110 and 120-130, and a late event that joins them. */
async function scene(style: Style, engine: Engine, work: (it: Scene) => Promise<void>) {
  const project = await Project.onServers();
  const job = sessionJob(project, style);
  for (const t of [100, 120]) job.event('a', t);
  job.event('a', 110, 'late');
  await inProcess(project.configure({ p: sessionPipeline(style, engine) }), async (trueup) => {
    await trueup.run('p');
    await work({ trueup, project, job, corrected: async () => shown(await correctedSessions(trueup)) });
  });
}

const because = (cause: string, keys: number, words: string) => ({ cause, keys, reason: expect.stringContaining(words) });

describe.skipIf(!HAS_DATABASES)('sessions that a late event would have joined', () => {
  test("grow as one unit, outlast a repeat, and are lifted together without the visitor's others", async () => {
    await scene('merging', 'clickhouse', async ({ trueup, project, job, corrected }) => {
      job.event('a', 140);
      job.event('a', 300, 'late');
      job.event('b', 100, 'late');
      await trueup.run('p');
      expect(await repair(trueup)).toMatchObject({ mended: { late: 5, job: 0 }, skipped: [] });
      const others = ['a 300-310 16', 'b 100-110 1'];
      expect(await corrected()).toEqual(['a 100-130 7', 'a 140-150 8', ...others]);

      job.event('a', 130, 'late');
      expect(await trueup.audit('p')).toMatchObject({ causes: { late: 3, job: 0 } });
      await repair(trueup);
      job.repeat('a');
      await trueup.run('p');
      expect(await corrected()).toEqual(['a 100-150 47', ...others]);

      // It names none of the unit's keys, and only touches it.
      project.append('in', [{ v: 'a', starts: 90, ends: 100, bits: 64 }]);
      await trueup.run('p');
      expect(await corrected()).toEqual(['a 100-110 1', 'a 120-130 2', 'a 140-150 8', ...others, 'a 90-100 64'].sort());
      expect(await overlayOf(trueup, 'p').count()).toBe(2);
    });
  });

  test('are left alone together if one of them cannot be corrected', async () => {
    await scene('retract', 'postgres', async ({ trueup, project, job, corrected }) => {
      job.event('a', 105, 'lost');
      expect(await trueup.audit('p')).toMatchObject({ causes: { late: 2, job: 1 } });
      expect(await repair(trueup, { causes: ['late'] })).toMatchObject({ skipped: [because('late', 2, 'auto_repair.causes')] });

      project.append('events', [{ v: 'a', t: 115, b: 2 ** 31 - 1 }]);
      await trueup.audit('p');
      const { skipped } = await repair(trueup);
      expect(skipped).toHaveLength(2);
      expect(skipped).toEqual(expect.arrayContaining([because('job', 1, 'cannot hold'), because('job', 2, 'another session')]));

      project.append('in', [add({ v: 'a', starts: 100, ends: 130, bits: 2 ** 40 })]);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ causes: { rejected: 1 } });
      expect(await repair(trueup)).toMatchObject({ skipped: [because('job', 2, 'rejected')] });
      expect(await corrected()).toEqual(['a 100-110 1', 'a 120-130 2']);
    });
  });

  test('are lifted by a repeat that takes over a session, and by a replayed firing', async () => {
    await scene('merging', 'postgres', async ({ trueup, project, corrected }) => {
      const wide = { v: 'a', starts: 100, ends: 110, bits: 1 };
      project.append('in', [{ ...wide, ends: 104 }]);
      await trueup.run('p');
      expect(await repair(trueup)).toMatchObject({ mended: { late: 3, job: 1 } });
      project.append('in', [wide]);
      await trueup.run('p');
      expect(await corrected()).toEqual(['a 100-110 1', 'a 120-130 2']);

      await trueup.audit('p');
      await repair(trueup);
      project.append('in', [{ v: 'a', starts: 112, ends: 118, bits: 2 ** 40 }]);
      await trueup.run('p');
      expect(await corrected()).toEqual(['a 100-130 7']);
      const pipeline = sessionPipeline('merging', 'postgres');
      project.configure({ p: { ...pipeline, columns: { ...pipeline.columns, bits: 'BIGINT' } } });
      await trueup.replay('p');
      expect(await corrected()).toEqual(['a 100-110 1', `a 112-118 ${2 ** 40}`, 'a 120-130 2']);
    });
  });

  test('are never split between two pages of a repair, or two inserts into the overlay', async () => {
    await scene('retract', 'postgres', async ({ trueup, project, job }) => {
      for (let v = 0; v < 700; v++) for (const t of [100, 120, 110]) job.event(`v${v}`, t, t === 110 ? 'late' : 'fired');
      await trueup.run('p');
      expect(await repair(trueup)).toMatchObject({ mended: { late: 2103 }, skipped: [] });
      expect(await project.query('postgres', 'SELECT corrected FROM trueup.audit_repair_pages ORDER BY 1')).toEqual(
        [501, 1602].map((corrected) => ({ corrected })),
      );

      const postgres = await trueup.context.stores.ledger();
      const [entry, inserts] = [await requireEntry(postgres, 'p'), [] as number[]];
      await oweAll(postgres, entry);
      await payOwed(postgres, entry, entry.batch, async (page) => void inserts.push(page.length));
      expect(inserts).toEqual([2001, 102]);
    });
  });

  test("leave ClickHouse's overlay before the firing that lifts them reaches the table", async () => {
    await scene('merging', 'clickhouse', async ({ trueup, corrected }) => {
      await repair(trueup);
      const { stores } = trueup.context;
      const postgres = await stores.ledger();
      const entry = await requireEntry(postgres, 'p');
      const { apply, courier, corrections } = await plan(stores, entry, SILENT);
      const { changes } = keyRows(['a\t120\t135\t10'], 3);
      const lift = stageLifts({ corrections, entry, pipeline: trueup.pipeline('p') }, changes, () => undefined);
      const write = await apply({ changes, partitions: () => Int32Array.of(0) });
      await amend(postgres, entry, (sql, batch) => write(sql, batch).then(() => lift(sql, batch, 3)));
      while (await courier?.deliverNext(new AbortController().signal));
      expect(await corrected()).toEqual(['a 100-110 1', 'a 120-135 10']);
    });
  });
});

test.skipIf(!HAS_DATABASES)(
  'a session at the edge of the retention is not corrected, since its events may lie beyond it',
  async () => {
    const project = await Project.onServers();
    const now = Date.now();
    const session = (v: string, from: number, to: number, n: number) => {
      const [starts, ends] = [from, to].map((hours) => new Date(now - hours * 3_600_000).toISOString().slice(0, 19));
      return { v, starts, ends, n };
    };
    const columns = { v: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)', n: 'INT' };
    project.append('in', [session('grown', 20, 19, 1), session('cut', 30, 19, 2), session('inside', 10, 9, 1)]);
    project.append('truth', [session('grown', 30, 19, 2), session('cut', 20, 19, 1), session('inside', 11, 9, 2)]);
    const source = { events: { from: { file: 'truth' }, columns }, query: 'SELECT * FROM events' };
    const into = { engine: 'postgres', table: 'p', retention: { column: 'starts', keep: '1d' } };
    const p = { ...sessionPipeline('merging', 'postgres'), columns, into, audit: { source } };
    await inProcess(project.configure({ p }), async (trueup) => {
      await trueup.run('p');
      expect(await repair(trueup)).toMatchObject({ mended: { job: 2 }, skipped: [because('job', 2, 'retention')] });
      const rows = (await overlayOf(trueup, 'p').rows()).map((line) => JSON.parse(line));
      expect(rows.map(({ v, n }) => `${v} ${n}`)).toEqual(['cut 2', 'grown 1', 'inside 2']);
    });
  },
);
