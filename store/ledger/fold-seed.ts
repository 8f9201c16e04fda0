/** What the ledger has that a fold needs, if it is to begin from the table. */
import { pages } from '../postgres/cursor.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

export function ledgerRows(
  sql: Sql,
  { id }: Entry,
  table: 'side_rows' | 'key_rows',
): AsyncIterable<{ row: string; count: number }[]> {
  return pages(
    sql,
    `SELECT row_text AS row, ${table === 'side_rows' ? 'count' : '1 AS count'} FROM trueup.${table} WHERE pipeline = ${id}`,
  );
}

/** Has the fold take these letters' rows when they are replayed, since it will never come to their records. */
export async function noteOpenLetters(sql: Sql, { id }: Entry, throughBatch: number): Promise<void> {
  await sql.query(
    'INSERT INTO trueup.fold_letters SELECT id FROM trueup.dead_letters WHERE pipeline = $1 AND batch <= $2 AND outcome IS NULL',
    [id, throughBatch],
  );
}
