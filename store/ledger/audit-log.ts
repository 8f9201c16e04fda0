import type { Period } from '../../changelog/bounds.js';
import { Refusal } from '../../runtime/faults.js';
import { valueArray } from '../postgres/arrays.js';
import { holderOf } from '../postgres/named-lock.js';
import type { Postgres, Sql } from '../postgres/postgres.js';

const YEAR_ONE_MS = Date.parse('0001-01-01T00:00:00Z');
const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');

export const CAUSES = ['sink', 'rejected', 'job', 'late'] as const;
export const FINDING_CAUSES = [...CAUSES, 'unsettled'] as const;

export type Cause = (typeof CAUSES)[number];
export type Verdict = 'match' | 'drift' | 'inconclusive';

/** One wrong key. */
export interface Finding {
  /** An unsettled key is not known to be wrong: it was still changing when the audit's patience ran out. */
  readonly cause: Cause | 'unsettled';
  readonly kind: 'missing' | 'extra' | 'different' | 'conflict' | 'unmatched_retraction' | 'dead_letter';
  /** These three are JSON, kept as text so that -0 stays -0: an object, and two arrays of `{"row": …, "count": …}`. */
  readonly key: string;
  readonly expected: string;
  readonly actual: string;
  /** Those that differ, where one row was expected and one was found. */
  readonly columns: readonly string[];
  /** The actual rows are a correction's, not the changelog's. */
  readonly corrected: boolean;
}

/** The keys that differed from the source, and were left alone since their windows were not final by this event time. */
export interface LeftOpen {
  readonly eventTimeMs: number | null;
  readonly keys: number;
}

export interface AuditResult {
  readonly verdict: Verdict;
  readonly reason: string | null;
  readonly causes: Readonly<Record<Cause, number>>;
  /** The cut: the last batch that the table reflected, and each partition's next offset. */
  readonly batch: number;
  readonly positions: Readonly<Record<number, number>>;
  readonly tableRows: number;
  readonly sourceRows: number | null;
  readonly deadLetters: number;
  readonly unsettled: number;
  /** The keys that have a correction in force. */
  readonly corrections: number;
  /** What `audit.scope` came to. */
  readonly period: Period | null;
  /** Only where a topic's windows are held to a source. */
  readonly open?: LeftOpen | null;
  /** Of the wrong keys, for the metrics. Unset if the job could not be judged. */
  readonly anomalies?: Readonly<Record<'conflicts' | 'unmatchedRetractions', number>>;
  /** What the wrong keys have in common, each after its cause and a colon. */
  readonly patterns: readonly string[];
}

/** A run that has no verdict on the table has at most a reason. */
export type AuditRun = {
  readonly run: number;
  readonly pipeline: string;
  readonly startedAt: string;
  readonly finishedAt: string | null;
} & (AuditResult | { readonly verdict: 'error' | 'crashed' | 'running'; readonly reason: string | null });

export function isJudged(run: AuditRun): run is AuditRun & AuditResult {
  return run.verdict === 'match' || run.verdict === 'drift' || run.verdict === 'inconclusive';
}

/** Postgres's text cannot hold a NUL. */
export const storable = (text?: string | null): string | null => text?.replaceAll('\0', '\\0') ?? null;

export const timeAt = (ms: string): string => `to_timestamp(${ms}::float8 / 1000)`;
const storableMs = (ms?: number | null): number | null =>
  typeof ms === 'number' ? Math.min(Math.max(ms, YEAR_ONE_MS), LAST_MS) : null;

