import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { reset } from '../../store/ledger/reset.js';
import { COLUMNS, engineOf, FILE, idsIn, orders, pipelines, type Settings } from '../faults/pipelines.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, type Engine } from '../product/project.js';
import { lines } from '../product/sinks.js';
import { leftovers, rebuild, seenDuring } from './rebuilding.js';

const ROWS = [1, 2].map((id) => ({ id, total: id * 10, note: `n${id}` }));
const WIDE = { ...COLUMNS, note: 'STRING' };

interface Scene {
  project: Project;
  trueup: InProcess;
  name: string;
  change(settings: Settings): void;
  sql(...statements: string[]): Promise<unknown>;
}

/** A pipeline that has applied ROWS, without their notes. */
async function withApplied(engine: Engine, work: (scene: Scene) => Promise<void>, first: Settings = {}) {
  const [project, name] = [await Project.onServers(), `t_${engine}`];
  const change = (settings: Settings) => void project.configure(pipelines([name], settings));
  async function sql(...statements: string[]) {
    let rows: unknown;
    for (const statement of statements) rows = await project.query(engine, statement.replaceAll('$T', name));
    return rows;
  }
  change(first);
  project.append(FILE, ROWS.map(add));
  await inProcess(project, async (trueup) => {
    await trueup.run(name);
    await work({ project, trueup, name, change, sql });
  });
}

/** The pipeline goes on from the rebuilt table, and nothing is left over. */
async function expectToGoOn({ project, trueup, name }: Scene) {
  project.append(FILE, [add({ id: 9, total: 90, note: 'n9' })]);
  await trueup.run(name);
  expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 3 });
  expect(await leftovers(project)).toEqual([]);
}

