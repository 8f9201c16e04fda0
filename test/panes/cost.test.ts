import { describe, expect, test } from 'vitest';
import type { Sql } from '../../store/postgres/postgres.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { applier } from './applying.js';
import { pane, RULES, settingsOf } from './model.js';

const STEP = 1000;
const range = (from: number, to: number) => Array.from({ length: to - from }, (_, i) => from + i);

/** The pages of the ledger's state, and of its indexes, that this session has asked for. */
async function pagesRead(sql: Sql): Promise<number> {
  const [{ pages }] = await sql.query<{ pages: number }>(
    `SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint AS pages FROM pg_class WHERE relname ~ '^(sessions|key_rows)'`,
  );
  return pages;
}

describe.skipIf(!HAS_DATABASES)('a batch of merging sessions', () => {
  test('reads about as much when its group has forty times the sessions, whatever the statistics say', async () => {
    const project = await Project.onServers();
    project.configure({ p: { ...settingsOf(RULES[2]), into: { engine: 'postgres', table: 'p' } } });
    await inProcess(project, async (trueup) => {
      const { apply, stage, commit } = await applier(trueup, 'p');
      for (const table of ['sessions', 'key_rows'])
        await project.query('postgres', `ALTER TABLE trueup.${table} SET (autovacuum_enabled = off)`);
      const store = (from: number, to: number) =>
        apply(range(from, to).map((i) => pane('a', i * STEP, i * STEP + 10 + Math.abs(i % 90), 1)));

      /** Late firings in the middle of the history, each of which joins two sessions. */
      async function cost(first: number): Promise<number> {
        const write = await stage(range(0, 20).map((i) => pane('a', (first + i * 3) * STEP, (first + i * 3 + 1.5) * STEP, 1)));
        return commit(async (sql, batch) => {
          const before = await pagesRead(sql);
          expect((await write(sql, batch)).size).toBe(40);
          return (await pagesRead(sql)) - before;
        });
      }

      // All the others lie within it, so neither a start nor an end bounds a search.
      await apply([pane('a', -STEP, 10 ** 12, 1)]);
      await store(0, 400);
      const small = await cost(100);
      expect(small).toBeGreaterThan(0);
      await store(400, 8000);
      await store(-8000, -1);
      expect(await cost(-4000)).toBeLessThan(2 * small);
      await project.query('postgres', 'ANALYZE trueup.sessions, trueup.key_rows');
      expect(await cost(4000)).toBeLessThan(2 * small);
    });
  });
});
