/** How often each key has fired. All that changes it needs the pipeline's lock. */
import type { Pane } from '../../changelog/panes.js';
import type { History } from '../../changelog/revisions.js';
import { bigintArray, valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

type Remembered = readonly [Pane, History];

const HISTORY = 'firings, row_hash AS "rowHash", vacated IS NOT NULL AS "isVacated"';

function texts<T>(items: readonly T[], value: (item: T) => string | number | null): Buffer {
  return valueArray(
    'text',
    items.map((item) => value(item)?.toString() ?? null),
  );
}

/** One look-up for each pane, whatever the statistics say. */
export async function readHistories(sql: Sql, { id }: Entry, panes: readonly Pane[]): Promise<Remembered[]> {
  if (panes.length === 0) return [];
  const rows = await sql.query<History & { place: number }>(
    `SELECT place, found.* FROM unnest($2::bigint[], $3::text[]) WITH ORDINALITY AS v (ms, hash, place), LATERAL (
       SELECT ${HISTORY} FROM trueup.window_keys WHERE pipeline = $1 AND start_ms = v.ms AND key_hash = v.hash::uuid OFFSET 0) found`,
    [id, bigintArray(panes.map((it) => it.startMs)), texts(panes, (it) => it.hash)],
  );
  return rows.map((row) => [panes[row.place - 1], row]);
}

/** The removed sessions that start within these sessions. */
export async function readVacated(sql: Sql, { id }: Entry, sessions: readonly Pane[]): Promise<Remembered[]> {
  if (sessions.length === 0) return [];
  const rows = await sql.query<History & Pane>(
    `SELECT DISTINCT ON (hash) found.*, v.hex AS "group", NULL AS key
     FROM unnest($2::text[], $3::bigint[], $4::bigint[]) AS v (hex, first, last), LATERAL (
       SELECT replace(key_hash::text, '-', '') AS hash, start_ms AS "startMs", end_ms AS "endMs", age, ${HISTORY} FROM trueup.window_keys
       WHERE pipeline = $1 AND vacated = v.hex::uuid AND start_ms BETWEEN v.first AND v.last OFFSET 0) found`,
    [
      id,
      texts(sessions, (it) => it.group),
      bigintArray(sessions.map((it) => it.startMs)),
      bigintArray(sessions.map((it) => Number(it.endMs))),
    ],
  );
  return rows.map((row) => [row, row]);
}

/** True if that changes what `_revised` should have, or leaves forgotten keys for its delivery to sweep away. */
export async function writeHistories(
  sql: Sql,
  { id }: Entry,
  batch: number,
  all: readonly Remembered[],
  toJson: (key: string) => string,
): Promise<boolean> {
  if (all.length === 0) return false;
  const revised = all.map(([{ key }, { firings }]) => (firings > 1 ? key : null));
  await sql.query(
    `INSERT INTO trueup.window_keys AS k
     SELECT $1, first, hash::uuid, last::bigint, firings, row::bigint, vacated::uuid, age, key, json::json, CASE WHEN firings <> 1 THEN $2::bigint END
     FROM unnest($3::bigint[], $4::text[], $5::text[], $6::bigint[], $7::text[], $8::text[], $9::text[], $10::text[], $11::text[])
       AS v (first, hash, last, firings, row, vacated, age, key, json)
     ON CONFLICT (pipeline, start_ms, key_hash) DO UPDATE SET firings = excluded.firings, row_hash = excluded.row_hash,
       vacated = excluded.vacated, age = coalesce(excluded.age, k.age), key_text = coalesce(k.key_text, excluded.key_text),
       key = coalesce(k.key, excluded.key), batch = CASE WHEN k.firings > 1 THEN $2 ELSE coalesce(excluded.batch, k.batch) END`,
    [
      id,
      batch,
      bigintArray(all.map(([pane]) => pane.startMs)),
      texts(all, ([pane]) => pane.hash),
      texts(all, ([pane]) => pane.endMs),
      bigintArray(all.map(([, history]) => history.firings)),
      texts(all, ([, history]) => history.rowHash),
      texts(all, ([pane, history]) => (history.isVacated ? pane.group : null)),
      texts(all, ([pane]) => pane.age),
      valueArray('text', revised),
      texts(revised, (key) => (key === null ? null : toJson(key))),
    ],
  );
  return all.some(([, { firings }]) => firings !== 1);
}

/** Forgets every key, or those whose age is before a cell. True if any had been revised. */
export async function forgetHistories(sql: Sql, { id }: Entry, batch: number, olderThan?: string): Promise<boolean> {
  const which = `pipeline = $1 AND ${olderThan === undefined ? '$3::text IS NULL' : 'age < $3'}`;
  const [{ count }] = await sql.query<{ count: number }>(
    `WITH unrevised AS (DELETE FROM trueup.window_keys WHERE ${which} AND key_text IS NULL),
       revised AS (UPDATE trueup.window_keys SET firings = 0, row_hash = NULL, vacated = NULL, age = NULL, batch = $2
         WHERE ${which} AND key_text IS NOT NULL RETURNING 1)
     SELECT count(*) FROM revised`,
    [id, batch, olderThan ?? null],
  );
  return count > 0;
}
