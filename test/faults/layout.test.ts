import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { HAS_DATABASES, Project } from '../product/project.js';
import { BOTH, engineOf, expectIds, FILE, idsIn, namesOf, orders, pipelines, refusalsOf, saying } from './pipelines.js';

const SIGNED = '(id Int32, total Nullable(Int32), _sign Int8, _row_hash UInt128)';
const COLLAPSING = 'ENGINE = VersionedCollapsingMergeTree(_sign, _row_hash) ORDER BY id';
const WINDOW = 'SETTINGS non_replicated_deduplication_window = 100';
const FIT = { postgres: '(id integer PRIMARY KEY, total integer)', clickhouse: `${SIGNED} ${COLLAPSING} ${WINDOW}` };

const fitTables = (names: readonly string[]) => Object.fromEntries(names.map((name) => [name, FIT[engineOf(name)]]));

/** A project with two orders to apply, whose user has made these tables. */
async function withTables(tables: Record<string, string>, configured = pipelines(Object.keys(tables))): Promise<Project> {
  const project = (await Project.onServers()).configure(configured);
  project.append(FILE, orders(1, 2));
  for (const [name, shape] of Object.entries(tables)) await project.query(engineOf(name), `CREATE TABLE ${name} ${shape}`);
  return project;
}

describe.skipIf(!HAS_DATABASES)("a user's own table", () => {
  test('an empty one of the right layout is adopted, with a column of its own', async () => {
    const project = await withTables(fitTables(BOTH));
    for (const name of BOTH) await project.query(engineOf(name), `ALTER TABLE ${name} ADD COLUMN own integer DEFAULT 7`);
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2]);
    for (const name of BOTH)
      expect(await project.query(engineOf(name), `SELECT DISTINCT own FROM ${name}`)).toEqual([{ own: 7 }]);
  });

  test('one that was adopted outlives a change of configuration before the first batch', async () => {
    const project = await withTables(fitTables(BOTH));
    for (const name of BOTH) await project.query(engineOf(name), `ALTER TABLE ${name} ADD COLUMN own integer DEFAULT 7`);
    project.write('empty.jsonl', '');
    await project.configure(pipelines(BOTH, { from: { file: 'empty.jsonl' } })).demand('run', '--once');
    const refusals = await refusalsOf(project.configure(pipelines(BOTH, { columns: { id: 'INT NOT NULL', total: 'STRING' } })));
    expect(refusals).toEqual(saying(BOTH, /its column total is/));

    await project.configure(pipelines(BOTH)).demand('run', '--once');
    for (const name of BOTH)
      expect(await project.query(engineOf(name), `SELECT DISTINCT own FROM ${name}`)).toEqual([{ own: 7 }]);
  });

  test('one with rows is refused, and a reset leaves it alone', async () => {
    const project = await withTables(fitTables(BOTH));
    await project.query('postgres', `INSERT INTO ${BOTH[0]} VALUES (9, 90)`);
    await project.query('clickhouse', `INSERT INTO ${BOTH[1]} VALUES (9, 90, 1, 0)`);
    expect(await refusalsOf(project)).toEqual(saying(BOTH, /has rows that this ledger did not write.*empty the table/));
    await Promise.all(BOTH.map((name) => project.demand('reset', name, '--apply')));
    for (const name of BOTH) expect(await idsIn(project, name, name)).toEqual([9]);
  });

  test('one that happens to have the name of the view or the marker is neither replaced nor dropped', async () => {
    const taken = { view: '_live', table: '_live', marker: '_marker' };
    const names = Object.keys(taken).flatMap(namesOf);
    const project = await withTables(fitTables(namesOf('marker')), pipelines(names));
    const owned = Object.entries(taken).flatMap(([stem, suffix]) =>
      namesOf(stem).map((name) => ({ stem, name, own: name + suffix })),
    );
    for (const { stem, name, own } of owned) {
      const engine = engineOf(name) === 'clickhouse' && stem !== 'view' ? 'ENGINE = Log' : '';
      await project.query(engineOf(name), `CREATE ${stem === 'view' ? 'VIEW' : 'TABLE'} ${own} ${engine} AS SELECT 9 AS id`);
    }
    expect(await refusalsOf(project)).toEqual(saying(names, /_(live|marker) .*is not trueup's.*choose another into\.table/));
    await Promise.all(namesOf('marker').map((name) => project.demand('reset', name, '--apply')));
    for (const { name, own } of owned) expect(await idsIn(project, name, own), own).toEqual([9]);
    for (const name of namesOf('marker')) expect(await idsIn(project, name, name)).toEqual([]);
  });

  test('an engine or an order under which exactly once cannot hold is refused by name', async () => {
    const versioned =
      '(id Int32, total Nullable(Int32), _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted)';
    const tables = {
      plain: `${SIGNED} ENGINE = MergeTree ORDER BY id ${WINDOW}`,
      collapsing: `${SIGNED} ENGINE = CollapsingMergeTree(_sign) ORDER BY id ${WINDOW}`,
      partitioned: `${SIGNED} ${COLLAPSING} PARTITION BY _sign ${WINDOW}`,
      coarse: `${versioned} ORDER BY intDiv(id, 10) ${WINDOW}`,
    };
    const project = await withTables(tables, {
      ...pipelines(Object.keys(tables)),
      ...pipelines(['coarse'], { changelog: 'upsert' }),
    });
    expect(await refusalsOf(project)).toEqual({
      ...saying(['plain'], /its engine is MergeTree, and must be VersionedCollapsingMergeTree/),
      ...saying(['collapsing'], /its engine is CollapsingMergeTree\(_sign\)/),
      ...saying(['partitioned'], /its partition key reads _sign/),
      ...saying(['coarse'], /its sorting key lacks id/),
    });
    for (const name of Object.keys(tables)) expect(await idsIn(project, name, name)).toEqual([]);
  });

  test('a Distributed table is refused by name', async () => {
    const project = await withTables({ shard: FIT.clickhouse }, pipelines(['spread']));
    // Unlike CREATE, ATTACH does not ask for the cluster, and the test server has none.
    const engine = 'ENGINE = Distributed(absent, currentDatabase(), shard)';
    await project.query('clickhouse', `ATTACH TABLE spread UUID '${randomUUID()}' ${SIGNED} ${engine}`);
    expect(await refusalsOf(project)).toEqual(saying(['spread'], /it is a Distributed table.*Name the table of one shard/));
  });

  test('a fault that one statement mends is refused with that statement, which works', async () => {
    const tables = {
      forgetful_clickhouse: `${SIGNED} ${COLLAPSING}`,
      narrow_clickhouse: FIT.clickhouse.replace('Nullable(Int32)', 'Nullable(Int8)'),
      short_clickhouse: FIT.clickhouse.replace('total Nullable(Int32),', ''),
      keyless_postgres: '(id integer, total integer)',
      narrow_postgres: '(id integer PRIMARY KEY, total smallint)',
      short_postgres: '(id integer PRIMARY KEY)',
      unlogged_postgres: FIT.postgres,
    };
    const project = await withTables(tables);
    await project.query('postgres', 'ALTER TABLE unlogged_postgres SET UNLOGGED');
    const refusals = await refusalsOf(project);
    expect(refusals).toEqual(saying(Object.keys(tables), /cannot be written safely.*Run: ALTER TABLE/));
    expect(refusals.forgetful_clickhouse).toMatch(/would land twice.*non_replicated_deduplication_window/);

    for (const [name, message] of Object.entries(refusals)) await project.query(engineOf(name), message.split('Run: ')[1]);
    await project.demand('run', '--once');
    await expectIds(project, Object.keys(tables), [1, 2]);
  });
});
