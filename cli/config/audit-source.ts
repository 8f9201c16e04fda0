/** The settings of `audit.source`, with the checks that span them. */
import type * as z from 'zod';
import type { AuditSource, Events } from '../../changelog/audit-plan.js';
import { typeObstacle } from '../../changelog/type-obstacles.js';
import type { Engine } from '../../changelog/pipeline.js';
import { queryObstacle, usesPeriod } from '../../changelog/source-query.js';
import { isTimeType } from '../../changelog/window.js';
import { from, inputOf, reading } from './input.js';
import { judgeColumnName, judgeFieldName } from './names.js';
import { listed, notAColumn, under, type Report } from './problems.js';
import { columnsOf } from './read.js';
import { named, section } from './sections.js';
import { clickhouseUrl, columnType, duration, postgresUrl, text } from './values.js';

const EVENTS = section({
  from: from.describe('Where the events are: one of { topic: NAME }, { file: PATH } and { kcat: PATH }'),
  columns: named(columnType, 'types').describe('The name and Flink SQL type of each field that the query reads'),
  read: named(reading, 'settings').optional().describe("By column, what its bytes do not say, as in a pipeline's read"),
  time: text.optional().describe("The column with an event's time. By default the only TIMESTAMP"),
});

export const LATE = section({
  ...from.shape,
  time: text.optional().describe("The column with a late event's time. By default that of audit.source.events"),
});

export const AUDIT_SOURCE = section({
  postgres: postgresUrl.optional().describe("The URL of the Postgres that the job's input came from"),
  clickhouse: clickhouseUrl.optional().describe("The URL of the ClickHouse that the job's input came from"),
  events: EVENTS.optional().describe("The job's raw input, as flat JSON rows. The query reads them as the table events"),
  query: text.describe("The SQL that recomputes the result. Its columns are matched to the pipeline's by name"),
  timeout: duration.prefault('10m').describe('How long the query may take'),
});

interface Surroundings {
  readonly folder: string;
  readonly hasScope: boolean;
  /** The pipeline's. */
  readonly engine: Engine;
  readonly late?: z.output<typeof LATE>;
}

function timeOf({ columns, time: own }: z.output<typeof EVENTS>, { late }: Surroundings, report: Report): string | undefined {
  const [time, path] = late?.time === undefined ? [own, ['source', 'events', 'time']] : [late.time, ['late', 'time']];
  if (time === undefined) {
    const times = [...columns].flatMap(([name, { kind }]) => (kind === 'timestamp' ? [name] : []));
    const choice =
      times.length > 0 ? `Set time to ${listed(times, 'or')}` : "Name it in time, and list it in the events' columns";
    if (late && times.length !== 1) report(['late'], `needs to know the column with an event's time. ${choice}`);
    return times.length === 1 ? times[0] : undefined;
  }
  const type = columns.get(time);
  if (own !== undefined && own !== time) report(path, `is ${time}, and audit.source.events.time is ${own}. Keep one`);
  if (!type) report(path, `is ${JSON.stringify(time)}, which ${notAColumn(time, columns)}`);
  else if (!isTimeType(type)) report(path, 'must name a TIMESTAMP, a DATE, or a BIGINT of epoch milliseconds');
  return time;
}

function eventsOf(settings: z.output<typeof EVENTS>, around: Surroundings, reportInAudit: Report): Events {
  const { folder, engine, late } = around;
  const report = under(reportInAudit, 'source', 'events');
  for (const [name, type] of settings.columns) {
    const misnamed = judgeColumnName(name, engine);
    const problem =
      judgeFieldName(name) ??
      (misnamed && `${misnamed}. Give it another, and name the field with read.path`) ??
      typeObstacle(type, false, { engine, mode: 'sign' });
    if (problem) report(['columns', name], problem);
  }
  const time = timeOf(settings, around, reportInAudit);
  return {
    from: inputOf(settings.from, folder, under(report, 'from')),
    columns: columnsOf({ ...settings, format: 'json' }, report),
    ...(time !== undefined && { time }),
    ...(late && { late: inputOf(late, folder, under(reportInAudit, 'late')) }),
  };
}

/** `reportInAudit` takes paths from `audit` down. */
export function auditSourceOf(
  { postgres, clickhouse, events, query, timeout: timeoutMs }: z.output<typeof AUDIT_SOURCE>,
  around: Surroundings,
  reportInAudit: Report,
): AuditSource | undefined {
  const report = under(reportInAudit, 'source');
  if ([postgres, clickhouse, events].filter((it) => it !== undefined).length !== 1) {
    report([], 'needs exactly one of postgres: URL, clickhouse: URL and events: { from, columns }');
    return undefined;
  }
  const engine = events ? around.engine : postgres === undefined ? 'clickhouse' : 'postgres';
  const obstacle = queryObstacle(query, engine);
  if (obstacle) report(['query'], obstacle);
  else if (!around.hasScope && usesPeriod(query, engine))
    report(['query'], 'uses :from or :to, which stand for the edges of audit.scope. Set that, or take them out');
  if (!events) return { engine, url: postgres ?? clickhouse ?? '', query, timeoutMs };
  return { events: eventsOf(events, around, reportInAudit), query, timeoutMs };
}
