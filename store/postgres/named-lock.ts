/** Advisory locks, which are known by a name and held until the transaction ends. */
import type { Sql } from './postgres.js';

const KEY = 'hashtextextended($1, 0)';

export async function takeNamedLock(sql: Sql, name: string): Promise<void> {
  await sql.query(`SELECT pg_advisory_xact_lock(${KEY})`, [name]);
}

export async function tryNamedLock(sql: Sql, name: string): Promise<boolean> {
  return (await sql.query(`SELECT WHERE pg_try_advisory_xact_lock(${KEY})`, [name])).length > 0;
}

/** An expression for the transaction that holds the lock whose name is the expression `name`, or NULL. */
export function holderOf(name: string): string {
  return `(SELECT pid || ' ' || virtualtransaction FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = hashtextextended(${name}, 0)
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) LIMIT 1)`;
}
