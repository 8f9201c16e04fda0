/** Are the tables right? It reads only the views of docs/audit-log.md. */
import { CustomVariableBuilder, RowBuilder } from '@grafana/grafana-foundation-sdk/dashboard';
import { board, toWrongRows } from './board.js';
import { bars, CAUSE_COLORS, coloredCells, GREY, looks, rowTiles, table } from './panels.js';
import { LEDGER, sql } from './queries.js';

// sqlstring quotes each name. With no pipelines yet, IN () would be a syntax error.
const CHOSEN = 'pipeline = ANY (ARRAY[${pipeline:sqlstring}]::text[])';
const bucket = (column: string) => `$__timeGroupAlias(${column}, $__interval)`;

// Worst first.
const STATES = {
  drift: { color: 'red' },
  inconclusive: { color: 'orange' },
  'audit failed': { color: 'orange' },
  'no verdict yet': { color: GREY },
  'old match': { color: 'orange' },
  'match, see reason': { color: 'yellow' },
  'match, corrected': { color: 'blue' },
  match: { color: 'green' },
};
const WORST_FIRST = `array_position(ARRAY['${Object.keys(STATES).join("', '")}'], state), pipeline`;
const VERDICTS = `(
  SELECT v.*, failed.reason AS failure, CASE
    WHEN v.verdict <> 'match' THEN v.verdict
    WHEN failed.run IS NOT NULL THEN 'audit failed'
    WHEN v.verdict IS NULL THEN 'no verdict yet'
    WHEN v.finished_at < now() - \${fresh:sqlstring}::interval THEN 'old match'
    WHEN v.reason IS NOT NULL THEN 'match, see reason'
    WHEN v.corrections > 0 THEN 'match, corrected'
    ELSE 'match' END AS state
  FROM trueup.log_verdicts v LEFT JOIN LATERAL (
    SELECT run, 'Run ' || run || ' failed: ' || coalesce(reason, verdict) AS reason FROM trueup.log_runs
    WHERE pipeline = v.pipeline AND run > coalesce(v.run, 0) AND run <= v.last_run AND verdict IN ('error', 'crashed')
    ORDER BY run DESC LIMIT 1
  ) failed ON true
  WHERE v.${CHOSEN}) verdicts`;

// The log does not have the schedules.
const fresh = new CustomVariableBuilder('fresh')
  .label('A match is old after')
  .values('10 minutes,1 hour,6 hours,25 hours,8 days')
  .current({ text: '1 hour', value: '1 hour' })
  .allowCustomValue(false);

const verdict = rowTiles(
  'Verdict',
  'Now, whatever the time range. A pipeline that has never been audited has no tile: see the Connector dashboard.',
  'state',
  sql(`SELECT pipeline, state FROM ${VERDICTS} ORDER BY ${WORST_FIRST}`),
)
  .span(24)
  .mappings(looks(STATES))
  .noValue('Not audited')
  .dataLinks(toWrongRows('__data.fields.pipeline'));

const latest = table(
  'Latest verdicts',
  'Wrong keys by cause. While there are corrections, only TABLE_corrected is right.',
  sql(`
    SELECT pipeline, state, extract(epoch FROM now() - finished_at)::float8 AS age, last_match_age_seconds AS "last match age",
      sink, rejected, job, late, unsettled, corrections, concat_ws(' ', failure, reason) AS reason
    FROM ${VERDICTS} ORDER BY ${WORST_FIRST}`),
)
  .height(6)
  .overrideByName('state', coloredCells(looks(STATES)))
  .overrideByRegexp('/age$/', [{ id: 'unit', value: 's' }])
  .overrideByName('reason', [{ id: 'custom.minWidth', value: 480 }]);

// As text, since Postgres's JSON operators refuse a value that has a NUL.
const rows = (side: string) => `CASE json_array_length(${side}) WHEN 0 THEN 'no row'
  WHEN 1 THEN regexp_replace(${side}::text, '^.[{]"row":(.*),"count":1[}].$', '\\1') ELSE ${side}::text END AS ${side}`;