describe.skipIf(!HAS_DATABASES).each(ENGINES)('a rebuild in %s', (engine) => {
  const other = engine === 'postgres' ? 'sign' : 'upsert';

  test('makes each change that a run refuses, and a reader of the view sees no gap', () =>
    withApplied(engine, async (scene) => {
      const { project, trueup, name, change } = scene;
      const steps: [Settings, object[]][] = [
        [{ columns: WIDE }, ROWS],
        [{ columns: WIDE, key: ['note'] }, ROWS],
        [{ columns: { ...WIDE, total: 'SMALLINT NOT NULL' }, into: { mode: other } }, ROWS],
        [{ columns: { id: 'INT', note: 'STRING' }, key: undefined }, ROWS.map(({ id, note }) => ({ id, note }))],
      ];
      for (const [settings, rows] of steps) {
        change(settings);
        await expect(trueup.run(name)).rejects.toThrow(`Undo that, or run "trueup rebuild ${name}"`);
        const seen = await seenDuring(project, engine, `SELECT id FROM ${name}_live ORDER BY id`, () => rebuild(trueup, name));
        expect(seen).toEqual(['1,2']);
        expect(await trueup.rows(name)).toEqual(lines(...rows));
      }
      await expectToGoOn(scene);
    }));

  test('mends a table that has parted from its ledger', () =>
    withApplied(engine, async (scene) => {
      const { project, trueup, name, sql } = scene;
      const like = engine === 'postgres' ? '(LIKE $T_aside INCLUDING ALL)' : 'AS $T_aside';
      const aside = engine === 'postgres' ? 'ALTER TABLE $T RENAME TO $T_aside' : 'RENAME TABLE $T TO $T_aside';
      const harms = [['DROP VIEW $T_live', 'DROP TABLE $T'], ['DROP TABLE $T_marker'], [aside, `CREATE TABLE $T ${like}`]];
      for (const harm of harms) {
        await sql(...harm);
        await expect(trueup.run(name)).rejects.toThrow(`run "trueup rebuild ${name}"`);
        await rebuild(trueup, name);
        expect(await idsIn(project, name)).toEqual([1, 2]);
      }
      await sql('DROP TABLE $T_aside');
      await project.query('postgres', 'DELETE FROM trueup.pipelines');
      await expect(trueup.run(name)).rejects.toThrow(`run "trueup rebuild ${name} --force"`);
      await expect(rebuild(trueup, name)).rejects.toThrow('add --force to replace them');
      await rebuild(trueup, name, { force: true });
      await expectToGoOn(scene);
    }));

  test('moves to another table, and leaves the old one', () =>
    withApplied(engine, async (scene) => {
      const { project, trueup, name, change } = scene;
      const moved = `t_${ENGINES.find((it) => it !== engine)}`;
      change({ into: { table: moved, engine: engineOf(moved) } });
      expect((await rebuild(trueup, name)).notes).toEqual([expect.stringContaining(`${name} in ${engine} is no longer written`)]);
      await expectToGoOn(scene);
      expect([await idsIn(project, name), await idsIn(project, moved)]).toEqual([
        [1, 2],
        [1, 2, 9],
      ]);
    }));

  test('swaps in no empty table unless it is forced, and can be abandoned or reset', () =>
    withApplied(engine, async ({ project, trueup, name }) => {
      project.write(FILE, '');
      await expect(rebuild(trueup, name)).rejects.toThrow('The new table is empty, and the old one is not');
      expect(await idsIn(project, name)).toEqual([1, 2]);
      expect(await leftovers(project)).not.toEqual([]);
      expect((await project.demand('rebuild', name, '--abandon')).stdout).toContain('dropped the unfinished rebuild');
      expect(await leftovers(project)).toEqual([]);

      await rebuild(trueup, name, { force: true });
      expect(await idsIn(project, name)).toEqual([]);
      project.append(FILE, orders(3));
      await trueup.run(name);
      project.write(FILE, '');
      await expect(rebuild(trueup, name)).rejects.toThrow('is empty');
      expect(await reset(trueup.context.stores, trueup.pipeline(name), true)).toMatchObject({ wasRebuilding: true });
      expect(await leftovers(project)).toEqual([]);
    }));

  test("refills a user's table in place, and does not alter it", () =>
    withApplied(engine, async (scene) => {
      const { project, trueup, name, change, sql } = scene;
      const identity = () =>
        sql(
          engine === 'postgres'
            ? `SELECT '$T'::regclass::oid`
            : `SELECT uuid FROM system.tables WHERE database = currentDatabase() AND name = '$T'`,
        );
      const before = await identity();
      change({ columns: WIDE, into: { create: false } });
      await expect(rebuild(trueup, name)).rejects.toThrow(/it has no column note. Run: ALTER TABLE/);
      await sql(`ALTER TABLE $T ADD COLUMN note ${engine === 'postgres' ? 'text' : 'Nullable(String)'}`);
      await rebuild(trueup, name);
      expect(await trueup.rows(name)).toEqual(lines(...ROWS));
      expect(await identity()).toEqual(before);
      await expectToGoOn(scene);
      expect(await idsIn(project, name)).toEqual([1, 2, 9]);
    }));

  test('takes the dead letters and the side rows of the new table', () =>
    withApplied(
      engine,
      async ({ project, trueup, name }) => {
        project.append(FILE, ['broken', add({ id: 1, total: 11 })]);
        await trueup.run(name);
        project.write(FILE, '');
        project.append(FILE, [retract({ id: 5, total: 50 }), ...orders(1), add({ id: 6, total: 'x' })]);
        expect(await rebuild(trueup, name)).toMatchObject({ deadLetters: 1 });
        expect(await trueup.letters(name)).toMatchObject([{ column: 'total' }]);
        project.append(FILE, [...orders(5, 7), retract({ id: 1, total: 10 })]);
        await trueup.run(name);
        expect(await idsIn(project, name)).toEqual([7]);
      },
      { into: { mode: 'upsert' } },
    ));
});

describe.skipIf(!HAS_DATABASES)('a ClickHouse table', () => {
  test('guards its rows once another ledger has taken it over', () =>
    withApplied('clickhouse', async ({ project, trueup, name }) => {
      const heir = await Project.onServers({ clickhouse: project.settings.clickhouse });
      heir.configure(pipelines([name])).append(FILE, orders(3));
      await inProcess(heir, (other) => rebuild(other, name, { force: true }));
      await expect(rebuild(trueup, name)).rejects.toThrow('add --force to replace them');
      expect(await idsIn(project, name)).toEqual([3]);
    }));

  test('is refilled though it is larger than the server guards against dropping', () =>
    withApplied('clickhouse', async ({ project, name }) => {
      project.configure(pipelines([name]), { clickhouse: `${project.settings.clickhouse}?ch_max_partition_size_to_drop=1` });
      project.append(FILE, orders(3));
      await inProcess(project, (limited) => rebuild(limited, name));
      expect(await idsIn(project, name)).toEqual([1, 2, 3]);
    }));
});

