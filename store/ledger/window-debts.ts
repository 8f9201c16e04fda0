/**
 * What the table `_revised` is owed. Each batch's horizon is kept until it is paid: the newest alone would never be due while
 * the outbox stays busy.
 */
import { NULL_CELL } from '../../changelog/row.js';
import type { Sql } from '../postgres/postgres.js';
import { HORIZON_KEY } from '../windows-view.js';
import type { Owed } from './corrections.js';
import type { Entry } from './pipelines.js';

const PAGE_KEYS = 20_000;

export interface Debt {
  readonly version: number;
  readonly firstBatch: number;
  readonly lastBatch: number;
  readonly horizonMs: number | null;
}

/** Owes the horizon as it now is, and the counts that have changed since `firstBatch`. It needs the pipeline's lock. */
export async function owe(sql: Sql, { id }: Entry, firstBatch: number): Promise<void> {
  await sql.query(
    `INSERT INTO trueup.window_debts (pipeline, first_batch, last_batch, horizon_ms)
     SELECT id, $2, batch, event_time_ms - lateness_ms + 1 FROM trueup.event_times JOIN trueup.pipelines ON id = pipeline WHERE id = $1`,
    [id, firstBatch],
  );
}

/** The debts of the batches whose rows the table has, as one. A worker that has the old columns is given none. */
export async function readDebt(sql: Sql, { id, revision }: Entry): Promise<{ due?: Debt; isAll: boolean }> {
  const debts = await sql.query<Debt & { isDue: boolean }>(
    `SELECT version, first_batch AS "firstBatch", last_batch AS "lastBatch", horizon_ms AS "horizonMs",
       NOT EXISTS (SELECT FROM trueup.outbox WHERE pipeline = $1 AND batch <= last_batch) AS "isDue"
     FROM trueup.window_debts JOIN trueup.pipelines ON id = pipeline WHERE pipeline = $1 AND revision = $2 ORDER BY version`,
    [id, revision],
  );
  const due = debts.filter(({ isDue }) => isDue);
  const [last, firstBatch] = [due.at(-1), due.reduce((least, it) => Math.min(least, it.firstBatch), Infinity)];
  return { due: last && { ...last, firstBatch }, isAll: due.length === debts.length };
}

/** Gives `put` the counts a page at a time, with the horizon on the last. Any number of workers may do so at once. */
export async function payDebt(sql: Sql, { id }: Entry, debt: Debt, put: (page: Owed[]) => Promise<void>): Promise<void> {
  const owed = (key: string, row: string, count: number): Owed => ({ key, rows: [[row, count]], places: 1, batch: debt.version });
  for (let after: [number, string] = [debt.firstBatch - 1, 'f'.repeat(32)]; ;) {
    const keys = await sql.query<{ batch: number; hash: string; key: string; firings: number }>(
      `SELECT batch, replace(key_hash::text, '-', '') AS hash, key_text AS key, firings FROM trueup.window_keys
       WHERE pipeline = $1 AND (batch, key_hash) > ($3, $4::uuid) AND batch BETWEEN $3 AND $2 AND key_text IS NOT NULL
       ORDER BY batch, key_hash LIMIT ${PAGE_KEYS}`,
      [id, debt.lastBatch, ...after],
    );
    const page = keys.map(({ hash, key, firings }) => owed(hash, key, Math.max(firings - 1, 0)));
    const isLast = keys.length < PAGE_KEYS;
    if (isLast && debt.horizonMs !== null) page.push(owed(HORIZON_KEY, NULL_CELL, debt.horizonMs));
    if (page.length > 0) await put(page);
    if (isLast) return;
    after = [keys[PAGE_KEYS - 1].batch, keys[PAGE_KEYS - 1].hash];
  }
}

/** A row that is locked stays. Waiting for it could deadlock with the commit that is changing it. */
export async function clearDebt(sql: Sql, { id }: Entry, { version, firstBatch, lastBatch }: Debt): Promise<void> {
  await sql.query(
    `WITH swept AS (DELETE FROM trueup.window_keys WHERE ctid = ANY (ARRAY(SELECT ctid FROM trueup.window_keys
       WHERE pipeline = $1 AND batch BETWEEN $3 AND $4 AND firings = 0 FOR UPDATE SKIP LOCKED)))
     DELETE FROM trueup.window_debts WHERE pipeline = $1 AND version <= $2`,
    [id, version, firstBatch, lastBatch],
  );
}