const wrongRows = table(
  'Wrong rows',
  'Of the latest verdict: the first 100 keys of each cause. For sink, expected is the changelog and actual the table. ' +
    'Otherwise they are the source and the changelog. The command changes nothing, and says how to apply the fix.',
  sql(`
    SELECT pipeline, cause, kind, key::text, columns::text AS differing, ${rows('expected')}, ${rows('actual')},
      'trueup ' || CASE cause WHEN 'rejected' THEN 'dead-letters ' WHEN 'unsettled' THEN 'audit ' ELSE 'repair ' END || pipeline AS command
    FROM (
      SELECT *, row_number() OVER (PARTITION BY run, cause ORDER BY number) AS place FROM trueup.log_findings
      WHERE run = ANY (ARRAY(SELECT run FROM trueup.log_verdicts WHERE ${CHOSEN} AND verdict <> 'match'))) findings
    WHERE place <= 100 ORDER BY pipeline, number`),
)
  .height(10)
  .filterable(true)
  .overrideByRegexp('/^(expected|actual|command)$/', [{ id: 'custom.minWidth', value: 260 }]);

const causes = (each: (cause: string) => string) => Object.keys(CAUSE_COLORS).map((it) => `${each(it)} AS ${it}`);

const drift = bars(
  'Drift by cause',
  "Wrong keys: each pipeline's most in that interval, added up. A gap had no verdict.",
  sql(
    `SELECT time, ${causes((it) => `sum(${it})::float8`).join(', ')} FROM (
       SELECT ${bucket('started_at')}, ${causes((it) => `max(${it})`).join(', ')} FROM trueup.log_runs
       WHERE ${CHOSEN} AND $__timeFilter(started_at) AND sink IS NOT NULL GROUP BY 1, pipeline) worst
     GROUP BY 1 ORDER BY 1`,
    'time_series',
  ),
  CAUSE_COLORS,
);

const audits = bars(
  'Audits',
  'How many began, by their verdict.',
  sql(
    `SELECT ${bucket('started_at')}, verdict AS metric, count(*) AS audits FROM trueup.log_runs
     WHERE ${CHOSEN} AND $__timeFilter(started_at) GROUP BY 1, 2 ORDER BY 1`,
    'time_series',
  ),
  { match: 'green', drift: 'red', inconclusive: 'orange', error: 'purple', crashed: 'dark-purple', running: GREY },
);

const repairs = table(
  'Repairs',
  'The latest 100 repairs, rebuilds and restarts of a fold, each with the verdict that followed.',
  sql(`
    SELECT started_at AS started, pipeline, kind, automatic, mended, corrected, skipped, refusal, next_verdict AS "next verdict"
    FROM trueup.log_repairs WHERE ${CHOSEN} AND $__timeFilter(started_at) ORDER BY repair DESC LIMIT 100`),
).overrideByName('next verdict', coloredCells(looks(STATES)));

const lateEvents = bars(
  'Late events',
  'Events of audit.late, by when an audit read them.',
  sql(
    `SELECT ${bucket('logged_at')}, pipeline AS metric, count(*) AS events FROM trueup.log_late_events
     WHERE ${CHOSEN} AND $__timeFilter(logged_at) GROUP BY 1, 2 ORDER BY 1`,
    'time_series',
  ),
);

const flapping = table(
  'Flapping windows',
  'The 100 most revised, of those that are open or end after the start of the time range.',
  sql(`
    SELECT pipeline, key::text, window_start AS "window", state, revisions FROM trueup.log_windows
    WHERE ${CHOSEN} AND (window_end >= $__timeFrom() OR state = 'open') ORDER BY revisions DESC, window_start DESC LIMIT 100`),
).span(12);

const latestLate = table(
  'Latest late events',
  'The last 100. "trueup lateness NAME" says which lateness would have kept them.',
  sql(`
    SELECT logged_at AS logged, pipeline, window_start AS "window", late_ms AS "late by", event::text
    FROM trueup.log_late_events WHERE ${CHOSEN} AND $__timeFilter(logged_at) ORDER BY logged_at DESC, late_event DESC LIMIT 100`),
).overrideByName('late by', [{ id: 'unit', value: 'ms' }]);

export const correctness = board('Correctness', LEDGER, 'SELECT pipeline FROM trueup.log_verdicts')
  .withVariable(fresh)
  .withPanel(verdict)
  .withPanel(latest)
  .withPanel(wrongRows)
  .withRow(new RowBuilder('History'))
  .withPanel(drift)
  .withPanel(audits)
  .withPanel(repairs)
  .withRow(new RowBuilder('Windows'))
  .withPanel(lateEvents)
  .withPanel(flapping)
  .withPanel(latestLate);
