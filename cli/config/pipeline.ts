/** From a pipeline's settings to a Pipeline, with the checks that span several settings. */
import { resolve } from 'node:path';
import { typeObstacle } from '../../changelog/column-type.js';
import { nameInTable } from '../../changelog/layout.js';
import type { AuditSource, Input, Pipeline } from '../../changelog/pipeline.js';
import { formatOf } from './format.js';
import { retentionOf, targetOf } from './into.js';
import { nearest, type Report } from './problems.js';
import { columnsOf } from './read.js';
import type { PipelineSettings as Settings } from './schema.js';

// The most columns that a Postgres index may have.
const MAX_KEY_COLUMNS = 32;

function inputOf({ from: { topic, start, file, kcat } }: Settings, folder: string, report: Report): Input {
  const given = [topic, file, kcat].filter((it) => it !== undefined);
  if (given.length !== 1) report(['from'], 'needs exactly one of topic, file and kcat');
  if (topic !== undefined) return { kind: 'topic', topic, ...(start !== undefined && { start }) };
  if (start !== undefined) report(['from', 'start'], 'is only for a topic. Remove it: a file is read from its beginning');
  return { kind: kcat === undefined ? 'file' : 'kcat', path: resolve(folder, file ?? kcat ?? '') };
}

function checkKey({ key, columns, changelog }: Settings, report: Report): void {
  if (changelog === 'upsert' && key.length === 0)
    report(['key'], 'is needed for changelog: upsert. List the columns that identify a row');
  if (key.length > MAX_KEY_COLUMNS) report(['key'], `has ${key.length} columns. Use at most ${MAX_KEY_COLUMNS}`);
  key.forEach((name, i) => {
    if (key.indexOf(name) < i) report(['key', i], `repeats ${JSON.stringify(name)}. List each column once`);
    if (columns.has(name)) return;
    const meant = nearest(name, [...columns.keys()]);
    const fix = meant === undefined ? 'Add it to columns' : `Did you mean ${JSON.stringify(meant)}?`;
    report(['key', i], `is ${JSON.stringify(name)}, which is not a column. ${fix}`);
  });
}

function auditSourceOf({ audit }: Settings, report: Report): AuditSource | undefined {
  if (!audit?.source) return undefined;
  const { postgres, clickhouse, query } = audit.source;
  if (postgres !== undefined && clickhouse === undefined) return { engine: 'postgres', url: postgres, query };
  if (clickhouse !== undefined && postgres === undefined) return { engine: 'clickhouse', url: clickhouse, query };
  report(['audit', 'source'], 'needs exactly one of postgres: URL and clickhouse: URL');
  return undefined;
}

/** `report` takes paths from the pipeline down. Once it has been called, the result is not fit to run. */
export function pipelineOf(name: string, settings: Settings, folder: string, report: Report): Omit<Pipeline, 'whereIs'> {
  checkKey(settings, report);
  const { records, interval } = settings.batch;
  const from = inputOf(settings, folder, report);
  const auditSource = auditSourceOf(settings, report);
  const retention = retentionOf(settings, report);
  const into = targetOf(settings, report);
  for (const [column, type] of settings.columns) {
    const obstacle = typeObstacle(type, settings.key.includes(column), into, nameInTable(into, column));
    if (obstacle) report(['columns', column], obstacle);
  }
  return {
    name,
    from,
    definition: {
      input: from.kind === 'topic' ? `topic ${from.topic}` : from.kind,
      format: formatOf(settings, report),
      changelog: settings.changelog,
      key: settings.key,
      columns: columnsOf(settings, report),
      into,
    },
    onBadRecord: settings.on_bad_record,
    onNewColumn: settings.on_new_column,
    onTruncate: settings.on_truncate,
    ...(retention && { retention }),
    batch: { ...(records !== undefined && { records }), ...(interval !== undefined && { intervalMs: interval }) },
    ...(auditSource && { auditSource }),
  };
}
