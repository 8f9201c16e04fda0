/** A pipeline's event time, in epoch milliseconds. All that changes it needs the pipeline's lock. */
import type { Window } from '../../changelog/window.js';
import type { Sql } from '../postgres/postgres.js';
import type { Address } from '../table.js';
import { areSameEdges, type ViewEdges } from '../windows-view.js';
import type { Entry } from './pipelines.js';

export interface PartitionTime {
  readonly partition: number;
  /** Its position. Null for a partition of a dump. */
  readonly offset: number | null;
  /** Its highest window start, and the last batch in which it had a firing. */
  readonly startMs: number | null;
  readonly batch: number | null;
}

export interface Clock {
  readonly edges: ViewEdges;
  readonly latenessMs: number;
  readonly eventTimeMs: number | null;
  /** Whether `_windows` has been made and filled. */
  readonly isShown: boolean;
  readonly partitions: readonly PartitionTime[];
  /** Set while a partition holds event time back: since which batch, for how long, and the highest start when that began. */
  readonly held: { readonly batch: number; readonly forMs: number; readonly startMs: number } | null;
}

/** Undefined until every active partition has had a window. Of a file it is the highest window start. */
export async function readEventTime(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<number | undefined> {
  const rows = await sql.query<{ ms: number | null }>('SELECT event_time_ms AS ms FROM trueup.event_times WHERE pipeline = $1', [
    id,
  ]);
  return rows[0]?.ms ?? undefined;
}

/** The start of the newest window that any partition has had. */
export async function readHighestStart(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<number | undefined> {
  const query = 'SELECT max(start_ms) AS ms FROM trueup.partition_times WHERE pipeline = $1';
  return (await sql.query<{ ms: number | null }>(query, [id]))[0].ms ?? undefined;
}

/** Undefined for a pipeline that has no window. */
export async function readClock(sql: Sql, { id }: Pick<Entry, 'id'>): Promise<Clock | undefined> {
  const rows = await sql.query<Clock>(
    `SELECT edges::json, lateness_ms AS "latenessMs", event_time_ms AS "eventTimeMs", is_shown AS "isShown",
       (SELECT coalesce(json_agg(it ORDER BY partition), '[]') FROM (
         SELECT partition, next_offset AS offset, start_ms AS "startMs", batch
         FROM (SELECT * FROM trueup.positions WHERE pipeline = $1) p
         FULL JOIN (SELECT * FROM trueup.partition_times WHERE pipeline = $1) t USING (partition)) it) AS partitions,
       CASE WHEN held_since IS NOT NULL THEN json_build_object(
         'batch', held_batch, 'forMs', extract(epoch FROM clock_timestamp() - held_since) * 1000, 'startMs', held_ms) END AS held
     FROM trueup.event_times WHERE pipeline = $1`,
    [id],
  );
  return rows[0];
}

/** Whether the ledger has this window, or like the configuration none. */
export function isClockOf(clock: Clock | undefined, window: Window | undefined): boolean {
  return clock && window ? clock.latenessMs === window.latenessMs && areSameEdges(clock.edges, window) : !clock && !window;
}

/** Those of the pipeline that writes this table. */
export async function readViewEdges(sql: Sql, { engine, schema, table }: Address): Promise<ViewEdges | undefined> {
  const rows = await sql.query<{ edges: ViewEdges }>(
    `SELECT edges::json FROM trueup.event_times JOIN trueup.pipelines ON id = pipeline
     WHERE (engine, target_schema, target_table) = ($1, $2, $3)`,
    [engine, schema, table],
  );
  return rows[0]?.edges;
}

/** With other edges than before, the pipeline starts with no event time and no revisions. Gives `isShown`. */
export async function saveWindow(sql: Sql, { id }: Entry, edges: ViewEdges, latenessMs: number): Promise<boolean> {
  const json = JSON.stringify(edges);
  await sql.query('DELETE FROM trueup.event_times WHERE pipeline = $1 AND edges <> $2::text::jsonb', [id, json]);
  const [{ isShown }] = await sql.query<{ isShown: boolean }>(
    `INSERT INTO trueup.event_times (pipeline, edges, lateness_ms) VALUES ($1, $2::text::jsonb, $3)
     ON CONFLICT (pipeline) DO UPDATE SET lateness_ms = $3 RETURNING is_shown AS "isShown"`,
    [id, json, latenessMs],
  );
  return isShown;
}

export async function forgetWindow(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('DELETE FROM trueup.event_times WHERE pipeline = $1', [id]);
}

export async function setShown(sql: Sql, { id }: Entry, isShown: boolean): Promise<void> {
  await sql.query('UPDATE trueup.event_times SET is_shown = $2 WHERE pipeline = $1', [id, isShown]);
}

export interface Advance {
  /** It is taken only if it is later. */
  readonly eventTimeMs: number | null;
  /** The highest window start of each partition that has fired in this batch. */
  readonly starts?: ReadonlyMap<number, number>;
  /** Whether the wait for the partitions that are behind begins anew. */
  readonly restarts?: boolean;
}

/** Moves event time on. While that leaves it short of the highest start, the ledger notes since when. */
export async function advanceClock(sql: Sql, { id }: Entry, batch: number, advance: Advance): Promise<void> {
  const { eventTimeMs, starts = new Map<number, number>(), restarts = false } = advance;
  await sql.query(
    `WITH noted AS (
       INSERT INTO trueup.partition_times SELECT $1, key::integer, value::bigint, $2 FROM json_each_text($4::text::json)
       ON CONFLICT (pipeline, partition) DO UPDATE SET start_ms = excluded.start_ms, batch = $2 RETURNING start_ms),
     next AS (SELECT greatest(event_time_ms, $3::bigint) AS ms, greatest((SELECT max(start_ms) FROM noted),
       (SELECT max(start_ms) FROM trueup.partition_times WHERE pipeline = $1)) AS highest FROM trueup.event_times WHERE pipeline = $1)
     UPDATE trueup.event_times SET event_time_ms = ms, (held_since, held_batch, held_ms) = (
       SELECT held_since, held_batch, held_ms WHERE NOT $5 AND held_ms > coalesce(ms, held_ms - 1)
       UNION ALL SELECT clock_timestamp(), $2, highest WHERE highest > coalesce(ms, highest - 1) ORDER BY 1 LIMIT 1)
     FROM next WHERE pipeline = $1`,
    [id, batch, eventTimeMs, JSON.stringify(Object.fromEntries(starts)), restarts],
  );
}
