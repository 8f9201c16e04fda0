/** The audit log in pieces of a bounded size, for the status page. */
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { isoTime, type AuditRun, type Finding } from './audit-log.js';

/** The log's limit on a cause's findings lets the last one be of any size. */
const MOST_BYTES = 1 << 20;

export type BriefRun = Pick<AuditRun, 'run' | 'pipeline' | 'startedAt' | 'verdict'>;

export interface FindingsPage {
  /** Null for one that is too large to fetch. */
  readonly findings: readonly (Finding | null)[];
  /** Of all that the log describes for this cause. */
  readonly kept: number;
}

/** The latest of each pipeline, oldest first. */
export function readBriefRuns(sql: Sql, pipelines: readonly string[], each: number): Promise<BriefRun[]> {
  return sql.query<BriefRun>(
    `SELECT run, pipeline, ${isoTime('started_at')} AS "startedAt", verdict FROM unnest($1::text[]) AS name, LATERAL (
       SELECT * FROM trueup.log_runs WHERE pipeline BETWEEN name AND name ORDER BY pipeline DESC, run DESC LIMIT $2
     ) latest ORDER BY run`,
    [valueArray('text', pipelines), each],
  );
}

export async function readFindingsPage(
  sql: Sql,
  run: number,
  cause: Finding['cause'],
  skipped: number,
  limit: number,
): Promise<FindingsPage> {
  const [page] = await sql.query<FindingsPage>(
    `SELECT (SELECT count(*) FROM trueup.audit_findings WHERE (run, cause) = ($1, $2)) AS kept, coalesce(json_agg(
       CASE WHEN octet_length(key::text) + octet_length(expected::text) + octet_length(actual::text) <= ${MOST_BYTES} THEN
         json_build_object('cause', cause, 'kind', kind, 'key', key::text, 'expected', expected::text, 'actual', actual::text,
           'columns', columns, 'corrected', corrected)
       END ORDER BY number), '[]') AS findings
     FROM (SELECT * FROM trueup.audit_findings WHERE (run, cause) = ($1, $2) ORDER BY number OFFSET $3 LIMIT $4) page`,
    [run, cause, skipped, limit],
  );
  return page;
}
