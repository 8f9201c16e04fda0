import { LockTimeout } from '../postgres/faults.js';
import type { Postgres, Sql, Transaction } from '../postgres/postgres.js';

/**
 * Runs a transaction that takes the lock of the pipeline with this name, and that a frozen process cannot keep open.
 *
 * Postgres ends a session that idles in it. It has no timeout for one that froze half way through sending a statement or
 * reading an answer, so whoever has waited for the lock in vain ends such a session.
 */
export async function contend<T>(
  postgres: Postgres,
  pipeline: string,
  isPatient: boolean,
  work: (sql: Transaction) => Promise<T>,
): Promise<T> {
  // Postgres cuts application_name to 63 bytes.
  const lockName = `trueup lock ${pipeline}`.slice(0, 63);
  try {
    return await postgres.transaction({ lockName, isPatient }, work);
  } catch (error) {
    if (error instanceof LockTimeout) await endSilentSessions(postgres, lockName).catch(() => undefined);
    throw error;
  }
}

async function endSilentSessions(postgres: Postgres, lockName: string): Promise<void> {
  await postgres.query(
    `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
     WHERE datname = current_database() AND application_name = $1 AND xact_start IS NOT NULL
       AND wait_event_type = 'Client' AND state_change < now() - $2::float8 * interval '1 millisecond'`,
    [lockName, postgres.frozenMs],
  );
}

/** Keeps every commit of the pipeline out until the transaction ends. */
export async function lockPipeline(sql: Sql, name: string): Promise<void> {
  await sql.query('SELECT FROM trueup.pipelines WHERE name = $1 FOR NO KEY UPDATE', [name]);
}

/** Keeps the holder of a lock from being taken for frozen while it works on other connections. */
export async function whileAlive<T>(postgres: Postgres, sql: Sql, work: () => Promise<T>): Promise<T> {
  if (postgres.isEmbedded) return work();
  // A transaction that has ended all the same fails its next statement.
  const timer = setInterval(() => void sql.query('SELECT').catch(() => undefined), postgres.frozenMs / 3);
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/**
 * Ends as `work` does, under a lock whose connection may be lost in an outage that `work` waits out. The lock is not told of
 * a failure, after which it would only drop its connection, and still be held for a moment.
 */
export async function outlasting<T>(
  lock: (work: () => Promise<unknown>) => Promise<unknown>,
  work: () => Promise<T>,
): Promise<T> {
  const begun: Promise<T>[] = [];
  await lock(() => Promise.allSettled([(begun[0] = work())])).catch((error: unknown) => {
    if (begun.length === 0) throw error;
  });
  return begun[0];
}
