/** The audit log's late events. */
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { timeAt } from './audit-log.js';

/** Times are epoch milliseconds. */
export interface LateEvent {
  readonly partition: number;
  readonly offset: number;
  /** The MD5 of the record's bytes, in hex. */
  readonly digest: string;
  /** As JSON. */
  readonly event: string;
  readonly timeMs?: number;
  readonly startMs?: number;
  readonly endMs?: number;
  readonly lateMs?: number;
}

const PARTS = ['partition', 'offset', 'digest', 'event', 'timeMs', 'startMs', 'endMs', 'lateMs'] as const;

/** Leaves out those that the log has. `input` names where they were read. */
export async function logLateEvents(sql: Sql, pipeline: string, input: string, events: readonly LateEvent[]): Promise<void> {
  const arrays = PARTS.map((part) =>
    valueArray(
      'text',
      events.map((it) => it[part]?.toString() ?? null),
    ),
  );
  await sql.query(
    `WITH logged AS (
       INSERT INTO trueup.audit_late_events
         (pipeline, input, record_partition, record_offset, digest, event, event_time, window_start, window_end, late_ms)
       SELECT $1, $2, part::integer, place::bigint, digest::uuid, event::json,
         ${timeAt('time_ms')}, ${timeAt('start_ms')}, ${timeAt('end_ms')}, late_ms::bigint
       FROM unnest(${PARTS.map((_, p) => `$${p + 3}::text[]`).join(', ')}) AS late (part, place, digest, event, time_ms, start_ms, end_ms, late_ms)
       ON CONFLICT DO NOTHING RETURNING id
     )
     INSERT INTO trueup.late_event_counts AS c SELECT $1, count(*) FROM logged
     ON CONFLICT (pipeline) DO UPDATE SET count = c.count + excluded.count`,
    [pipeline, input, ...arrays],
  );
}
