import { bigintArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';
import type { Mendable } from './wrong-keys.js';

/** Whether the run began before the pipeline's last reset, rebuild or change of columns. */
export async function isOutdated(sql: Sql, { id }: Entry, run: number): Promise<boolean> {
  const rows = await sql.query(
    `SELECT FROM trueup.pipelines p JOIN trueup.revisions v ON (v.pipeline, v.revision) = (p.id, p.revision), trueup.audit_runs r
     WHERE p.id = $1 AND r.id = $2 AND started_at < greatest(made_at, rebuilt_at)`,
    [id, run],
  );
  return rows.length > 0;
}

/** Takes wrong keys off the list, and gives the numbers of those that were still on it. */
export async function claimWrongKeys(
  sql: Sql,
  { id }: Entry,
  { run, cause }: { run: number; cause: Mendable },
  numbers: readonly number[],
): Promise<Set<number>> {
  const rows = await sql.query<{ number: number }>(
    'DELETE FROM trueup.wrong_keys WHERE (pipeline, run, cause) = ($1, $2, $3) AND number = ANY ($4::bigint[]) RETURNING number',
    [id, run, cause, bigintArray(numbers)],
  );
  return new Set(rows.map(({ number }) => number));
}
