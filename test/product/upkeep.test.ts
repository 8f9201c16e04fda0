/** What a long run costs, counted in rows and bytes. The benchmark has the times. */
import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { SILENT } from '../../runtime/log.js';
import { openEmbeddedPostgres } from '../../store/postgres/embedded.js';
import { temporaryFolder } from '../servers/cleanup.js';
import { startPostgres } from '../servers/index.js';
import { COUNTS } from './counts.js';
import { add, HAS_DATABASES, Project, retract, until, update } from './project.js';

const MEGABYTE = 2 ** 20;

const COUNTERS = `SELECT n_tup_ins::int AS inserted, n_tup_del::int AS deleted, idx_scan::int AS lookups,
  (seq_tup_read + idx_tup_fetch)::int AS read FROM pg_stat_user_tables WHERE relname = 'p'`;

const SESSIONS = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'trueup%'`;

const megabytesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0) /
  MEGABYTE;

test('the embedded Postgres gives back the space of deleted rows, also over many short runs', async () => {
  const folder = join(temporaryFolder('embedded'), 'postgres');
  const sizes = [];
  for (let run = 0; run < 7; run++) {
    const postgres = await openEmbeddedPostgres(folder, SILENT);
    await postgres.print('CREATE TABLE IF NOT EXISTS t (block text); ALTER TABLE t ALTER block SET STORAGE PLAIN');
    for (let n = 0; n < 8; n++) {
      await postgres.transaction({}, (sql) => sql.query(`INSERT INTO t SELECT repeat('x', 8000) FROM generate_series(1, 500)`));
      await postgres.query('DELETE FROM t');
    }
    await postgres.close();
    sizes.push(megabytesIn(join(folder, 'base')));
  }
  expect(Math.max(...sizes)).toBeLessThan(120);
});

describe.skipIf(!HAS_DATABASES)('on servers', () => {
  test('the outbox reuses its space without waiting for autovacuum', async () => {
    // A server of its own, since another test's long transaction, in any database, would keep the deleted blocks alive.
    const server = await startPostgres();
    onTestFinished(() => server.dispose());
    const project = (await Project.onServers({ postgres: server.url })).configure({
      p: {
        ...COUNTS,
        columns: { ...COUNTS.columns, text: 'STRING' },
        into: { engine: 'clickhouse', table: 'p' },
        batch: { records: 20 },
      },
    });
    project.write('in.jsonl', '');
    await project.demand('run', '--once');
    await project.query('postgres', 'ALTER TABLE trueup.outbox SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)');
    for (let n = 0; n < 2000; n++)
      project.append('in.jsonl', [add({ k: `k${n}`, text: randomBytes(75_000).toString('base64') })]);
    await project.demand('run', '--once');
    const [{ bytes }] = await project.query('postgres', `SELECT pg_total_relation_size('trueup.outbox') AS bytes`);
    expect(Number(bytes) / MEGABYTE).toBeLessThan(120);
  });

  test.each(['retract', 'upsert'])(
    'a batch of %s looks its keys up, though the statistics say that the table is empty',
    async (changelog) => {
      const ROWS = 3000;
      const project = (await Project.onServers()).configure({
        p: {
          ...COUNTS,
          changelog,
          key: ['g', 'k'],
          columns: { g: 'INT', ...COUNTS.columns },
          into: { engine: 'postgres', table: 'p' },
        },
      });
      const row = (n: number, version = 0) => ({ g: n % 2 ? null : 1, k: `k${n}`, n: version });
      const some = <T>(first: number, make: (n: number) => T) => Array.from({ length: ROWS / 3 }, (_, n) => make(first + n));
      project.write('in.jsonl', '');
      await project.demand('run', '--once');
      for (const statement of [
        'ALTER TABLE p SET (autovacuum_enabled = off)',
        `INSERT INTO p (k) SELECT n FROM generate_series(1, ${ROWS}) n`,
        'DELETE FROM p',
        'VACUUM (TRUNCATE false, ANALYZE) p',
      ]) {
        await project.query('postgres', statement);
      }
      project.append(
        'in.jsonl',
        [0, 1000, 2000].flatMap((first) => some(first, (n) => add(row(n)))),
      );
      await project.demand('run', '--once');
      async function counts() {
        // Each session adds its own as it ends.
        await until('the sessions have ended', async () => (await project.query('postgres', SESSIONS)).length === 0);
        return (await project.query('postgres', COUNTERS))[0] as Record<string, number>;
      }
      await until('the statistics are in', async () => (await counts()).inserted === 2 * ROWS);
      const before = await counts();

      project.append('in.jsonl', [
        ...some(0, (n) => update(row(n), row(n, 1))),
        ...some(1000, (n) => retract(row(n))),
        ...some(2000, (n) => add(row(n, 1))),
      ]);
      await project.demand('run', '--once');
      await until('the statistics are in', async () => (await counts()).deleted === before.deleted + ROWS / 3);
      const after = await counts();
      expect(after.lookups - before.lookups).toBeGreaterThanOrEqual(ROWS);
      expect(after.read - before.read).toBeLessThan(5 * ROWS);
    },
  );
});
