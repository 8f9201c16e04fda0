/** A pipeline's revisions in all. */
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** `buckets` has the counts by the upper edge of their lateness. */
export async function addRevisions(
  sql: Sql,
  { id }: Entry,
  buckets: ReadonlyMap<number, number>,
  tooLate: number,
): Promise<void> {
  await sql.query(
    `WITH late AS (UPDATE trueup.event_times SET too_late = too_late + $3 WHERE pipeline = $1 AND $3::bigint > 0)
     INSERT INTO trueup.revision_counts AS c SELECT $1, key::bigint, value::bigint FROM json_each_text($2::text::json)
     ON CONFLICT (pipeline, under_ms) DO UPDATE SET count = c.count + excluded.count`,
    [id, JSON.stringify(Object.fromEntries(buckets)), tooLate],
  );
}

/** `tooLate` of them were of windows that were final. */
export async function countRevisions(sql: Sql, { id }: Entry): Promise<{ revisions: number; tooLate: number }> {
  const rows = await sql.query<{ revisions: number; tooLate: number }>(
    `SELECT (SELECT coalesce(sum(count), 0)::bigint FROM trueup.revision_counts WHERE pipeline = $1) AS revisions, too_late AS "tooLate"
     FROM trueup.event_times WHERE pipeline = $1`,
    [id],
  );
  return rows.at(0) ?? { revisions: 0, tooLate: 0 };
}

/** By the upper edge of their bucket of lateness. */
export async function revisionsByLateness(sql: Sql, { id }: Entry): Promise<Map<number, number>> {
  const rows = await sql.query<{ under_ms: string; count: string }>(
    'SELECT under_ms::text, count::text FROM trueup.revision_counts WHERE pipeline = $1',
    [id],
  );
  return new Map(rows.map((it) => [Number(it.under_ms), Number(it.count)]));
}
