/** A pause in a pipeline's deliveries to ClickHouse. Commits go on meanwhile, and it ends by itself if its holder dies. */
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** The SQL for the last batch that may be delivered for the pipeline `$1`, or NULL if there is no hold. */
export const HELD_AT = '(SELECT h.batch FROM trueup.holds h WHERE h.pipeline = $1 AND held_until > clock_timestamp())';

/** Needs the pipeline's lock, so that whoever sees a later batch sees the hold. */
export async function holdDeliveries(sql: Sql, { id }: Entry, batch: number, forMs: number): Promise<void> {
  await sql.query(
    `INSERT INTO trueup.holds VALUES ($1, $2, clock_timestamp() + $3::float8 * interval '1 millisecond')
     ON CONFLICT (pipeline) DO UPDATE SET batch = excluded.batch, held_until = excluded.held_until`,
    [id, batch, forMs],
  );
}

/** True if the hold lasted until now. */
export async function releaseDeliveries(sql: Sql, { id }: Entry, batch: number): Promise<boolean> {
  const [hold] = await sql.query<{ hasLasted: boolean }>(
    'DELETE FROM trueup.holds WHERE pipeline = $1 AND batch = $2 RETURNING held_until > clock_timestamp() AS "hasLasted"',
    [id, batch],
  );
  return hold?.hasLasted ?? false;
}
