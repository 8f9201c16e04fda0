import { describe, expect, test } from 'vitest';
import { engineOf, FILE, idsIn } from '../faults/pipelines.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract } from '../product/project.js';
import { check, loseInsert, runThrough, SINKS, sinks } from './own.js';

const columns = { id: 'INT NOT NULL', at: 'TIMESTAMP_LTZ(3)' };
const retention = { column: 'at', keep: '30d' };
const aged = (id: number, days: number | null) => ({
  id,
  at: days === null ? null : new Date(NOW - days * 86_400_000).toISOString(),
});
const NOW = Date.now();

function remove(project: Project, name: string, condition: string) {
  const sql =
    engineOf(name) === 'postgres'
      ? `DELETE FROM ${name} WHERE ${condition}`
      : `ALTER TABLE ${name} DELETE WHERE ${condition} SETTINGS mutations_sync = 2`;
  return project.query(engineOf(name), sql);
}

describe.skipIf(!HAS_DATABASES)('retention', () => {
  test('rows that may have expired are drift on no side, and all others still are', async () => {
    const project = await Project.onServers();
    const query = `SELECT id, at::timestamptz FROM (VALUES (3, '${aged(3, 29).at}'), (4, NULL), (5, '${aged(5, 1).at}'), (9, '2001-01-01')) v (id, at)`;
    const audit = { source: { postgres: project.settings.postgres, query } };
    project.configure(sinks(SINKS, { columns, audit, into: { retention, rename: { at: 'made' } } }));
    project.append(FILE, [aged(1, 31), aged(2, 40), aged(3, 29), aged(4, null), aged(5, 50), aged(6, 60)].map(add));
    await inProcess(project, async (trueup) => {
      for (const name of SINKS) await trueup.run(name);
      for (const name of SINKS) await remove(project, name, 'id IN (1, 2, 5)');
      // A late retraction of a removed row, one of a row that was never added, and a second row for a key whose first is gone.
      project.append(FILE, [retract(aged(2, 40)), retract(aged(7, 70)), add(aged(5, 1))]);
      for (const name of SINKS) {
        await trueup.run(name);
        expect(await trueup.audit(name), name).toMatchObject({ verdict: 'match', tableRows: 3, sourceRows: 3 });
        await remove(project, name, 'id IN (3, 4)');
        expect((await trueup.audit(name)).findings, name).toMatchObject(
          [3, 4].map((id) => ({ cause: 'sink', kind: 'missing', key: { id } })),
        );
      }
    });
  });

  test('of two live rows, an upsert table may have shown the one that has expired', async () => {
    const name = 'upsert_postgres';
    const project = await Project.onServers();
    project.configure(sinks([name], { columns: { rank: 'INT', ...columns }, into: { retention } }));
    project.append(FILE, [add({ ...aged(1, 90), rank: 2 }), add({ ...aged(1, 1), rank: 1 })]);
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      await remove(project, name, 'rank = 2');
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 0 });
    });
  });

  test('a key whose update was lost is drift, though the row that it has is old', async () => {
    const name = 'upsert_postgres';
    const project = (await Project.onServers()).configure(sinks([name], { changelog: 'upsert', columns, into: { retention } }));
    project.append(FILE, [add(aged(1, 1))]);
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      await project.query('postgres', `UPDATE ${name} SET at = '2001-01-01'`);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'drift', causes: { sink: 1 } });
    });
  });

  test.for([{}, { partition_by: 'id < 0' }])(
    'a block whose other rows expire before its retry is not doubled, with %j',
    async (into) => {
      const project = await Project.onServers();
      const { proxy, setting } = await proxyTo(project, 'clickhouse');
      const configure = (more: object) =>
        project.configure(sinks(['sign'], { columns, batch: undefined, into: { ...into, ...more } }), setting);
      configure({ retention }).append(
        FILE,
        [90, 1, 90, 90, 90, 90].map((days, id) => add(aged(id, days))),
      );
      await inProcess(project, async (trueup) => {
        const ttl = `ALTER TABLE sign MODIFY TTL toDateTime(ifNull(at, toDateTime64('2100-01-01', 3))) + INTERVAL 30 DAY SETTINGS mutations_sync = 2`;
        const left = loseInsert(proxy, () => project.query('clickhouse', ttl).then(() => idsIn(project, 'sign')));
        await runThrough(project, trueup, 'sign');
        expect(await left).toEqual([1]);
        expect((await idsIn(project, 'sign')).filter((id) => id === 1)).toEqual([1]);
        expect(await trueup.audit('sign')).toMatchObject({ verdict: 'match', tableRows: 1 });
      });
      expect((await check(project)).text).not.toContain('TTL');
      expect(await check(configure({}))).toMatchObject({
        errors: 0,
        text: expect.stringContaining('note: its TTL removes rows'),
      });
    },
  );
});
