import { describe, expect, test } from 'vitest';
import { repairPipeline } from '../../auditor/repair.js';
import { COLUMNS, FILE, orders, pipelines } from '../faults/pipelines.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { leftovers, rebuild, seenDuring } from './rebuilding.js';

describe.skipIf(!HAS_DATABASES)('a rebuild', () => {
  test.each(ENGINES)('drops the corrections in %s, and a reader of the corrected view sees no gap', async (engine) => {
    const [project, name] = [await Project.onServers(), `t_${engine}`];
    const audit = { source: { postgres: project.settings.postgres, query: 'SELECT 1 AS id, 11 AS total' } };
    project.configure(pipelines([name], { audit })).append(FILE, orders(1));
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      for (const total of ['INT', 'SMALLINT']) {
        await trueup.audit(name);
        await repairPipeline(trueup.context, trueup.pipeline(name), { causes: ['job'], trigger: 'manual' });
        project.configure(pipelines([name], { audit, columns: { ...COLUMNS, total } }));
        const seen = await seenDuring(project, engine, `SELECT total FROM ${name}_corrected`, async () =>
          expect((await rebuild(trueup, name)).notes).toEqual(['Dropped 1 correction with the old rows.']),
        );
        expect(seen).toEqual(['11', '10']);
      }
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'drift', causes: { sink: 0, job: 1 } });
    });
    expect(await leftovers(project)).toEqual([]);
  });
});
