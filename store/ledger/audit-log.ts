import type { Period } from '../../changelog/bounds.js';
import { valueArray } from '../postgres/arrays.js';
import type { Postgres, Sql } from '../postgres/postgres.js';

export const CAUSES = ['sink', 'rejected', 'job', 'late'] as const;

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
  /** What the wrong keys have in common, in sentences. */
  readonly patterns: readonly string[];
}

/** A run that failed has only a reason. One with no verdict is running, or has crashed. */
export type AuditRun = {
  readonly run: number;
  readonly pipeline: string;
  readonly startedAt: string;
  readonly finishedAt: string | null;
} & (AuditResult | { readonly verdict: 'error' | null; readonly reason: string | null });

export async function startRun(sql: Sql, pipeline: string): Promise<number> {
  return (await sql.query<{ id: number }>('INSERT INTO trueup.audit_runs (pipeline) VALUES ($1) RETURNING id', [pipeline]))[0].id;
}

export async function failRun(sql: Sql, run: number, reason: string): Promise<void> {
  await sql.query(
    `INSERT INTO trueup.audit_results (run, verdict, reason, sink, rejected, job, late) VALUES ($1, 'error', $2, 0, 0, 0, 0)`,
    [run, reason.replaceAll('\0', '\\0')],
  );
}

export function finishRun(postgres: Postgres, run: number, result: AuditResult, findings: readonly Finding[]): Promise<void> {
  const { verdict, reason, batch, positions, tableRows, sourceRows, deadLetters, causes } = result;
  const all = (pick: (finding: Finding) => string): Buffer => valueArray('text', findings.map(pick));
  return postgres.transaction({}, async (sql) => {
    await sql.query(
      `INSERT INTO trueup.audit_results (run, verdict, reason, batch, positions, table_rows, source_rows, dead_letters, ${CAUSES.join(', ')})
       VALUES ($1, $2, $3, $4, $5::text::json, $6, $7, $8, $9, $10, $11, $12)`,
      [
        run,
        verdict,
        reason,
        batch,
        JSON.stringify(positions),
        tableRows,
        sourceRows,
        deadLetters,
        ...CAUSES.map((it) => causes[it]),
      ],
    );
    await sql.query(
      `INSERT INTO trueup.audit_findings (run, number, cause, kind, key, expected, actual, columns)
       SELECT $1, number, cause, kind, key::json, expected::json, actual::json, columns::json
       FROM unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[])
         WITH ORDINALITY AS finding (cause, kind, key, expected, actual, columns, number)`,
      [
        run,
        ...(['cause', 'kind', 'key', 'expected', 'actual'] as const).map((part) => all((finding) => finding[part])),
        all((finding) => JSON.stringify(finding.columns)),
      ],
    );
  });
}

const isoTime = (column: string): string => `to_char(${column} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;

/** The latest runs, newest first. `only` picks one by its number, or leaves out those that have no verdict on the table. */
export function readRuns(sql: Sql, pipelines: readonly string[], limit: number, only?: number | 'judged'): Promise<AuditRun[]> {
  return sql.query<AuditRun>(
    `SELECT id AS run, pipeline, ${isoTime('started_at')} AS "startedAt", ${isoTime('finished_at')} AS "finishedAt", verdict, reason,
       json_build_object(${CAUSES.map((cause) => `'${cause}', ${cause}`).join(', ')}) AS causes, batch, positions,
       table_rows AS "tableRows", source_rows AS "sourceRows", dead_letters AS "deadLetters"
     FROM trueup.audit_runs LEFT JOIN trueup.audit_results ON run = id
     WHERE pipeline = ANY ($1::text[]) AND id = coalesce($3::bigint, id) AND (verdict <> 'error' OR NOT $4)
     ORDER BY id DESC LIMIT $2`,
    [valueArray('text', pipelines), limit, typeof only === 'number' ? only : null, only === 'judged'],
  );
}

export function readFindings(sql: Sql, run: number): Promise<Finding[]> {
  return sql.query<Finding>(
    'SELECT cause, kind, key::text, expected::text, actual::text, columns FROM trueup.audit_findings WHERE run = $1 ORDER BY number',
    [run],
  );
}
