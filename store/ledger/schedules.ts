/** Which schedule is in force for each pipeline. */
import type { Schedule } from '../../changelog/audit-plan.js';
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';

/** Another configuration may share the ledger, so a pipeline counts as gone only when no worker has served it for so long. */
const UNSERVED = `interval '1 day'`;

export interface Booking {
  readonly pipeline: string;
  /** The name of its queue. */
  readonly queue: string;
  readonly home: 'postgres' | 'redis';
  /** Null if it was removed. */
  readonly schedule: Schedule | null;
  readonly doneJob: string | null;
}

const BOOKING = `pipeline, pipeline || '-' || uid AS queue, home, schedule, done_job AS "doneJob"`;

export async function findBooking(sql: Sql, pipeline: string): Promise<Booking | undefined> {
  return (await sql.query<Booking>(`SELECT ${BOOKING} FROM trueup.schedules WHERE pipeline = $1`, [pipeline]))[0];
}

export async function book(sql: Sql, pipeline: string, home: Booking['home'], schedule: Schedule): Promise<Booking> {
  const [booking] = await sql.query<Booking>(
    `INSERT INTO trueup.schedules AS old (pipeline, home, schedule) VALUES ($1, $2, $3::text::json)
     ON CONFLICT (pipeline) DO UPDATE SET home = $2, schedule = excluded.schedule, due_at = greatest(old.due_at, now())
     RETURNING ${BOOKING}`,
    [pipeline, home, JSON.stringify(schedule)],
  );
  return booking;
}

/** Those that are in force for `unscheduled` pipelines, or that nobody serves and are not among the `configured`. */
export function staleBookings(sql: Sql, unscheduled: readonly string[], configured: readonly string[]): Promise<Booking[]> {
  return sql.query<Booking>(
    `SELECT ${BOOKING} FROM trueup.schedules WHERE schedule IS NOT NULL
       AND (pipeline = ANY ($1::text[]) OR (pipeline <> ALL ($2::text[]) AND due_at < now() - ${UNSERVED}))`,
    [valueArray('text', unscheduled), valueArray('text', configured)],
  );
}

/** A worker that still has the schedule leaves it cancelled. */
export async function cancelBooking(sql: Sql, pipeline: string): Promise<void> {
  await sql.query('UPDATE trueup.schedules SET schedule = NULL WHERE pipeline = $1', [pipeline]);
}

/** A worker that still has the schedule books it again. */
export async function forgetBooking(sql: Sql, pipeline: string): Promise<void> {
  await sql.query('DELETE FROM trueup.schedules WHERE pipeline = $1', [pipeline]);
}

export async function setDue(sql: Sql, pipeline: string, dueAt: number): Promise<void> {
  await sql.query('UPDATE trueup.schedules SET due_at = to_timestamp($2::float8 / 1000) WHERE pipeline = $1', [pipeline, dueAt]);
}

export async function setDone(sql: Sql, pipeline: string, job: string): Promise<void> {
  await sql.query('UPDATE trueup.schedules SET done_job = $2, due_at = now() WHERE pipeline = $1', [pipeline, job]);
}
