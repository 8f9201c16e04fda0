/** The settings of `audit`, with the checks that span them and the columns. */
import * as z from 'zod';
import type { AuditPlan, Scope, Tolerance } from '../../changelog/audit-plan.js';
import { typeName } from '../../changelog/column-type.js';
import { AUDIT_SOURCE, auditSourceOf, LATE } from './audit-source.js';
import { notAColumn, under, type Report } from './problems.js';
import { SCHEDULE, scheduleOf } from './schedule.js';
import type { PipelineSettings } from './schema.js';
import { named, section } from './sections.js';
import { count, duration, oneOf, span, text } from './values.js';

const scope = section({
  column: text.describe('The date or time by which rows are in scope'),
  last: span.describe('How long a stretch is audited, such as 24h'),
  settle: span.optional().describe('How long ago that stretch ends, such as 10m'),
});

const amount = z.number('must be a number, such as 0.001 or 1e-9').min(0, 'must not be below zero');

const tolerance = section({
  absolute: amount.default(0).describe('By how much the value may differ'),
  relative: amount.lt(1, 'is a fraction of the value, so it must be below 1').default(0).describe('By what fraction of itself'),
});

const UNSETTLED = 'must be a number of keys, such as 100, or a share of them, such as 1%';

const autoRepair = section({
  max_rows: count.describe('The most keys that one repair may mend. If an audit finds more, none is mended'),
  causes: z
    .array(oneOf(['sink', 'job', 'late']), 'must be a list, such as [sink, late]')
    .min(1, 'is empty. List any of sink, job and late')
    .default(['sink'])
    .describe('Which causes are repaired'),
});

export const AUDIT = section({
  ...SCHEDULE,
  source: AUDIT_SOURCE.optional().describe('The query that recomputes the result, and where it runs'),
  late: LATE.optional().describe("The job's side output of events that came too late, such as { topic: NAME }"),
  scope: scope.optional().describe('Bounds an audit to a stretch of time'),
  tolerance: named(tolerance, 'tolerances')
    .optional()
    .describe('By column, how far a number may be from the source, such as total: { relative: 1e-9 }'),
  patience: duration.prefault('2m').describe('How long the job may lag behind its source'),
  max_unsettled: z
    .union([z.int(UNSETTLED).min(0, UNSETTLED), z.string(UNSETTLED).regex(/^(100|\d{1,2}(\.\d+)?) ?%$/, UNSETTLED)], UNSETTLED)
    .default('1%')
    .describe('How many keys may still be changing in an audit that says match'),
  auto_repair: autoRepair.optional().describe('Repairs what a scheduled audit finds'),
  keep: span.optional().describe('How long the audit log keeps a run, such as 90d. For ever by default'),
});

function scopeOf({ audit: { scope }, columns, window, format }: PipelineSettings, report: Report): Scope | undefined {
  const isInKey = typeof format !== 'string' && format.windowed !== undefined;
  if (!scope) return undefined;
  const { column, last: lastMs, settle: settleMs = 0 } = scope;
  const type = columns.get(column);
  if (!type) report(['audit', 'scope', 'column'], `is ${JSON.stringify(column)}, which ${notAColumn(column, columns)}`);
  else if (type.kind !== 'date' && type.kind !== 'timestamp')
    report(['audit', 'scope', 'column'], 'must name a DATE or TIMESTAMP column');
  if (!window && !isInKey) return { column, lastMs, settleMs };
  if (window?.size === undefined) {
    report(
      ['audit', 'scope'],
      'takes whole windows, so it needs their length. Set window.size. Sessions have none, and cannot be scoped',
    );
  } else if (column !== window.start && column !== window.end) {
    report(['audit', 'scope', 'column'], `must be an edge of the window, so that whole windows are audited. Use ${window.start}`);
  }
  return { column, lastMs, settleMs, window: { sizeMs: window?.size ?? 1, edge: column === window?.end ? 'end' : 'start' } };
}

function tolerancesOf({ audit, columns, key }: PipelineSettings, report: Report): ReadonlyMap<string, Tolerance> {
  if (!audit.tolerance) return new Map();
  if (!audit.source) report(['tolerance'], 'applies only against a source. Set audit.source, or remove it');
  if (key.length === 0) report(['tolerance'], 'needs a key, to tell which row of the source a row is near to. Set key');
  for (const [name, { absolute, relative }] of audit.tolerance) {
    const [path, type] = [['tolerance', name], columns.get(name)];
    if (!type) report(path, notAColumn(name, columns));
    else if (key.includes(name)) report(path, 'is in the key, which must be equal. Remove it');
    else if (!['float', 'decimal', 'integer'].includes(type.kind)) report(path, `is ${typeName(type)}, not a number. Remove it`);
    else if (absolute === 0 && relative === 0) report(path, 'allows nothing. Set absolute or relative above zero');
  }
  return audit.tolerance;
}

export function auditOf(settings: PipelineSettings, folder: string, reportInPipeline: Report): AuditPlan {
  const { audit } = settings;
  const report = under(reportInPipeline, 'audit');
  const { max_unsettled: most, auto_repair: repair } = audit;
  const schedule = scheduleOf(audit, report);
  if (repair && !schedule) report(['auto_repair'], 'follows scheduled audits. Set audit.every or audit.cron');
  if (repair?.causes.includes('job') && !audit.source)
    report(['auto_repair', 'causes'], 'has job, whose corrections come from a source. Set audit.source');
  if (repair?.causes.includes('late') && !audit.late)
    report(['auto_repair', 'causes'], 'has late, which only a side output can show. Set audit.late, or list job');
  if (audit.late && !audit.source?.events)
    report(['late'], "is left out of the job's raw input, so it needs that. Set audit.source.events, or remove it");
  const around = { folder, hasScope: audit.scope !== undefined, engine: settings.into.engine, late: audit.late };
  return {
    source: audit.source && auditSourceOf(audit.source, around, report),
    scope: scopeOf(settings, reportInPipeline),
    tolerance: tolerancesOf(settings, report),
    patienceMs: audit.patience,
    maxUnsettled: typeof most === 'number' ? { keys: most } : { share: parseFloat(most) / 100 },
    schedule,
    autoRepair: repair && { causes: repair.causes, maxRows: repair.max_rows },
    webhook: audit.webhook,
    keepMs: audit.keep,
  };
}
