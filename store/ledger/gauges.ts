/** The figures that say where pipelines stand. One statement has them all, so they are of one moment, and cheap to ask for often. */
import type { Position, Positions } from '../../changelog/messages.js';
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { CAUSES, type Cause, type Verdict } from './audit-log.js';

/** Of the latest audit that reached a verdict. */
export interface Judged extends Readonly<Record<Cause | 'unsettled', number>> {
  readonly run: number;
  readonly verdict: Verdict;
  readonly ageSeconds: number;
  readonly conflicts: number | null;
  readonly unmatchedRetractions: number | null;
}

/** Ages go by the ledger's clock, so that all workers agree on them. */
export interface Gauges {
  /** Since its first run, or its latest rebuild. Null if it has not run. */
  readonly ageSeconds: number | null;
  /** Since its last batch. Null if there has been none. */
  readonly commitAgeSeconds: number | null;
  /** Why it has halted. That may quote a value. */
  readonly halted: string | null;
  readonly positions: Positions;
  readonly outbox: number;
  readonly deadLetters: number;
  readonly corrections: number;
  readonly lateEvents: number;
  /** `tooLate` of the revisions were of windows that were final. */
  readonly windows: { readonly eventTimeMs: number | null; readonly revisions: number; readonly tooLate: number } | null;
  readonly judged: Judged | null;
  readonly matchAgeSeconds: number | null;
  /** Whether the latest audit that is over has no verdict. Null if none is. */
  readonly hasAuditFailed: boolean | null;
}

type Row = Omit<Gauges, 'positions'> & { positions: [number, Position][] | null };

const ageOf = (time: string): string => `extract(epoch FROM clock_timestamp() - ${time})::float8`;

/** One for each name, in their order. */
export async function readGauges(sql: Sql, names: readonly string[]): Promise<Gauges[]> {
  const rows = await sql.query<Row>(
    `WITH verdicts AS MATERIALIZED (SELECT pipeline, run, last_match_age_seconds FROM trueup.log_verdicts)
     SELECT halted, coalesce(p.corrections, 0) AS corrections, last_match_age_seconds AS "matchAgeSeconds",
       ${ageOf('committed_at')} AS "commitAgeSeconds",
       (SELECT ${ageOf('greatest(made_at, rebuilt_at)')} FROM trueup.revisions WHERE (pipeline, revision) = (p.id, 1)) AS "ageSeconds",
       (SELECT json_agg(json_build_array(partition, json_build_object('offset', next_offset, 'mark', mark)) ORDER BY partition)
        FROM trueup.positions WHERE pipeline = p.id) AS positions,
       (SELECT count(*) FROM trueup.outbox WHERE pipeline = p.id) AS outbox,
       coalesce(letters, 0) - (SELECT coalesce(sum(count), 0)::bigint FROM trueup.letter_closings WHERE pipeline = p.id) AS "deadLetters",
       coalesce((SELECT count FROM trueup.late_event_counts WHERE pipeline = n.name), 0) AS "lateEvents",
       (SELECT json_build_object('eventTimeMs', event_time_ms, 'tooLate', too_late,
          'revisions', (SELECT coalesce(sum(count), 0) FROM trueup.revision_counts WHERE pipeline = p.id))
        FROM trueup.event_times WHERE pipeline = p.id) AS windows,
       (SELECT to_json(it) FROM (
          SELECT run, verdict, ${CAUSES.join(', ')}, unsettled, conflicts, unmatched_retractions AS "unmatchedRetractions",
            ${ageOf('finished_at')} AS "ageSeconds"
          FROM trueup.audit_results WHERE run = v.run) it) AS judged,
       (SELECT verdict IN ('error', 'crashed') FROM trueup.log_runs WHERE pipeline BETWEEN n.name AND n.name AND verdict <> 'running'
        ORDER BY pipeline DESC, run DESC LIMIT 1) AS "hasAuditFailed"
     FROM unnest($1::text[]) WITH ORDINALITY AS n (name, place)
     LEFT JOIN trueup.pipelines p ON p.name = n.name LEFT JOIN verdicts v ON v.pipeline = n.name
     ORDER BY place`,
    [valueArray('text', names)],
  );
  return rows.map((row) => ({ ...row, positions: new Map(row.positions) }));
}
