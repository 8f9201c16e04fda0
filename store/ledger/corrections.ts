/** The corrections of record. All that changes one needs the pipeline's lock, and leaves it owed to the overlay. */
import type { Extent } from '../../changelog/extent.js';
import { bigintArray, intArray, valueArray } from '../postgres/arrays.js';
import type { Parameter, Sql } from '../postgres/postgres.js';
import { EXTENT, extentArrays, GIVEN, overlapping } from './extents.js';
import { HELD_AT } from './holds.js';
import type { Entry } from './pipelines.js';

const PAGE_KEYS = 2000;
const KEY = `replace(key_hash::text, '-', '') AS key`;
const IS_SESSION = `ends <> ''`;
const OVERLAPPING = overlapping('trueup.corrections', IS_SESSION);

/** Hashes are in hex. */
export interface Recorded {
  readonly key: string;
  readonly basis: string | null;
  /** Null to remove the correction. */
  readonly rows: readonly (readonly [row: string, count: number])[] | null;
  readonly age: string | null;
  readonly unit: Extent;
}

export interface Owed extends Pick<Recorded, 'key' | 'rows'> {
  readonly places: number;
  readonly batch: number;
}

/** What tells one row of an overlay from all others. */
export interface Stamp {
  readonly key: string;
  readonly place: number;
  readonly batch: number;
}

function texts<T>(items: readonly T[], text: (item: T) => string | null): Buffer {
  return valueArray('text', items.map(text));
}