export const isoTime = (column: string): string => `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;

/** The run shows as running for as long as the fold's lock stays with whoever has it now. The run before it is settled, if it crashed. */
export async function startRun(sql: Sql, pipeline: string): Promise<number> {
  const [{ id }] = await sql.query<{ id: number }>(
    `WITH settled AS (
       INSERT INTO trueup.audit_results (run, pipeline, finished_at, verdict)
       SELECT run, pipeline, NULL, verdict FROM (
         SELECT * FROM trueup.log_runs WHERE pipeline BETWEEN $1 AND $1 ORDER BY pipeline DESC, run DESC LIMIT 1
       ) last WHERE verdict = 'crashed' ON CONFLICT DO NOTHING
     )
     INSERT INTO trueup.audit_runs (pipeline, holder) VALUES ($1, ${holderOf(`'trueup audit ' || $1`)}) RETURNING id`,
    [pipeline],
  );
  return id;
}

export async function failRun(sql: Sql, run: number, reason: string): Promise<void> {
  await sql.query(
    `INSERT INTO trueup.audit_results (run, pipeline, verdict, reason)
     SELECT id, pipeline, 'error', $2 FROM trueup.audit_runs WHERE id = $1 ON CONFLICT DO NOTHING`,
    [run, storable(reason)],
  );
}

export async function finishRun(sql: Sql, run: number, result: AuditResult, findings: readonly Finding[]): Promise<void> {
  const { verdict, reason, batch, positions, period, tableRows, sourceRows, deadLetters, causes, unsettled, corrections } =
    result;
  const all = (pick: (finding: Finding) => string): Buffer => valueArray('text', findings.map(pick));
  const written = await sql.query(
    `WITH result AS (
       INSERT INTO trueup.audit_results (run, pipeline, verdict, reason, batch, positions, patterns, scope_from, scope_to,
         table_rows, source_rows, dead_letters, unsettled, corrections, ${CAUSES.join(', ')}, open_keys, event_time, conflicts, unmatched_retractions)
       SELECT id, pipeline, $2, $3, $4, $5::text::json, $6::text::json, ${timeAt('$7')}, ${timeAt('$8')},
         $9, $10, $11, $12, $13, $14, $15, $16, $17, $25, ${timeAt('$26')}, $27, $28
       FROM trueup.audit_runs WHERE id = $1 ON CONFLICT DO NOTHING RETURNING run
     ), findings AS (
       INSERT INTO trueup.audit_findings (run, number, cause, kind, key, expected, actual, columns, corrected)
       SELECT run, number, cause, kind, key::json, expected::json, actual::json, columns::json, corrected::boolean
       FROM result, unnest($18::text[], $19::text[], $20::text[], $21::text[], $22::text[], $23::text[], $24::text[])
         WITH ORDINALITY AS finding (cause, kind, key, expected, actual, columns, corrected, number)
     )
     SELECT FROM result`,
    [
      ...[run, verdict, storable(reason), batch, JSON.stringify(positions), JSON.stringify(result.patterns)],
      ...[period?.fromMs, period?.toMs].map(storableMs),
      ...[tableRows, sourceRows, deadLetters, unsettled, corrections, ...CAUSES.map((it) => causes[it])],
      ...(['cause', 'kind', 'key', 'expected', 'actual'] as const).map((part) => all((finding) => finding[part])),
      ...(['columns', 'corrected'] as const).map((part) => all((finding) => JSON.stringify(finding[part]))),
      ...[result.open?.keys ?? null, storableMs(result.open?.eventTimeMs)],
      ...[result.anomalies?.conflicts ?? null, result.anomalies?.unmatchedRetractions ?? null],
    ],
  );
  if (written.length === 0) {
    throw new Refusal('This audit lost its lock in Postgres, and another has begun since. See "trueup log", or audit again.');
  }
}

/** The latest runs, newest first. `only` picks one by its number, or leaves out those that have no verdict on the table. */
export function readRuns(sql: Sql, pipelines: readonly string[], limit: number, only?: number | 'judged'): Promise<AuditRun[]> {
  const ms = (column: string): string => `(extract(epoch FROM ${column}) * 1000)::bigint`;
  const picked = only === undefined ? 'true' : only === 'judged' ? `verdict IN ('match', 'drift', 'inconclusive')` : 'run = $3';
  return sql.query<AuditRun>(
    `SELECT run, pipeline, ${isoTime('started_at')} AS "startedAt", ${isoTime('finished_at')} AS "finishedAt", verdict, reason,
       json_build_object(${CAUSES.map((cause) => `'${cause}', ${cause}`).join(', ')}) AS causes, batch, positions,
       table_rows AS "tableRows", source_rows AS "sourceRows", dead_letters AS "deadLetters", unsettled, corrections, patterns,
       CASE WHEN scope_to IS NOT NULL THEN json_build_object('fromMs', ${ms('scope_from')}, 'toMs', ${ms('scope_to')}) END AS period,
       CASE WHEN open_keys IS NOT NULL THEN json_build_object('eventTimeMs', ${ms('event_time')}, 'keys', open_keys) END AS open
     FROM unnest($1::text[]) AS name, LATERAL (
       SELECT * FROM trueup.log_runs WHERE pipeline BETWEEN name AND name AND ${picked} ORDER BY pipeline DESC, run DESC LIMIT $2
     ) latest
     ORDER BY run DESC LIMIT $2`,
    [valueArray('text', [...new Set(pipelines)]), limit, ...(typeof only === 'number' ? [only] : [])],
  );
}

/** The last run that ended at least `agoMs` ago, if it had this event time. */
export async function lastRunAt(sql: Sql, pipeline: string, eventTimeMs: number, agoMs: number): Promise<number | undefined> {
  const rows = await sql.query<{ run: number }>(
    `SELECT run FROM (
       SELECT run, event_time FROM trueup.audit_results
       WHERE pipeline BETWEEN $1 AND $1 AND verdict IN ('match', 'drift', 'inconclusive')
         AND finished_at <= now() - $3::float8 * interval '1 ms'
       ORDER BY pipeline DESC, run DESC LIMIT 1
     ) last WHERE event_time = ${timeAt('$2')}`,
    [pipeline, storableMs(eventTimeMs), agoMs],
  );
  return rows[0]?.run;
}

export function readFindings(sql: Sql, run: number): Promise<Finding[]> {
  return sql.query<Finding>(
    `SELECT cause, kind, key::text, expected::text, actual::text, columns, corrected
     FROM trueup.audit_findings WHERE run = $1 ORDER BY number`,
    [run],
  );
}

/** Deletes the pipeline's runs and repairs that are older than this. The database spares its latest run, verdict and match. */
export async function pruneLog(postgres: Postgres, pipeline: string, keepMs: number): Promise<void> {
  await postgres.transaction({ isPatient: true }, (sql) =>
    sql.query(`INSERT INTO trueup.audit_prunings (pipeline, age) VALUES ($1, $2::float8 * interval '1 ms')`, [
      pipeline,
      Math.min(keepMs, Date.now()),
    ]),
  );
}
