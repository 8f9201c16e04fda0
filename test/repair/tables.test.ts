import { describe, expect, test } from 'vitest';
import { reset } from '../../store/ledger/reset.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, update, type Engine } from '../product/project.js';
import { lines, SINKS } from '../product/sinks.js';
import { repair, vandal } from './repairing.js';

async function projectOf(engine: Engine, into: object, settings: object = {}) {
  const project = (await Project.onServers()).configure({ p: { ...COUNTS, into: { engine, table: 'p', ...into }, ...settings } });
  return { project, ...vandal(project, engine) };
}

describe.skipIf(!HAS_DATABASES)('a repair', () => {
  test.each(SINKS)(
    'restores conflicts and early retractions, so later records apply: $engine $mode',
    async ({ engine, mode }) => {
      const { project, remove } = await projectOf(engine, { mode });
      const [a1, a2, b1, b2] = [
        { k: 'a', n: 1 },
        { k: 'a', n: 2 },
        { k: 'b', n: null },
        { k: 'b', n: 2 },
      ];
      await inProcess(project, async (trueup) => {
        project.append('in.jsonl', [add(a1), add(a2), retract(b1), add(b2), add({ k: 'c', n: 1 })]);
        await trueup.run('p');
        await remove('true');
        await project.query('postgres', 'DELETE FROM trueup.side_rows');
        await trueup.audit('p');
        project.append('in.jsonl', [retract({ k: 'c', n: 1 })]);
        await trueup.run('p');
        expect(await repair(trueup)).toMatchObject({ mended: { sink: 3, job: 0 } });

        project.append('in.jsonl', [retract(a2), add(b1), add({ k: 'c', n: 1 })]);
        await trueup.run('p');
        expect(await trueup.rows('p')).toEqual(lines(a1, b2, { k: 'c', n: 1 }));
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
        expect(await project.query('postgres', 'SELECT FROM trueup.side_rows')).toEqual([]);
      });
    },
  );

  test.each(SINKS)("mends a user's table, and its rows that no record could have: $engine $mode", async ({ engine, mode }) => {
    const old = new Date(Date.now() - 40 * 86_400_000).toISOString().slice(0, 10);
    const { project, remove, insert } = await projectOf(
      engine,
      { mode, create: false, rename: { k: 'id' }, retention: { column: 'day', keep: '30d' } },
      { key: ['k'], columns: { k: 'INT NOT NULL', n: 'INT', day: 'DATE' } },
    );
    const [columns, window] = [
      'id Nullable(Int64), n Nullable(Int64), day Nullable(Date32), mine Int8 DEFAULT 7',
      'allow_nullable_key = 1, non_replicated_deduplication_window = 10',
    ];
    const own = 'id bigint, n bigint, day date, mine int DEFAULT 7';
    const halves = [0, 1].map((r) => `CREATE TABLE p${r} PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER ${r})`).join(';');
    const ddl = {
      'postgres upsert': `CREATE TABLE p (${own}, UNIQUE (id)) PARTITION BY HASH (id); ${halves}`,
      'postgres sign': `CREATE TABLE p (${own}, _sign bigint NOT NULL, _row_hash uuid PRIMARY KEY) PARTITION BY HASH (_row_hash); ${halves}`,
      'clickhouse upsert': `CREATE TABLE p (${columns}, _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted)
        PARTITION BY id % 3 ORDER BY id SETTINGS ${window}`,
      'clickhouse sign': `CREATE TABLE p (${columns}, _sign Int8, _row_hash UInt128) ENGINE = VersionedCollapsingMergeTree(_sign, _row_hash)
        PARTITION BY n % 3 ORDER BY id SETTINGS ${window}`,
    };
    await project.query(engine, ddl[`${engine} ${mode}`]);
    await inProcess(project, async (trueup) => {
      const rows = [1, 2, 3, 4].map((k) => ({ k, n: k, day: null }));
      project.append('in.jsonl', [...rows, { k: 5, n: 5, day: old }].map(add));
      await trueup.run('p');
      await remove('id > 1');
      // Cut to 32 bits, the first would be the key 1.
      for (const values of ['4294967297, 1', 'NULL, 1', 'NULL, 2', '2, 99999999999', '5, 6']) await insert(mode, 'id, n', values);
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 6 } });
      expect(await trueup.rows('p')).toEqual(lines(...rows));
      expect(await project.query(engine, 'SELECT DISTINCT mine FROM p')).toEqual([{ mine: 7 }]);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test.each(SINKS)('finds keys of any type: $engine $mode', async ({ engine, mode }) => {
    const columns = {
      s: 'STRING',
      tags: 'ARRAY<STRING> NOT NULL',
      x: 'DOUBLE',
      at: 'TIMESTAMP(3)',
      b: 'BYTES',
      n: 'INT',
      m: 'MAP<STRING, INT>',
    };
    const nested = engine === 'postgres' && mode === 'upsert' ? [] : ['tags'];
    const { project, edit } = await projectOf(engine, { mode }, { key: ['s', ...nested, 'x', 'at', 'b'], columns });
    await inProcess(project, async (trueup) => {
      const rows = [
        { s: "it's\t\\N\n", tags: ['"a"', null], x: 0.1, at: '2026-03-01 10:00:00.5', b: 'AP8=', n: 1, m: { z: 1, a: null } },
        { s: '', tags: [], x: 'NaN', at: null, b: '', n: 2 },
        { s: null, tags: [''], x: null, at: null, b: null, n: null },
      ];
      project.append('in.jsonl', rows.map(add));
      await trueup.run('p');
      const right = await trueup.rows('p');
      expect(right).toHaveLength(3);
      await edit('n = 9', 'true');
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 3 } });
      expect(await trueup.rows('p')).toEqual(right);
      project.append('in.jsonl', rows.map(retract));
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 0 });
    });
  });

  test('gives their own hashes back to rows whose keys were edited into each other', async () => {
    const { project, edit } = await projectOf('postgres', { mode: 'sign' }, { key: undefined });
    await inProcess(project, async (trueup) => {
      const rows = [1, 2, 3, 4].map((n) => ({ k: 'a', n }));
      project.append('in.jsonl', rows.map(add));
      await trueup.run('p');
      await edit('n = n + 1', 'true');
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 2 } });
      expect(await trueup.rows('p')).toEqual(lines(...rows));
      project.append('in.jsonl', rows.slice(1, 3).map(retract));
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines(rows[0], rows[3]));
    });
  });

  test('leaves the right copies of a row in ClickHouse, and adds only those that are lacking', async () => {
    const { project } = await projectOf('clickhouse', { mode: 'sign' }, { key: undefined });
    await inProcess(project, async (trueup) => {
      project.append('in.jsonl', Array(3).fill(add({ k: 'a', n: 1 })));
      await trueup.run('p');
      await project.query('clickhouse', 'INSERT INTO p SELECT k, n, -1, _row_hash FROM p LIMIT 2');
      await repair(trueup);
      expect(await trueup.rows('p')).toHaveLength(3);
      const mutations = `SELECT 1 FROM system.mutations WHERE database = currentDatabase() AND table = 'p'`;
      expect(await project.query('clickhouse', mutations)).toEqual([]);
    });
  });

  test("corrects a retraction of nothing, though the key's live rows are the source's", async () => {
    const { project } = await projectOf('postgres', {});
    const source = { postgres: project.settings.postgres, query: `SELECT 'a' AS k, 1 AS n` };
    project.configure({ p: { ...COUNTS, into: { engine: 'postgres', table: 'p' }, audit: { source } } });
    await inProcess(project, async (trueup) => {
      project.append('in.jsonl', [add({ k: 'a', n: 1 }), retract({ k: 'a', n: 0 }), retract({ k: 'b', n: 0 })]);
      await trueup.run('p');
      expect(await repair(trueup)).toMatchObject({ mended: { job: 2 } });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', corrections: 2 });
      expect(await project.query('postgres', 'SELECT * FROM p_corrected')).toEqual([{ k: 'a', n: 1 }]);
    });
  });

  test.each(['an added column', 'a reset'])('does not work from an audit from before %s', async (change) => {
    const { project, remove } = await projectOf('postgres', { mode: 'sign' }, { key: undefined });
    await inProcess(project, async (trueup) => {
      project.append('in.jsonl', [add({ k: 'a', n: 1 })]);
      await trueup.run('p');
      await remove('true');
      await trueup.audit('p');
      const columns = { ...COUNTS.columns, more: 'INT' };
      project.configure({ p: { ...COUNTS, key: undefined, columns, into: { engine: 'postgres', mode: 'sign', table: 'p' } } });
      if (change === 'a reset') await reset(trueup.context.stores, trueup.pipeline('p'), true);
      await trueup.run('p');
      await remove('true');
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 1 } });
      expect(await trueup.rows('p')).toEqual(lines({ k: 'a', n: 1, more: null }));
    });
  });

  test.each(ENGINES)(
    'corrects only what still stands and fits, and takes back a correction that is the drift: %s',
    async (engine) => {
      const { project } = await projectOf(engine, {});
      const says = (values: string) => {
        const source = { postgres: project.settings.postgres, query: `SELECT * FROM (VALUES ${values}) v (k, n)` };
        project.configure({ p: { ...COUNTS, into: { engine, table: 'p' }, audit: { source } } });
      };
      await inProcess(project, async (trueup) => {
        says(`('a', 2), ('b', 2), ('c', 99999999999)`);
        project.append(
          'in.jsonl',
          ['a', 'b', 'c'].map((k) => add({ k, n: 1 })),
        );
        await trueup.run('p');
        await trueup.audit('p');
        project.append('in.jsonl', [update({ k: 'b', n: 1 }, { k: 'b', n: 3 })]);
        await trueup.run('p');
        expect(await repair(trueup, { causes: ['sink'] })).toMatchObject({ mended: { job: 0 } });
        const { mended, skipped } = await repair(trueup);
        expect(mended.job).toBe(1);
        expect(skipped.map(({ reason }) => reason).sort()).toEqual([
          expect.stringMatching(/job has changed/),
          expect.stringMatching(/cannot hold/),
        ]);
        const corrected = async () => (await project.query(engine, 'SELECT n FROM p_corrected ORDER BY k')).map(({ n }) => n);
        expect(await corrected()).toEqual([2, 3, 1]);

        says(`('a', 1), ('b', 3), ('c', 1)`);
        expect(await trueup.audit('p')).toMatchObject({ causes: { job: 1 } });
        await repair(trueup);
        expect(await corrected()).toEqual([1, 3, 1]);
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', corrections: 0 });
      });
    },
  );
});