export async function countCorrections(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<number> {
  const rows = await sql.query<{ corrections: number }>('SELECT corrections FROM trueup.pipelines WHERE id = $1', [id]);
  return rows[0]?.corrections ?? 0;
}

/** Each key at most once. A removal is owed even where the ledger has no such correction, since the overlay may. */
export async function recordCorrections(sql: Sql, { id }: Entry, batch: number, all: readonly Recorded[]): Promise<void> {
  await sql.query(
    `WITH put AS (
       INSERT INTO trueup.corrections AS c (pipeline, key_hash, basis, rows, places, age, group_hash, starts, ends, batch)
       SELECT $1, unnest($3::uuid[]), unnest($4::text[])::uuid, unnest($5::text[]), unnest($6::int[]), unnest($7::text[]),
         unnest($8::uuid[]), unnest($9::text[]), unnest($10::text[]), $2
       ON CONFLICT (pipeline, key_hash) DO UPDATE SET basis = excluded.basis, rows = excluded.rows, age = excluded.age,
         group_hash = excluded.group_hash, starts = excluded.starts, ends = excluded.ends,
         places = greatest(c.places, excluded.places), batch = $2, is_owed = true
       RETURNING rows IS NOT NULL AS is_in_force)
     UPDATE trueup.pipelines SET corrections = corrections + (SELECT count(*) FROM put WHERE is_in_force)
       - (SELECT count(rows) FROM trueup.corrections WHERE pipeline = $1 AND key_hash = ANY ($3::uuid[]))
     WHERE id = $1`,
    [
      id,
      batch,
      `{${all.map((it) => it.key).join()}}`,
      texts(all, (it) => it.basis),
      texts(all, (it) => it.rows && JSON.stringify(it.rows)),
      intArray(all.map((it) => it.rows?.length ?? 1)),
      texts(all, (it) => it.age),
      ...extentArrays(all.map((it) => it.unit)),
    ],
  );
}

/** Those in force: all, or those among an array of keys' hashes. */
export function readBases(sql: Sql, { id }: Entry, among: Buffer | null): Promise<Pick<Recorded, 'key' | 'basis'>[]> {
  return sql.query(
    `SELECT ${KEY}, replace(basis::text, '-', '') AS basis FROM trueup.corrections
     WHERE pipeline = $1 AND rows IS NOT NULL AND ($2::uuid[] IS NULL OR key_hash = ANY ($2::uuid[]))`,
    [id, among],
  );
}

/** The units that overlap or touch these extents, with those that are lifted and still owed. */
export function unitsAround(sql: Sql, { id }: Entry, extents: readonly Extent[]): Promise<Extent[]> {
  return sql.query(`SELECT DISTINCT ${EXTENT} FROM (${OVERLAPPING}) hit`, [id, ...extentArrays(extents)]);
}

/** Makes one unit of all that lies within each extent. It is owed anew, so that no part of it is delivered before the rest. */
export async function joinUnits(sql: Sql, { id }: Entry, batch: number, extents: readonly Extent[]): Promise<void> {
  await sql.query(
    `UPDATE trueup.corrections c SET starts = given.starts, ends = given.ends, batch = $5, is_owed = true
     FROM ${GIVEN}, LATERAL (SELECT pipeline, key_hash FROM trueup.corrections WHERE pipeline = $1 AND ${IS_SESSION}
       AND group_hash = given.group_hash AND ends BETWEEN given.starts AND given.ends OFFSET 0) member
     WHERE (c.pipeline, c.key_hash) = (member.pipeline, member.key_hash)`,
    [id, ...extentArrays(extents), batch],
  );
}

export type Lifting =
  'all' | { readonly keys: readonly string[] } | { readonly extents: readonly Extent[] } | { readonly olderThan: string };

function queryOf(which: Lifting): [string, ...Parameter[]] {
  const all = 'SELECT * FROM trueup.corrections WHERE pipeline = $1';
  if (which === 'all') return [all];
  if ('extents' in which) return [OVERLAPPING, ...extentArrays(which.extents)];
  return 'keys' in which
    ? [`${all} AND key_hash = ANY ($2::uuid[])`, `{${which.keys.join()}}`]
    : [`${all} AND age < $2`, which.olderThan];
}

/** Each takes its whole unit with it. True if it lifted any. */
export async function liftCorrections(sql: Sql, { id }: Entry, batch: number, which: Lifting): Promise<boolean> {
  const [query, ...parameters] = queryOf(which);
  const changed = await sql.query(
    `WITH hit AS (SELECT key_hash, group_hash, ends FROM (${query}) found WHERE rows IS NOT NULL),
       due AS (SELECT key_hash, true AS was_in_force FROM hit WHERE ends = '' UNION ALL
         SELECT member.* FROM (SELECT DISTINCT group_hash, ends FROM hit WHERE ${IS_SESSION}) unit, LATERAL (
           SELECT key_hash, rows IS NOT NULL FROM trueup.corrections
           WHERE pipeline = $1 AND ${IS_SESSION} AND group_hash = unit.group_hash AND ends = unit.ends OFFSET 0) member),
       lifted AS (UPDATE trueup.corrections SET rows = NULL, age = NULL, batch = $${parameters.length + 2}, is_owed = true
         WHERE pipeline = $1 AND key_hash = ANY (ARRAY(SELECT key_hash FROM due)))
     UPDATE trueup.pipelines SET corrections = corrections - (SELECT count(*) FROM due WHERE was_in_force)
     WHERE id = $1 AND EXISTS (SELECT FROM due) RETURNING id`,
    [id, ...parameters, batch],
  );
  return changed.length > 0;
}

/** For an overlay that is about to be made anew. */
export async function oweAll(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('UPDATE trueup.corrections SET is_owed = true WHERE pipeline = $1 AND NOT is_owed', [id]);
}

export interface Debt {
  /** The last batch for which something is owed. */
  readonly last: number | null;
  /** The table has every block up to this batch. */
  readonly landed: number;
  readonly heldAt: number | null;
}

/** Undefined for a worker that has the old columns, which would deliver a correction without its new ones. */
export async function readDebt(sql: Sql, { id, revision }: Entry): Promise<Debt | undefined> {
  const rows = await sql.query<Debt>(
    `SELECT (SELECT max(batch) FROM trueup.corrections WHERE pipeline = $1 AND is_owed) AS last, ${HELD_AT} AS "heldAt",
       least(batch, (SELECT min(batch) - 1 FROM trueup.outbox WHERE pipeline = $1)) AS landed
     FROM trueup.pipelines WHERE id = $1 AND revision = $2`,
    [id, revision],
  );
  return rows[0];
}

/** Gives `put` what is owed up to a batch, a page at a time, and each unit in one page. Any number of workers may do so at once. */
export async function payOwed(sql: Sql, { id }: Entry, through: number, put: (page: Owed[]) => Promise<void>): Promise<void> {
  for (let after: Extent | undefined; ;) {
    const page: (Owed & Extent)[] = await sql.query<Owed & Extent>(
      `SELECT ${KEY}, rows::json, places, batch, ${EXTENT} FROM trueup.corrections
       WHERE pipeline = $1 AND is_owed AND batch <= $2 AND ($3::uuid IS NULL OR (group_hash, ends) > ($3, $4))
       ORDER BY group_hash, ends FETCH FIRST ${PAGE_KEYS} ROWS WITH TIES`,
      [id, through, after?.group ?? null, after?.end ?? null],
    );
    if (page.length === 0) return;
    await put(page);
    // A row that is locked stays owed. Waiting for it could deadlock with the commit that is lifting it.
    await sql.query(
      `WITH paid AS (SELECT tid, is_lifted FROM unnest($2::text[], $3::bigint[]) AS v (key, batch), LATERAL (
           SELECT ctid AS tid, rows IS NULL AS is_lifted FROM trueup.corrections c
           WHERE pipeline = $1 AND key_hash = v.key::uuid AND c.batch = v.batch FOR UPDATE SKIP LOCKED) found),
         gone AS (DELETE FROM trueup.corrections WHERE ctid = ANY (ARRAY(SELECT tid FROM paid WHERE is_lifted)))
       UPDATE trueup.corrections SET is_owed = false WHERE ctid = ANY (ARRAY(SELECT tid FROM paid WHERE NOT is_lifted))`,
      [id, texts(page, (it) => it.key), bigintArray(page.map((it) => it.batch))],
    );
    if (page.length < PAGE_KEYS) return;
    after = page[page.length - 1];
  }
}

/** The SQL for whether the ledger of the pipeline `$1` has no say over the row of an overlay that has this stamp. */
export function isStray(key: string, place: string, batch: string): string {
  return `NOT EXISTS (SELECT FROM trueup.corrections c WHERE c.pipeline = $1
    AND c.key_hash = CASE WHEN ${key} ~ '^[0-9a-f]{32}$' THEN ${key}::uuid END
    AND ${place} BETWEEN 0 AND c.places - 1 AND c.batch >= ${batch} OFFSET 0)`;
}

export function straysAmong(sql: Sql, { id }: Entry, stamps: readonly Stamp[]): Promise<Stamp[]> {
  return sql.query(
    `SELECT * FROM unnest($2::text[], $3::int[], $4::bigint[]) AS v (key, place, batch) WHERE ${isStray('v.key', 'v.place', 'v.batch')}`,
    [id, texts(stamps, (it) => it.key), intArray(stamps.map((it) => it.place)), bigintArray(stamps.map((it) => it.batch))],
  );
}
