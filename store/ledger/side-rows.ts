import { allRows, keyRows, type Changes } from '../../changelog/changes.js';
import type { KeyedEffect } from '../../changelog/resolve.js';
import { hashRows } from '../../changelog/row-hash.js';
import { bigintArray, hashArray, rowArray, valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

export interface SideRow {
  readonly row: string;
  readonly count: number;
}

/**
 * Removes and returns the side rows that a batch can bear on: those that it has itself, and of the others each key's greatest
 * live one, which is next in line to be shown. A hot key in a partition that lags can have millions more.
 */
export async function takeSideRows(sql: Sql, { id }: Entry, effect: KeyedEffect): Promise<SideRow[]> {
  // In order by key_hash, so that the planner takes the index even if most of the table is another pipeline's.
  const any = await sql.query('SELECT FROM trueup.side_rows WHERE pipeline = $1 ORDER BY key_hash LIMIT 1', [id]);
  if (any.length === 0) return [];
  // Not a join: this table is mostly analysed while empty, and the planner would then scan the batch once for each row.
  const ofKeys = 'trueup.side_rows WHERE pipeline = $1 AND key_hash = ANY ($2::bigint[])';
  return sql.query<SideRow>(
    `DELETE FROM ${ofKeys} AND (row_text = ANY ($3::text[])
       OR row_text IN (SELECT max(row_text) FROM ${ofKeys} AND count > 0 AND row_text <> ALL ($3::text[]) GROUP BY key_hash))
     RETURNING row_text AS row, count`,
    [id, hashArray('int8', effect.keyHashes, effect.keys), rowArray(effect, 'row')],
  );
}

/** `counts` runs alongside `rows`, whose own weights are too narrow for a sum over many batches. */
export async function putSideRows(sql: Sql, { id }: Entry, rows: Changes, counts: readonly number[]): Promise<void> {
  if (rows.count === 0) return;
  const all = allRows(rows);
  await sql.query('INSERT INTO trueup.side_rows SELECT $1, unnest($2::bigint[]), unnest($3::text[]), unnest($4::bigint[])', [
    id,
    hashArray('int8', hashRows(rows, 'key'), all.picks),
    rowArray(all, 'row'),
    bigintArray(counts),
  ]);
}

/** Removes all the side rows of these keys. */
export async function dropSideRows(sql: Sql, { id, definition: { key } }: Entry, keys: readonly string[]): Promise<void> {
  const { changes, picks } = keyRows(keys, key.length);
  await sql.query(
    `DELETE FROM trueup.side_rows WHERE pipeline = $1 AND key_hash = ANY ($2::bigint[])
       AND array_to_string((string_to_array(row_text, chr(9)))[:${key.length}], chr(9)) = ANY ($3::text[])`,
    [id, hashArray('int8', hashRows(changes, 'key'), picks), valueArray('text', keys)],
  );
}
