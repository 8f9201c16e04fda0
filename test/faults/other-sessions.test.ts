import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { add, HAS_DATABASES, retract, update } from '../product/project.js';
import { applied, expectIds, FILE, IN_POSTGRES, orders, pipelines, watch } from './pipelines.js';

const BLOCKED = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`;
const TOUCH = `UPDATE ${IN_POSTGRES} SET total = total WHERE id = 1`;

const CASES = [
  { what: 'updates a row that a batch removes', statement: TOUCH, messages: [retract({ id: 1, total: 10 })], ids: [2] },
  {
    what: 'updates a row that a batch changes',
    statement: TOUCH,
    messages: [update({ id: 1, total: 10 }, { id: 1, total: 7 })],
    ids: [1, 2],
    total: 7,
  },
  {
    what: 'inserts a key that a batch adds',
    statement: `INSERT INTO ${IN_POSTGRES} VALUES (3, 0)`,
    messages: orders(3),
    ids: [1, 2, 3],
    total: 30,
  },
];

describe.skipIf(!HAS_DATABASES).each(['retract', 'upsert'])(
  'under %s, the batch still lands when another session',
  (changelog) => {
    test.each(CASES)('$what', async ({ statement, messages, ids, total }) => {
      const project = await applied(pipelines([IN_POSTGRES], { changelog }));
      const other = new pg.Client({ connectionString: project.settings.postgres });
      onTestFinished(() => other.end());
      await other.connect();
      await other.query(`BEGIN; ${statement}`);
      project.append(FILE, messages);
      const worker = watch(project, 'run', '--once');
      await worker.until('the batch waits for the row', async () => (await project.query('postgres', BLOCKED)).length > 0);
      await other.query('COMMIT');

      expect(await worker.ended).toMatchObject({ status: 0 });
      await expectIds(project, [IN_POSTGRES], ids);
      if (total) expect(await project.query('postgres', `SELECT FROM ${IN_POSTGRES} WHERE total = ${total}`)).toHaveLength(1);
    });
  },
);

describe.skipIf(!HAS_DATABASES).each(['retract', 'upsert'])('under %s', (changelog) => {
  test("a row that breaks a unique index of the user's stops the pipeline, and the index is named", async () => {
    const project = await applied(pipelines([IN_POSTGRES], { changelog }));
    await project.query('postgres', `CREATE UNIQUE INDEX one_of_each ON ${IN_POSTGRES} (total)`);
    project.append(FILE, [add({ id: 3, total: 10 })]);
    expect(await project.call('run', '--once')).toMatchObject({
      status: 2,
      log: expect.stringMatching(/one_of_each.*Drop every unique index/),
    });
    await project.query('postgres', 'DROP INDEX one_of_each');
    await project.demand('run', '--once');
    await expectIds(project, [IN_POSTGRES], [1, 2, 3]);
  });
});
