/** The units of sessions that the latest audit found wrong, as a repair sees them. */
import type { Extent } from '../../changelog/extent.js';
import { bigintArray, valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { EXTENT, extentArrays, overlapping } from './extents.js';
import type { Entry } from './pipelines.js';
import type { Mendable, WrongKey } from './wrong-keys.js';

export type Obstacle = 'large' | 'outside' | 'undecided' | 'moved';

export interface Unit extends Extent {
  readonly id: number;
  /** Of its wrong keys. */
  readonly numbers: readonly number[];
}

/** The first of those whose id is above `after`: as few as make up so many keys. */
export function readUnits(sql: Sql, { id }: Entry, after: number, keys: number): Promise<Unit[]> {
  return sql.query<Unit>(
    `SELECT id, ${EXTENT}, to_json(numbers) AS numbers FROM (
       SELECT *, sum(cardinality(numbers)) OVER (ORDER BY id) - cardinality(numbers) AS before
       FROM trueup.units WHERE pipeline = $1 AND id BETWEEN $2::bigint + 1 AND $2::bigint + $3::bigint
     ) next WHERE before < $3 ORDER BY id`,
    [id, after, keys],
  );
}

/** Those of the run's wrong keys that have one of these causes and numbers, and have not been mended. */
export async function wrongKeysAmong(
  sql: Sql,
  { id }: Entry,
  { run, causes }: { run: number; causes: readonly Mendable[] },
  numbers: readonly number[],
): Promise<(WrongKey & { number: number; cause: Mendable })[]> {
  type Pairs = [row: string, count: number][] | null;
  const rows = await sql.query<{ number: number; cause: Mendable; key: string; changelog: Pairs; source: Pairs }>(
    `SELECT number, cause, key_text AS key, changelog::json, source::json FROM trueup.wrong_keys
     WHERE pipeline = $1 AND run = $2 AND cause = ANY ($3::text[]) AND number = ANY ($4::bigint[])`,
    [id, run, valueArray('text', causes), bigintArray(numbers)],
  );
  return rows.map((row) => ({ ...row, changelog: new Map(row.changelog), source: new Map(row.source) }));
}

/** Of those of these units that have one. A unit counts on the corrections that were in force at the cut, so it has moved if one is lifted. */
export async function readObstacles(sql: Sql, { id }: Entry, units: readonly number[]): Promise<Map<number, Obstacle>> {
  const rows = await sql.query<{ id: number; obstacle: Obstacle }>(
    `SELECT id, coalesce(obstacle, 'moved') AS obstacle FROM trueup.units WHERE pipeline = $1 AND id = ANY ($2::bigint[])
       AND (obstacle IS NOT NULL OR EXISTS (SELECT FROM unnest(corrections) AS was (hash) WHERE NOT EXISTS (
         SELECT FROM trueup.corrections WHERE pipeline = $1 AND key_hash = hash AND rows IS NOT NULL OFFSET 0)))`,
    [id, bigintArray(units)],
  );
  return new Map(rows.map((it) => [it.id, it.obstacle]));
}

/** Notes that the job has written in these extents since the audit. With none, that it may have done so anywhere. */
export async function spoilUnits(sql: Sql, { id }: Pick<Entry, 'id'>, extents?: readonly Extent[]): Promise<void> {
  const which = extents ? `ctid = ANY (ARRAY(SELECT tid FROM (${overlapping('trueup.units')}) hit))` : 'pipeline = $1';
  await sql.query(`UPDATE trueup.units SET obstacle = 'moved' WHERE obstacle IS NULL AND ${which}`, [
    id,
    ...(extents ? extentArrays(extents) : []),
  ]);
}
