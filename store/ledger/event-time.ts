/** A pipeline's event time, in epoch milliseconds. */
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** Undefined until every active partition has had a window. Of a file it is the highest window start. */
export async function readEventTime(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<number | undefined> {
  const rows = await sql.query<{ ms: number | null }>('SELECT event_time_ms AS ms FROM trueup.event_times WHERE pipeline = $1', [id]);
  return rows[0]?.ms ?? undefined;
}

/** The start of the newest window that any partition has had. */
export async function readHighestStart(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<number | undefined> {
  const query = 'SELECT max(start_ms) AS ms FROM trueup.partition_times WHERE pipeline = $1';
  return (await sql.query<{ ms: number | null }>(query, [id]))[0].ms ?? undefined;
}