describe.skipIf(!HAS_DATABASES)('what a user has added to a table', () => {
  test('stays in Postgres, where an older snapshot keeps the old rows', () =>
    withApplied('postgres', async ({ project, trueup, name, change, sql }) => {
      await sql(
        'ALTER TABLE $T ADD seen text; UPDATE $T SET seen = id; CREATE INDEX by_total ON $T (total)',
        'GRANT SELECT ON $T, $T_live TO PUBLIC; CREATE VIEW mine AS SELECT id FROM $T_live',
      );
      const reader = new pg.Client(project.settings.postgres);
      await reader.connect();
      onTestFinished(() => reader.end());
      await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
      project.write(FILE, '');
      project.append(FILE, [add({ ...ROWS[1], total: 21 }), ...orders(3)]);
      change({ columns: WIDE });
      await rebuild(trueup, name);
      expect((await reader.query('SELECT id FROM mine ORDER BY id')).rows).toEqual([{ id: 1 }, { id: 2 }]);
      await reader.query('COMMIT');
      expect(await sql('SELECT id, total, seen FROM $T ORDER BY id')).toEqual([
        { id: 2, total: 21, seen: '2' },
        { id: 3, total: 30, seen: null },
      ]);

      change({ columns: { ...WIDE, total: 'SMALLINT' } });
      await expect(rebuild(trueup, name)).rejects.toThrow('Drop those objects first');
      await sql('DROP VIEW mine');
      await rebuild(trueup, name);
      expect(
        await sql(
          `SELECT has_table_privilege('public', '$T_live', 'SELECT') AS readable, to_regclass('by_total')::text AS index`,
        ),
      ).toEqual([{ readable: true, index: 'by_total' }]);
    }));

  test('is not emptied in Postgres by a foreign key that cascades', () =>
    withApplied(
      'postgres',
      async ({ trueup, name, change, sql }) => {
        await sql('CREATE TABLE remarks (id int REFERENCES $T ON DELETE CASCADE); INSERT INTO remarks VALUES (1)');
        change({ columns: { ...COLUMNS, total: 'SMALLINT' }, into: { mode: 'upsert' } });
        await expect(rebuild(trueup, name)).rejects.toThrow('ALTER TABLE remarks DROP CONSTRAINT remarks_id_fkey');
        await sql('ALTER TABLE remarks DROP CONSTRAINT remarks_id_fkey');
        await rebuild(trueup, name);
        expect(await sql('SELECT id FROM remarks')).toEqual([{ id: 1 }]);
      },
      { into: { mode: 'upsert' } },
    ));

  test('is carried over in ClickHouse, or else its loss needs --force', () =>
    withApplied('clickhouse', async (scene) => {
      const { trueup, name, change, sql } = scene;
      await sql(
        `ALTER TABLE $T ADD COLUMN seen Date DEFAULT today(), ADD INDEX by_total total TYPE minmax`,
        'ALTER TABLE $T MODIFY TTL seen + INTERVAL 1 YEAR',
        'CREATE MATERIALIZED VIEW mine ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 9 AS SELECT id, _sign FROM $T',
      );
      const statement = async () => JSON.stringify(await sql('SHOW CREATE TABLE $T'));
      change({ columns: WIDE });
      expect((await rebuild(trueup, name)).notes).toEqual([
        expect.stringMatching(/materialized view .*mine is not given the new rows/),
      ]);
      expect(await statement()).toMatch(/note.*seen.*INDEX by_total.*TTL seen/);

      change({ columns: { id: COLUMNS.id, note: 'STRING' } });
      await expect(rebuild(trueup, name)).rejects.toThrow(
        /would lack .*: INDEX by_total total TYPE minmax GRANULARITY 1\. Add --force/,
      );
      await rebuild(trueup, name, { force: true });
      expect(await statement()).toMatch(/TTL seen/);
      await expectToGoOn(scene);
      expect(await sql('SELECT id FROM mine')).toEqual([{ id: 9 }]);
    }));

  test("a partitioned ClickHouse table is replaced whole, unless it is the user's", () =>
    withApplied(
      'clickhouse',
      async ({ project, trueup, name, change }) => {
        project.write(FILE, '');
        project.append(FILE, orders(2, 3));
        const seen = await seenDuring(project, 'clickhouse', `SELECT id FROM ${name} ORDER BY id`, () => rebuild(trueup, name));
        expect(seen).toEqual(['1,2', '2,3']);
        change({ into: { partition_by: 'id', create: false } });
        await expect(rebuild(trueup, name)).rejects.toThrow('Create an empty table, name it in into.table, and rebuild');
        expect(await leftovers(project)).toEqual([]);
      },
      { into: { partition_by: 'id' } },
    ));
});
