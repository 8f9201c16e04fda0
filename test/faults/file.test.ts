import { describe, expect, test } from 'vitest';
import { HAS_DATABASES } from '../product/project.js';
import { applied, BOTH, expectIds, FILE, followRebuilds, orders, refusalsOf, saying, watch } from './pipelines.js';

const lines = (...ids: number[]) => orders(...ids).join('\n') + '\n';

describe.skipIf(!HAS_DATABASES)('a rewritten input file', () => {
  test('it is refused even at the same length, and read on once the old content is back', async () => {
    const project = await applied();
    project.write(FILE, lines(1, 5));
    expect(await refusalsOf(project)).toEqual(saying(BOTH, /was rewritten.*Put the old content back/));
    await expectIds(project, BOTH, [1, 2]);

    project.write(FILE, lines(1, 2, 3));
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2, 3]);
  });

  test('it stops a running worker, and is read from its start by a rebuild', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    project.write(FILE, lines(5, 6, 7, 8));

    const refusals = await worker.refusals();
    expect(refusals).toEqual(saying(BOTH, /not the one that was read so far/));
    await expectIds(project, BOTH, [1, 2, 3]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [5, 6, 7, 8]);
  });
});
