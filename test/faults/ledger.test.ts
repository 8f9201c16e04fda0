import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HAS_DATABASES, Project } from '../product/project.js';
import { findOnPath, runProgram } from '../servers/programs.js';
import {
  applied,
  BOTH,
  expectIds,
  FILE,
  followRebuilds,
  IN_CLICKHOUSE,
  IN_POSTGRES,
  namesOf,
  orders,
  pipelines,
  refusalsOf,
  saying,
  watch,
} from './pipelines.js';

const TABLES = ['pipelines', 'revisions', 'positions', 'outbox'];

/** Copies the ledger, and gives the function that puts the copy back. */
async function backUp(project: Project): Promise<() => Promise<unknown>> {
  await project.query('postgres', TABLES.map((it) => `CREATE TABLE old_${it} AS TABLE trueup.${it}`).join(';'));
  const inserts = TABLES.map((it) => `INSERT INTO trueup.${it} OVERRIDING SYSTEM VALUE TABLE old_${it}`);
  return () => project.query('postgres', ['DELETE FROM trueup.pipelines', ...inserts].join(';'));
}

describe.skipIf(!HAS_DATABASES)('a ledger that has parted from its tables', () => {
  test('one that was restored from a backup is refused by a running worker and by the next, until a rebuild', async () => {
    const project = await applied();
    const restore = await backUp(project);
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await restore();
    project.append(FILE, orders(4));

    const restored = saying(BOTH, /has batch 2.*ledger was restored from a backup/);
    expect(await worker.refusals()).toEqual(restored);
    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(restored);
    await expectIds(project, BOTH, [1, 2, 3]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [1, 2, 3, 4]);
  });

  test('a block that comes back with a backup is not delivered again', async () => {
    const project = await applied(pipelines([IN_CLICKHOUSE]));
    const alter = (change: string) => project.query('clickhouse', `ALTER TABLE ${IN_CLICKHOUSE} ${change}`);
    await alter('MODIFY SETTING parts_to_throw_insert = 1, non_replicated_deduplication_window = 2');
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.logs(/Too many parts/);
    const restore = await backUp(project);
    await alter('RESET SETTING parts_to_throw_insert');
    const ids = [1, 2, 3];
    await worker.reaches([IN_CLICKHOUSE], ids);
    // By then ClickHouse has forgotten the block's token.
    for (const id of [4, 5, 6]) {
      project.append(FILE, orders(id));
      ids.push(id);
      await worker.reaches([IN_CLICKHOUSE], ids);
    }
    await restore();

    expect((await worker.ended).status).toBe(2);
    expect(worker.errors()).toEqual(saying([IN_CLICKHOUSE], /ledger was restored from a backup/));
    await expectIds(project, [IN_CLICKHOUSE], ids);
  });

  test('one that was lost while its tables have rows is refused by a running worker and by the next, until a rebuild', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await project.query('postgres', 'DROP SCHEMA trueup CASCADE');
    project.append(FILE, orders(4));

    expect(await worker.refusals()).toEqual(saying(BOTH, /ledger.*[Rr]estart this worker/));
    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(saying(BOTH, /its ledger was lost.*Set postgres: to that ledger/));
    await expectIds(project, BOTH, [1, 2, 3]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [1, 2, 3, 4]);
  });

  test('a worker whose pipeline was reset under it stops, and writes nothing to the new table', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await Promise.all(BOTH.map((name) => project.demand('reset', name, '--apply')));
    await project.demand('run', '--once');
    project.append(FILE, orders(4));

    expect(await worker.refusals()).toEqual(saying(BOTH, /it was reset.*Restart this worker/));
    await expectIds(project, BOTH, [1, 2, 3]);
    expect(await project.json('status', '--json')).toMatchObject([{ state: 'ok' }, { state: 'ok' }]);
  });

  test.skipIf(!findOnPath('pg_dump'))('a running worker goes on from a dump of the ledger with its tables', async () => {
    const project = await applied(pipelines([IN_POSTGRES]));
    const [url, dump] = [project.settings.postgres ?? '', join(project.folder, 'dump.sql')];
    await runProgram('pg_dump', ['--clean', `--file=${dump}`, url]);
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches([IN_POSTGRES], [1, 2, 3]);
    await runProgram('psql', ['--single-transaction', '--set=ON_ERROR_STOP=1', `--file=${dump}`, url]);
    await expectIds(project, [IN_POSTGRES], [1, 2]);

    project.append(FILE, orders(4));
    await worker.reaches([IN_POSTGRES], [1, 2, 3, 4]);
    await worker.stop();
  });

  test('one from a newer release is refused', async () => {
    const project = await applied();
    await project.query('postgres', 'INSERT INTO trueup.migrations (number) VALUES (999)');
    project.append(FILE, orders(3));
    expect(await refusalsOf(project)).toEqual(saying(BOTH, /has format 999.*Upgrade trueup/));
    await expectIds(project, BOTH, [1, 2]);
  });
});

describe.skipIf(!HAS_DATABASES)('an empty database', () => {
  test('four workers that start on it at once make one ledger, and apply each record once', async () => {
    const names = [...BOTH, ...namesOf('multiset')];
    const project = (await Project.onServers()).configure({
      ...pipelines(BOTH),
      ...pipelines(namesOf('multiset'), { key: undefined }),
    });
    project.append(FILE, orders(1, 2, 3));
    const logs = await Promise.all([1, 2, 3, 4].map(async () => (await project.demand('run', '--once')).log));
    expect(logs.join('\n')).not.toContain('Waiting for');
    await expectIds(project, names, [1, 2, 3]);
  });
});
