/** Folds the records that state whole rows: those of a retract changelog, and upserts. */
import type { Sql } from '../postgres/postgres.js';
import { idOf, RECORD, type Given } from './fold-input.js';

export async function addCounts(sql: Sql, table: string, { from, parameters }: Given): Promise<void> {
  // In the index's order, so that its pages are visited once each.
  const [{ hashes, ids }] = await sql.query<{ hashes: string | null; ids: string | null }>(
    `WITH summed AS (
       INSERT INTO ${table} AS f (key_hash, id, key_text, row_text, width, count)
       SELECT key_hash, ${idOf('row_text')}, key_text, row_text, width, sum(count) FROM ${from}
       GROUP BY key_hash, row_text, key_text, width HAVING sum(count) <> 0 ORDER BY key_hash
       ON CONFLICT (key_hash, id) DO UPDATE SET count = f.count + excluded.count RETURNING key_hash, id, count
     ) SELECT array_agg(key_hash)::text AS hashes, array_agg(id)::text AS ids FROM summed WHERE count = 0`,
    parameters,
  );
  if (hashes === null) return;
  // OFFSET makes each a look-up in the index. The planner would often read the whole fold.
  await sql.query(
    `DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT place FROM unnest($1::integer[], $2::bytea[]) AS spent (hash, own),
       LATERAL (SELECT ctid AS place FROM ${table} WHERE key_hash = hash AND id = own OFFSET 0) found))`,
    [hashes, ids],
  );
}

/** Keeps a key's last record in each partition. A removal stays too, since it may outrank a row in another partition. */
export async function keepLatest(sql: Sql, table: string, { from, parameters }: Given): Promise<void> {
  await sql.query(
    `INSERT INTO ${table} (key_hash, id, key_text, row_text, width, partition, ${RECORD.join()})
     SELECT DISTINCT ON (key_hash, key_text, partition)
       key_hash, ${idOf('key_text')}, key_text, CASE WHEN count > 0 THEN row_text END, width, partition, ${RECORD.join()}
     FROM ${from} ORDER BY key_hash, key_text, partition, place DESC
     ON CONFLICT (key_hash, id, partition) DO UPDATE SET ${['row_text', 'width', ...RECORD].map((it) => `${it} = excluded.${it}`).join()}`,
    parameters,
  );
}
