/** The sessions that an audit has met, and the units that they make. They may be all the keys there are, so Postgres sorts them. */
import type { Bound } from '../../changelog/bounds.js';
import type { Extent } from '../../changelog/extent.js';
import { rowColumns } from '../../changelog/pipeline.js';
import type { Edges } from '../../changelog/window.js';
import { valueArray } from '../postgres/arrays.js';
import { cellTests } from '../postgres/counted.js';
import { pages } from '../postgres/cursor.js';
import type { Sql } from '../postgres/postgres.js';
import { extentArrays } from './extents.js';
import { foldRows, storedIn } from './fold-rows.js';
import type { Entry } from './pipelines.js';

/** A unit is mended in one transaction, and so from memory. */
export const MOST_UNIT_KEYS = 10_000;

export interface UnitKey extends Extent {
  /** Set if it differs from the source. */
  readonly key?: string;
  /** The hash of its key, if it has a correction. */
  readonly correction?: string;
  readonly isOpen?: boolean;
  /** Past the retention. Sessions have no scope. */
  readonly isOutside?: boolean;
  readonly isInSource?: boolean;
  /** The source may have its events in a session that is outside, unless one that is inside contains it. */
  readonly needsCover?: boolean;
}

const BY_START = 'PARTITION BY group_hash ORDER BY starts';

/** Numbers the units of the pipeline `$1`. One begins with each session that none before it reaches. */
const NUMBERED = `SELECT *, count(*) FILTER (WHERE reach IS NULL OR reach < starts) OVER (ORDER BY group_hash, starts) AS unit FROM (
  SELECT *, max(ends) OVER (${BY_START} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reach,
    coalesce(max(ends) FILTER (WHERE is_in_source) OVER (${BY_START}) >= ends, false) AS is_covered
  FROM trueup.unit_keys WHERE pipeline = $1) reaching`;

export async function forgetUnits(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query(
    'WITH keys AS (DELETE FROM trueup.unit_keys WHERE pipeline = $1) DELETE FROM trueup.units WHERE pipeline = $1',
    [id],
  );
}

export async function addUnitKeys(sql: Sql, { id }: Entry, keys: readonly UnitKey[]): Promise<void> {
  if (keys.length === 0) return;
  const texts = (['key', 'correction'] as const).map((part) => keys.map((it) => it[part] ?? null));
  const flags = (['isOpen', 'isOutside', 'isInSource', 'needsCover'] as const).map((flag) =>
    keys.map((it) => Number(it[flag] ?? 0)),
  );
  await sql.query(
    `INSERT INTO trueup.unit_keys (pipeline, group_hash, starts, ends, key_hash, correction, is_open, is_outside, is_in_source, needs_cover)
     SELECT $1, unnest($2::uuid[]), unnest($3::text[]), unnest($4::text[]), md5(unnest($5::text[]))::uuid, unnest($6::text[])::uuid,
       unnest($7::bool[]), unnest($8::bool[]), unnest($9::bool[]), unnest($10::bool[])`,
    [id, ...extentArrays(keys), ...texts.map((it) => valueArray('text', it)), ...flags.map((it) => `{${it.join()}}`)],
  );
}

/** The fold's live keys that are out of bounds, and reach into the stretch of time that the differing sessions lie in. */
export async function* keysReachingIn(sql: Sql, entry: Entry, edges: Edges, bounds: readonly Bound[]): AsyncGenerator<string[]> {
  const [{ first, last }] = await sql.query<Record<'first' | 'last', string | null>>(
    `SELECT min(starts) AS first, max(ends) AS last FROM trueup.unit_keys
     WHERE pipeline = $1 AND key_hash IS NOT NULL AND NOT is_open AND ends <> ''`,
    [entry.id],
  );
  if (first === null) return;
  const columns = rowColumns(entry.definition);
  const [start, end] = [edges.start, edges.end].map((edge) => {
    const place = columns.findIndex(({ name }) => name === edge);
    const cell = String.raw`nullif(split_part(key_text, E'\t', ${place + 1}), E'\\N')`;
    // As in a Span.
    return columns[place].type.kind === 'integer' ? `lpad((${cell}::numeric + ${2n ** 63n})::text, 20, '0')` : cell;
  });
  const query = `SELECT key_text AS key FROM (${foldRows(entry.definition, storedIn(entry))}) fold
    WHERE count > 0 AND (${cellTests('row_text', bounds).join(' AND ')}) IS NOT TRUE
      AND ${end} COLLATE "C" >= $1 AND ${start} COLLATE "C" <= $2`;
  for await (const page of pages<{ key: string }>(sql, query, [first, last])) yield page.map(({ key }) => key);
}

/** Drops the suspects whose unit has an open window, and says how many. */
export async function spareOpenUnits(sql: Sql, { id }: Entry): Promise<number> {
  const [{ count }] = await sql.query<{ count: number }>(
    `WITH spared AS (DELETE FROM trueup.suspects WHERE ctid = ANY (ARRAY(
       SELECT tid FROM (SELECT key_hash, bool_or(is_open) OVER (PARTITION BY unit) AS is_spared FROM (${NUMBERED}) numbered) k,
         LATERAL (SELECT ctid AS tid FROM trueup.suspects WHERE pipeline = $1 AND key_hash = k.key_hash OFFSET 0) found
       WHERE is_spared)) RETURNING 1)
     SELECT count(*) FROM spared`,
    [id],
  );
  return count;
}

/** Once the run's wrong keys are all stored, makes the units that have any. */
export async function formUnits(sql: Sql, { id }: Entry, run: number): Promise<void> {
  // Both sides are new to the planner, which would join them by a loop. It cannot do so for a full join.
  await sql.query(
    `WITH spent AS (DELETE FROM trueup.unit_keys WHERE pipeline = $1)
     INSERT INTO trueup.units (pipeline, id, group_hash, starts, ends, numbers, corrections, obstacle)
     SELECT $1, row_number() OVER (ORDER BY unit, part), group_hash, first, last,
       array_agg(number) FILTER (WHERE number IS NOT NULL), array_agg(correction) FILTER (WHERE correction IS NOT NULL), obstacle
     FROM (
       SELECT unit, group_hash, number, correction, min(starts) OVER whole AS first, max(ends) OVER whole AS last,
         (row_number() OVER whole - 1) / ${MOST_UNIT_KEYS} AS part,
         CASE WHEN count(*) OVER whole > ${MOST_UNIT_KEYS} THEN 'large'
           WHEN bool_or(is_outside OR (needs_cover AND NOT is_covered)) OVER whole THEN 'outside'
           WHEN bool_or(key_hash IS NOT NULL AND number IS NULL) OVER whole THEN 'undecided' END AS obstacle
       FROM (SELECT k.*, number FROM (${NUMBERED}) k FULL JOIN (
         SELECT md5(key_text)::uuid AS key_hash, number FROM trueup.wrong_keys WHERE pipeline = $1 AND run = $2 AND cause <> 'sink'
       ) wrong ON wrong.key_hash = k.key_hash OFFSET 0) listed
       WHERE unit IS NOT NULL WINDOW whole AS (PARTITION BY unit)
     ) judged GROUP BY unit, part, group_hash, first, last, obstacle HAVING count(number) > 0`,
    [id, run],
  );
}
