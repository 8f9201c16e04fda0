import { describe, expect, test } from 'vitest';
import { add, HAS_DATABASES, Project, retract } from '../product/project.js';
import {
  applied,
  BOTH,
  COLUMNS,
  engineOf,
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
  type Settings,
} from './pipelines.js';

const UNFIT: Record<string, [Settings, RegExp]> = {
  key: [{ key: ['id', 'total'] }, /key changed from \[id\] to \[id, total\]/],
  kind: [{ changelog: 'upsert' }, /changelog changed from retract to upsert/],
  moved: [{ into: { table: 'elsewhere' } }, /the table changed from .* to \w+\.elsewhere/],
  narrowed: [{ columns: { ...COLUMNS, total: 'SMALLINT' } }, /total changed from INT to SMALLINT, which is not a widening/],
  retyped: [{ columns: { ...COLUMNS, total: 'STRING' } }, /not a widening/],
  required: [{ columns: { ...COLUMNS, total: 'INT NOT NULL' } }, /not a widening/],
  removed: [{ columns: { id: COLUMNS.id } }, /total is gone/],
  added: [{ columns: { ...COLUMNS, note: 'STRING NOT NULL' } }, /new column note is NOT NULL/],
};

describe.skipIf(!HAS_DATABASES)('a changed configuration', () => {
  test('a change that the rows do not fit is refused, and the pipeline goes on once it is undone', async () => {
    const names = Object.keys(UNFIT).flatMap(namesOf);
    const project = await applied(pipelines(names));
    project.append(FILE, orders(3));
    const cases = Object.entries(UNFIT);
    project.configure(Object.assign({}, ...cases.map(([stem, [settings]]) => pipelines(namesOf(stem), settings))));

    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(Object.assign({}, ...cases.map(([stem, [, message]]) => saying(namesOf(stem), message))));
    expect(refusals).toEqual(saying(names, /Undo that, or run "trueup rebuild/));
    await expectIds(project, names, [1, 2]);
    await project.configure(pipelines(names)).demand('run', '--once');
    await expectIds(project, names, [1, 2, 3]);
  });

  test('after every kind of widening, a retraction still cancels a row from before it', async () => {
    const narrow = {
      id: 'INT NOT NULL',
      n: 'SMALLINT',
      cents: 'INT',
      price: 'DECIMAL(5,1)',
      at: 'TIMESTAMP(0)',
      note: 'STRING NOT NULL',
    };
    const wide = {
      extra: 'STRING',
      ...narrow,
      n: 'BIGINT',
      cents: 'DECIMAL(20,2)',
      price: 'DECIMAL(20,3)',
      at: 'TIMESTAMP(6)',
      note: 'STRING',
    };
    const configured = (columns: object) => ({
      ...pipelines(BOTH, { columns }),
      ...pipelines(namesOf('multiset'), { columns, key: undefined }),
      ...pipelines(namesOf('upsert'), { columns, changelog: 'upsert' }),
    });
    const old = (id: number) => ({ id, n: 7, cents: 100, price: 1.5, at: '2024-01-02 03:04:05', note: 'old' });
    const fresh = { id: 3, n: 2 ** 40, cents: 0.25, price: 123456.125, at: '2024-01-02 03:04:05.123456', note: null, extra: 'x' };
    const project = await Project.onServers();
    project.append(FILE, [add(old(1)), add(old(2))]);
    await project.configure(configured(narrow)).demand('run', '--once');
    project.append(FILE, [retract(old(1)), add(fresh)]);
    await project.configure(configured(wide)).demand('run', '--once');

    const names = Object.keys(configured(wide));
    for (const name of names) {
      const sql = `SELECT concat(id, ' ', n, ' ', cents, ' ', price, ' ', at, ' ', coalesce(note, '-'), ' ', coalesce(extra, '-')) AS line
        FROM ${name}_live ORDER BY id`;
      expect(
        (await project.query(engineOf(name), sql)).map(({ line }) => line),
        name,
      ).toEqual([
        expect.stringMatching(/^2 7 100(\.00)? 1\.50* 2024-01-02 03:04:05(\.0+)? old -$/),
        '3 1099511627776 0.25 123456.125 2024-01-02 03:04:05.123456 - x',
      ]);
    }
    expect(await project.json('audit', '--json')).toMatchObject(names.map(() => ({ verdict: 'match' })));
  });

  test('a key column is widened in Postgres, and refused in ClickHouse, which sorts by it', async () => {
    const project = await applied();
    project.append(FILE, [retract({ id: 1, total: 10 }), add({ id: 2 ** 40, total: 0 })]);
    project.configure(pipelines(BOTH, { columns: { ...COLUMNS, id: 'BIGINT' } }));
    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(saying([IN_CLICKHOUSE], /cannot change a column of the sorting key/));
    await expectIds(project, [IN_POSTGRES], [2, 2 ** 40]);
    await expectIds(project, [IN_CLICKHOUSE], [1, 2]);
    await followRebuilds(project, refusals);
    await expectIds(project, BOTH, [2, 2 ** 40]);
  });

  test('a column whose field was ignored is refused under retract, and added under upsert', async () => {
    const configured = (columns: object) => ({
      ...pipelines(BOTH, { columns }),
      ...pipelines(namesOf('upsert'), { columns, changelog: 'upsert' }),
    });
    const project = await applied(configured({ id: COLUMNS.id }));
    project.append(FILE, [retract({ id: 1, total: 10 })]);
    const refusals = await refusalsOf(project.configure(configured(COLUMNS)));
    expect(refusals).toEqual(saying(BOTH, /new column total had values in earlier records/));
    await expectIds(project, BOTH, [1, 2]);
    await expectIds(project, namesOf('upsert'), [2]);

    await followRebuilds(project, refusals);
    for (const name of BOTH)
      expect(await project.query(engineOf(name), `SELECT * FROM ${name}_live`)).toEqual([{ id: 2, total: 20 }]);
  });

  test('a worker with the old columns stops once another has widened them', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await project.configure(pipelines(BOTH, { columns: { ...COLUMNS, total: 'BIGINT' } })).demand('run', '--once');
    project.append(FILE, [add({ id: 4, total: 2 ** 40 })]);

    expect(await worker.refusals()).toEqual(saying(BOTH, /Another worker has changed.*Restart this one/));
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2, 3, 4]);
  });
});
