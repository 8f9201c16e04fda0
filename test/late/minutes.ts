import type { Engine, Project } from '../product/project.js';

export const MINUTE = 60_000;
export const TEN = Date.parse('2026-03-01T10:00:00Z');

/** So many seconds after ten. */
export const at = (seconds: number) => new Date(TEN + seconds * 1000).toISOString().slice(0, -1);
export const event = (k: string | null, seconds: number, more: object = {}) => ({ k, ts: at(seconds), ...more });
export const firing = (k: string | null, minute: number, n: number) => ({ k, starts: at(minute * 60), n });

export interface Options {
  columns?: object;
  /** Merged into the settings of the same names. */
  source?: object;
  audit?: object;
  pipeline?: object;
}

/** A count for each `k` and minute, in the files p.jsonl, events.jsonl and late.jsonl. */
export function minutes(engine: Engine, { columns, source, audit, pipeline }: Options = {}) {
  const events = { from: { file: 'events.jsonl' }, columns: { k: 'STRING', ts: 'TIMESTAMP(3)', ...columns } };
  const query = `SELECT k, date_trunc('minute', ts) AS starts, count(*) AS n FROM events GROUP BY 1, 2`;
  const p = {
    from: { file: 'p.jsonl' },
    format: 'json',
    changelog: 'upsert',
    key: ['k', 'starts'],
    columns: { k: 'STRING', starts: 'TIMESTAMP(3)', n: 'BIGINT' },
    window: { start: 'starts', size: '1m' },
    into: { engine, table: 'p' },
    audit: { late: { file: 'late.jsonl' }, source: { events, query, ...source }, ...audit },
    ...pipeline,
  };
  return { p };
}

export function append(project: Project, files: { firings?: unknown[]; events?: unknown[]; late?: unknown[] }): void {
  project.append('p.jsonl', files.firings ?? []);
  project.append('events.jsonl', files.events ?? []);
  project.append('late.jsonl', files.late ?? []);
}

/** The log's late events, with times as seconds after ten. */
export function logged(project: Project) {
  const seconds = (column: string) => `extract(epoch FROM ${column})::float8 - ${TEN / 1000}`;
  return project.query(
    'postgres',
    `SELECT record_partition AS partition, record_offset::int AS place, event, ${seconds('event_time')} AS time,
       ${seconds('window_start')} AS starts, ${seconds('window_end')} AS ends, late_ms::float8 / 1000 AS late
     FROM trueup.log_late_events ORDER BY late_event`,
  );
}
