/** Each key's row, kept for totals, and for a table that cannot say within a transaction what it shows: one in ClickHouse, or one of signs. */
import { where, type Rows } from '../../changelog/changes.js';
import { hashRows } from '../../changelog/row-hash.js';
import { hashArray, rowArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** One look-up for each key, whatever the statistics say. */
const found = (select: string): string =>
  `unnest($2::uuid[]) AS wanted (hash),
   LATERAL (SELECT ${select} FROM trueup.key_rows WHERE pipeline = $1 AND key_hash = wanted.hash OFFSET 0) found`;

/** The rows that the keys of these rows have. */
export async function readKeyRows(sql: Sql, { id }: Entry, { changes, picks }: Rows): Promise<string[]> {
  const hashes = hashArray('uuid', hashRows(changes, 'key'), picks);
  return (await sql.query<{ row: string }>(`SELECT row FROM ${found('row_text AS row')}`, [id, hashes])).map(({ row }) => row);
}

/** Sets each key's row, or removes the key where the weight is below zero. */
export async function writeKeyRows(sql: Sql, { id }: Entry, { changes, picks }: Rows): Promise<void> {
  const hashes = hashRows(changes, 'key');
  const [removed, added] = [where(picks, (i) => changes.weights[i] < 0), where(picks, (i) => changes.weights[i] > 0)];
  if (removed.length > 0) {
    await sql.query(`DELETE FROM trueup.key_rows WHERE ctid = ANY (ARRAY(SELECT tid FROM ${found('ctid AS tid')}))`, [
      id,
      hashArray('uuid', hashes, removed),
    ]);
  }
  if (added.length === 0) return;
  await sql.query(
    `INSERT INTO trueup.key_rows SELECT $1, unnest($2::uuid[]), unnest($3::text[])
     ON CONFLICT (pipeline, key_hash) DO UPDATE SET row_text = excluded.row_text`,
    [id, hashArray('uuid', hashes, added), rowArray({ changes, picks: added }, 'row')],
  );
}
