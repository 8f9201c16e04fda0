/** The audit log's record of repairs, rebuilds and restarts of a fold. */
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { isoTime, storable, type Verdict } from './audit-log.js';

export type Repair =
  | { readonly kind: 'repair'; readonly run: number; readonly isAutomatic: boolean; readonly refusal?: string }
  | { readonly kind: 'rebuild'; readonly rows: number; readonly offsets: Readonly<Record<number, number>> }
  | { readonly kind: 'restart_fold'; readonly rows: number };

/** Keys: set right in the table, given a correction or relieved of one, and left alone. */
export interface RepairPage {
  readonly mended: number;
  readonly corrected: number;
  readonly skipped: number;
}

/** A row of trueup.log_repairs. */
export interface LoggedRepair extends Record<keyof RepairPage, number | null> {
  readonly repair: number;
  readonly pipeline: string;
  readonly started_at: string;
  readonly kind: Repair['kind'];
  readonly automatic: boolean;
  readonly run: number | null;
  readonly refusal: string | null;
  readonly table_rows: number | null;
  readonly offsets: Readonly<Record<number, number>> | null;
  readonly next_run: number | null;
  readonly next_verdict: Verdict | null;
}

/** Gives its number. The caller holds the fold's lock, so the next run to reach a verdict is the one that verifies it. */
export async function logRepair(sql: Sql, pipeline: string, repair: Repair): Promise<number> {
  const [{ id }] = await sql.query<{ id: number }>(
    `INSERT INTO trueup.audit_repairs (pipeline, kind, after_run, automatic, run, refusal, table_rows, offsets)
     VALUES ($1, $2, (SELECT coalesce(max(id), 0) FROM trueup.audit_runs), $3, $4, $5, $6, $7::text::json) RETURNING id`,
    [
      pipeline,
      repair.kind,
      ...(repair.kind === 'repair'
        ? [repair.isAutomatic, repair.run, storable(repair.refusal), null]
        : [false, null, null, repair.rows]),
      repair.kind === 'rebuild' ? JSON.stringify(repair.offsets) : null,
    ],
  );
  return id;
}

/** `sql` is the transaction that mends these keys, so that a crash leaves the counts true. */
export async function logRepairPage(sql: Sql, repair: number, { mended, corrected, skipped }: RepairPage): Promise<void> {
  await sql.query('INSERT INTO trueup.audit_repair_pages VALUES ($1, $2, $3, $4)', [repair, mended, corrected, skipped]);
}

/** Newest first. */
export function readRepairs(sql: Sql, pipelines: readonly string[], limit: number): Promise<LoggedRepair[]> {
  return sql.query<LoggedRepair>(
    `SELECT repair, pipeline, ${isoTime('started_at')} AS started_at, kind, automatic, run, refusal, mended, corrected, skipped,
       table_rows, offsets, next_run, next_verdict
     FROM trueup.log_repairs WHERE pipeline = ANY ($1::text[]) ORDER BY repair DESC LIMIT $2`,
    [valueArray('text', pipelines), limit],
  );
}
