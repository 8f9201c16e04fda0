/** What the ledger knows of how late things came. Each map has a count for a bucket's upper edge. */
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

export async function countRevisions(sql: Sql, { id }: Entry): Promise<Map<number, number>> {
  const rows = await sql.query<{ under_ms: string; count: string }>(
    'SELECT under_ms::text, count::text FROM trueup.revision_counts WHERE pipeline = $1',
    [id],
  );
  return new Map(rows.map((it) => [Number(it.under_ms), Number(it.count)]));
}

export interface SideOutput {
  readonly counts: ReadonlyMap<number, number>;
  /** The events that are in no bucket. */
  readonly noEstimate: number;
}

export async function countSideOutput(sql: Sql, name: string, edges: readonly number[]): Promise<SideOutput> {
  const rows = await sql.query<{ bucket: number | null; count: string }>(
    `SELECT width_bucket(late_ms, $2::text::bigint[]) AS bucket, count(*)::text FROM trueup.audit_late_events
     WHERE pipeline = $1 GROUP BY 1`,
    [name, `{${edges.join()}}`],
  );
  return {
    counts: new Map(rows.flatMap(({ bucket, count }) => (bucket === null ? [] : [[edges[bucket], Number(count)]]))),
    noEstimate: Number(rows.find(({ bucket }) => bucket === null)?.count ?? 0),
  };
}
