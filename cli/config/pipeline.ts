/** From a pipeline's settings to a Pipeline, with the checks that span several settings. */
import { typeObstacle } from '../../changelog/type-obstacles.js';
import { nameInTable } from '../../changelog/layout.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { auditOf } from './audit.js';
import { formatOf } from './format.js';
import { inputOf } from './input.js';
import { retentionOf, targetOf } from './into.js';
import { notAColumn, under, type Report } from './problems.js';
import { columnsOf } from './read.js';
import type { PipelineSettings as Settings } from './schema.js';
import { sumOf, windowOf } from './window.js';

// The most columns that a Postgres index may have.
const MAX_KEY_COLUMNS = 32;

function checkKey({ key, columns, changelog }: Settings, report: Report): void {
  if (changelog !== 'retract' && key.length === 0)
    report(['key'], `is needed for changelog: ${changelog}. List the columns that identify a row`);
  if (key.length > MAX_KEY_COLUMNS) report(['key'], `has ${key.length} columns. Use at most ${MAX_KEY_COLUMNS}`);
  key.forEach((name, i) => {
    if (key.indexOf(name) < i) report(['key', i], `repeats ${JSON.stringify(name)}. List each column once`);
    if (!columns.has(name)) report(['key', i], `is ${JSON.stringify(name)}, which ${notAColumn(name, columns)}`);
  });
}

/** `report` takes paths from the pipeline down. Once it has been called, the result is not fit to run. */
export function pipelineOf(name: string, settings: Settings, folder: string, report: Report): Omit<Pipeline, 'whereIs'> {
  checkKey(settings, report);
  const { records, interval, hold } = settings.batch;
  const from = inputOf(settings.from, folder, under(report, 'from'));
  const retention = retentionOf(settings, report);
  const into = targetOf(settings, report);
  for (const [column, type] of settings.columns) {
    const obstacle = typeObstacle(type, settings.key.includes(column), into, nameInTable(into, column));
    if (obstacle) report(['columns', column], obstacle);
  }
  const format = formatOf(settings, report);
  const window = windowOf(settings, format, report);
  return {
    name,
    from,
    definition: {
      input: from.kind === 'topic' ? `topic ${from.topic}` : from.kind,
      format,
      changelog: settings.changelog,
      ...sumOf(settings, report),
      ...(settings.window?.merging && window?.end !== undefined && { merging: { start: window.start, end: window.end } }),
      key: settings.key,
      columns: columnsOf(settings, report),
      into,
    },
    onBadRecord: settings.on_bad_record,
    onNewColumn: settings.on_new_column,
    onTruncate: settings.on_truncate,
    ...(retention && { retention }),
    ...(window && { window }),
    batch: {
      ...(records !== undefined && { records }),
      ...(interval !== undefined && { intervalMs: interval }),
      ...(hold !== undefined && { holdMs: hold }),
    },
    audit: auditOf(settings, folder, report),
  };
}
