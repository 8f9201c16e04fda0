/** The settings of `audit.source`, with the checks that span them. */
import type * as z from 'zod';
import type { AuditSource, Events } from '../../changelog/audit-plan.js';
import { typeObstacle } from '../../changelog/column-type.js';
import type { Engine } from '../../changelog/pipeline.js';
import { queryObstacle, usesPeriod } from '../../changelog/source-query.js';
import { from, inputOf, reading } from './input.js';
import { judgeColumnName, judgeFieldName } from './names.js';
import type { Report } from './problems.js';
import { columnsOf } from './read.js';
import { named, section } from './sections.js';
import { clickhouseUrl, columnType, duration, postgresUrl, text } from './values.js';

const EVENTS = section({
  from: from.describe('Where the events are: one of { topic: NAME }, { file: PATH } and { kcat: PATH }'),
  columns: named(columnType, 'types').describe('The name and Flink SQL type of each field that the query reads'),
  read: named(reading, 'settings').optional().describe("By column, what its bytes do not say, as in a pipeline's read"),
});

export const AUDIT_SOURCE = section({
  postgres: postgresUrl.optional().describe("The URL of the Postgres that the job's input came from"),
  clickhouse: clickhouseUrl.optional().describe("The URL of the ClickHouse that the job's input came from"),
  events: EVENTS.optional().describe("The job's raw input, as flat JSON rows. The query reads them as the table events"),
  query: text.describe("The SQL that recomputes the result. Its columns are matched to the pipeline's by name"),
  timeout: duration.prefault('10m').describe('How long the query may take'),
});

function eventsOf(settings: z.output<typeof EVENTS>, folder: string, engine: Engine, report: Report): Events {
  for (const [name, type] of settings.columns) {
    const misnamed = judgeColumnName(name, engine);
    const problem =
      judgeFieldName(name) ??
      (misnamed && `${misnamed}. Give it another, and name the field with read.path`) ??
      typeObstacle(type, false, { engine, mode: 'sign' });
    if (problem) report(['columns', name], problem);
  }
  return { from: inputOf(settings.from, folder, report), columns: columnsOf({ ...settings, format: 'json' }, report) };
}

/** `engine` is the pipeline's. `report` takes paths from `audit.source` down. */
export function auditSourceOf(
  { postgres, clickhouse, events, query, timeout: timeoutMs }: z.output<typeof AUDIT_SOURCE>,
  { folder, hasScope, engine: own }: { readonly folder: string; readonly hasScope: boolean; readonly engine: Engine },
  report: Report,
): AuditSource | undefined {
  if ([postgres, clickhouse, events].filter((it) => it !== undefined).length !== 1) {
    report([], 'needs exactly one of postgres: URL, clickhouse: URL and events: { from, columns }');
    return undefined;
  }
  const engine = events ? own : postgres === undefined ? 'clickhouse' : 'postgres';
  const obstacle = queryObstacle(query, engine);
  if (obstacle) report(['query'], obstacle);
  else if (!hasScope && usesPeriod(query, engine))
    report(['query'], 'uses :from or :to, which stand for the edges of audit.scope. Set that, or take them out');
  if (!events) return { engine, url: postgres ?? clickhouse ?? '', query, timeoutMs };
  const within: Report = (path, predicate) => report(['events', ...path], predicate);
  return { events: eventsOf(events, folder, engine, within), query, timeoutMs };
}
