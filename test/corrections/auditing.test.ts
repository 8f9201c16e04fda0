import { describe, expect, test } from 'vitest';
import { repairPipeline } from '../../auditor/repair.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { lines } from '../product/sinks.js';
import { overlayOf, totals } from './correcting.js';

const TRUTH = lines({ k: 'a', n: 5 }, { k: 'c', n: 3 }, { k: 'same', n: 1 });
const FOREIGN = `INSERT INTO t_overlay (k, n, _trueup_key, _trueup_place, _trueup_batch, _trueup_count) VALUES ('x', 1, 'x', 0, 99, 1)`;
const EDITS = {
  postgres: [`UPDATE t_overlay SET k = 'z' WHERE k = 'a'`, 'TRUNCATE t_overlay', FOREIGN],
  clickhouse: [`ALTER TABLE t_overlay UPDATE k = 'z' WHERE k = 'a' SETTINGS mutations_sync = 2`, 'TRUNCATE t_overlay', FOREIGN],
};

/** The job has a wrong row, one too many and one too few. */
async function wrongJob(engine: string) {
  const project = await Project.onServers();
  await project.query('postgres', `CREATE TABLE truth AS SELECT * FROM (VALUES ('a', 5), ('c', 3), ('same', 1)) v (k, n)`);
  project.append('t', [add({ k: 'a', n: 1 }), add({ k: 'b', n: 1 }), add({ k: 'same', n: 1 })]);
  return project.configure({ t: totals(project, 't', { engine }) });
}

async function mend(trueup: InProcess) {
  expect(await trueup.audit('t')).toMatchObject({ verdict: 'drift', causes: { sink: 0 } });
  await repairPipeline(trueup.context, trueup.pipeline('t'), { causes: ['sink', 'job'], trigger: 'manual' });
}

describe.skipIf(!HAS_DATABASES).for(ENGINES)('in %s', (engine) => {
  test('an overlay that was edited, emptied or added to is drift, which a repair puts right', async () => {
    const project = await wrongJob(engine);
    await inProcess(project, async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      await trueup.run('t');
      await mend(trueup);
      for (const edit of EDITS[engine]) {
        await project.query(engine, edit);
        await mend(trueup);
        expect(await overlay.rows()).toEqual(TRUTH);
      }
      expect(await trueup.audit('t')).toMatchObject({ verdict: 'match', corrections: 3 });

      await project.query('postgres', `UPDATE truth SET n = 1 WHERE k = 'a'`);
      await mend(trueup);
      expect(await overlay.count()).toBe(2);
      expect(await overlay.rows()).toContain('{"k":"a","n":1}');
    });
  });
});

test.skipIf(!HAS_DATABASES)(
  'export --corrected gives the live rows, the corrected ones, or a refusal if their view is gone',
  async () => {
    const project = await wrongJob('postgres');
    const exported = async () => lines(...(await project.json('export', 't', '--corrected')));
    project.configure({ t: totals(project, 't', { engine: 'postgres' }, { audit: undefined }) });
    await inProcess(project, async (trueup) => {
      await trueup.run('t');
      expect(await exported()).toEqual(await trueup.rows('t'));
      project.configure({ t: totals(project, 't', { engine: 'postgres' }) });
      await mend(trueup);
      expect(await exported()).toEqual(TRUTH);
      await project.query('postgres', 'DROP VIEW t_corrected');
      expect(await project.call('export', 't', '--corrected')).toMatchObject({
        status: 2,
        stdout: '',
        log: expect.stringContaining('trueup run t'),
      });
    });
  },
);
