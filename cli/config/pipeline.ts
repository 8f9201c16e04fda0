/** From a pipeline's settings to a Pipeline, with the checks that span several settings. */
import { typeObstacle } from '../../changelog/column-type.js';
import { nameInTable } from '../../changelog/layout.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { auditOf } from './audit.js';
import { formatOf } from './format.js';
import { inputOf } from './input.js';
import { retentionOf, targetOf } from './into.js';
import { notAColumn, type Report } from './problems.js';
import { columnsOf } from './read.js';
import type { PipelineSettings as Settings } from './schema.js';

// The most columns that a Postgres index may have.
const MAX_KEY_COLUMNS = 32;

function checkKey({ key, columns, changelog }: Settings, report: Report): void {
  if (changelog === 'upsert' && key.length === 0)
    report(['key'], 'is needed for changelog: upsert. List the columns that identify a row');
  if (key.length > MAX_KEY_COLUMNS) report(['key'], `has ${key.length} columns. Use at most ${MAX_KEY_COLUMNS}`);
  key.forEach((name, i) => {
    if (key.indexOf(name) < i) report(['key', i], `repeats ${JSON.stringify(name)}. List each column once`);
    if (!columns.has(name)) report(['key', i], `is ${JSON.stringify(name)}, which ${notAColumn(name, columns)}`);
  });
}

/** `report` takes paths from the pipeline down. Once it has been called, the result is not fit to run. */
export function pipelineOf(name: string, settings: Settings, folder: string, report: Report): Omit<Pipeline, 'whereIs'> {
  checkKey(settings, report);
  const { records, interval } = settings.batch;
  const from = inputOf(settings.from, folder, report);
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
    audit: auditOf(settings, folder, report),
  };
}
