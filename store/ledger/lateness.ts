import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** By the upper edge of their bucket of lateness. */
export async function countRevisions(sql: Sql, { id }: Entry): Promise<Map<number, number>> {
  const rows = await sql.query<{ under_ms: string; count: string }>(
    'SELECT under_ms::text, count::text FROM trueup.revision_counts WHERE pipeline = $1',
    [id],
  );
  return new Map(rows.map((it) => [Number(it.under_ms), Number(it.count)]));
}
