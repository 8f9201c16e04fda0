import { expect, test } from 'vitest';
import { BOTH, COLUMNS, FILE, orders, pipelines } from '../faults/pipelines.js';
import { inProcess } from '../product/in-process.js';
import { Project } from '../product/project.js';
import { lines } from '../product/sinks.js';
import { rebuild } from './rebuilding.js';

test('a rebuild on embedded engines refills a table, and gives it another layout', async () => {
  const project = new Project().configure(pipelines(BOTH));
  project.append(FILE, orders(1, 2));
  await inProcess(project, async (trueup) => {
    for (const name of BOTH) await trueup.run(name);
    project.write(FILE, `${orders(3).join()}\n`);
    for (const [type, total] of [
      ['INT', 30],
      ['BIGINT NOT NULL', '30'],
    ]) {
      project.configure(pipelines(BOTH, { columns: { ...COLUMNS, total: type } }));
      for (const name of BOTH) {
        await rebuild(trueup, name);
        expect(await trueup.rows(name)).toEqual(lines({ id: 3, total }));
        expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 1 });
      }
    }
  });
});
