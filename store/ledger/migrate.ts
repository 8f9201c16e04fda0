import { readdirSync, readFileSync } from 'node:fs';
import { Refusal } from '../../runtime/faults.js';
import { packageFile } from '../../runtime/package-file.js';
import { takeNamedLock } from '../postgres/named-lock.js';
import type { Postgres, Sql } from '../postgres/postgres.js';
import { findSchema } from '../postgres/privileges.js';

const OLDEST_POSTGRES = 150000;

/** The files in order: number N is at index N - 1. */
function migrations(): URL[] {
  const folder = packageFile('migrations/');
  if (!folder) throw new Refusal('The migrations folder is missing from this installation. Install trueup again.');
  const names = readdirSync(folder).filter((name) => /^\d+-.*\.sql$/.test(name));
  return names.sort().map((name) => new URL(name, folder));
}

async function checkServer({ name }: Postgres, sql: Sql): Promise<void> {
  const [{ version, encoding }] = await sql.query<{ version: number; encoding: string }>(
    `SELECT current_setting('server_version_num')::integer AS version, current_setting('server_encoding') AS encoding`,
  );
  if (version < OLDEST_POSTGRES) throw new Refusal(`${name} is release ${Math.floor(version / 10000)}. Use 15 or later.`);
  if (encoding !== 'UTF8') throw new Refusal(`The database in ${name} is encoded in ${encoding}. Use one with ENCODING 'UTF8'.`);
}

async function appliedCount({ name }: Postgres, sql: Sql, known: number): Promise<number> {
  // A query of the catalog sees a table that was made while this transaction waited for the lock. to_regclass may not.
  const tables = await sql.query(`SELECT FROM pg_tables WHERE schemaname = 'trueup' AND tablename = 'migrations'`);
  if (tables.length === 0) return 0;
  const [{ count }] = await sql.query<{ count: number }>('SELECT coalesce(max(number), 0) AS count FROM trueup.migrations');
  if (count <= known) return count;
  throw new Refusal(`The ledger in ${name} has format ${count}, and this trueup knows formats up to ${known}. Upgrade trueup.`);
}

/** How the ledger stands, with nothing changed. It refuses what `migrate` would. */
export async function ledgerState(postgres: Postgres): Promise<'absent' | 'old' | 'current'> {
  await checkServer(postgres, postgres);
  const known = migrations().length;
  const applied = await appliedCount(postgres, postgres, known);
  return applied === 0 ? 'absent' : applied < known ? 'old' : 'current';
}

/** Brings the ledger up to date, all at once or not at all. Any number of workers may call it together. */
export async function migrate(postgres: Postgres): Promise<void> {
  const files = migrations();
  if ((await appliedCount(postgres, postgres, files.length)) === files.length) return;
  await postgres.transaction({ isPatient: true, lockName: 'trueup migration' }, async (sql) => {
    await checkServer(postgres, sql);
    await takeNamedLock(sql, 'trueup migration');
    const applied = await appliedCount(postgres, sql, files.length);
    if (applied === 0) {
      // IF NOT EXISTS would still need the right to create a schema, which an administrator may have made instead.
      if (!(await findSchema(sql, 'trueup'))) await sql.script('CREATE SCHEMA trueup');
      await sql.script(
        'CREATE TABLE trueup.migrations (number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())',
      );
    }
    for (let number = applied + 1; number <= files.length; number++) {
      await sql.script(readFileSync(files[number - 1], 'utf8'));
      await sql.query('INSERT INTO trueup.migrations (number) VALUES ($1)', [number]);
    }
  });
}
