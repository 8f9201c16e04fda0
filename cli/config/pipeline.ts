/** From a pipeline's settings to a Pipeline, with the checks that span several settings. */
import { resolve } from 'node:path';
import type { z } from 'zod';
import { defaultMode, type AuditSource, type Input, type Pipeline, type Target } from '../../changelog/pipeline.js';
import { formatOf } from './format.js';
import { judgeColumnName, judgeTableName } from './names.js';
import { nearest, type Report } from './problems.js';
import type { PIPELINE } from './schema.js';

type Settings = z.output<typeof PIPELINE>;

// The most columns that a Postgres index may have.
const MAX_KEY_COLUMNS = 32;

function inputOf({ from: { topic, start, file, kcat } }: Settings, folder: string, report: Report): Input {
  const given = [topic, file, kcat].filter((it) => it !== undefined);
  if (given.length !== 1) report(['from'], 'needs exactly one of topic, file and kcat');
  if (topic !== undefined) return { kind: 'topic', topic, ...(start !== undefined && { start }) };
  if (start !== undefined) report(['from', 'start'], 'is only for a topic. Remove it: a file is read from its beginning');
  return { kind: kcat === undefined ? 'file' : 'kcat', path: resolve(folder, file ?? kcat ?? '') };
}

function checkColumns({ columns, into }: Settings, report: Report): void {
  for (const name of columns.keys()) {
    const problem = judgeColumnName(name, into.engine);
    if (problem) report(['columns', name], problem);
    const whole = /^(.*)\.(null|size)$/s.exec(name)?.[1];
    if (into.engine === 'clickhouse' && whole !== undefined && columns.has(whole)) {
      report(['columns', name], `is ClickHouse's name for a part of the column ${whole}. Rename the field in the job`);
    }
  }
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

function targetOf({ into, changelog, key }: Settings, report: Report): Target {
  const problem = judgeTableName(into.table);
  if (problem) report(['into', 'table'], problem);
  const usual = defaultMode(into.engine, changelog, key.length > 0);
  const { engine, table, mode = usual } = into;
  if (mode === 'upsert' && changelog === 'retract' && key.length === 0) {
    report(['into', 'mode'], 'is upsert, which needs a key. Set key, or remove mode');
  } else if (mode !== usual && !(engine === 'postgres' && changelog === 'retract')) {
    report(['into', 'mode'], `is ${mode}, which is not built yet for changelog: ${changelog} on ${engine}. Use ${usual}`);
  }
  return { engine, table, mode };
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
export function pipelineOf(name: string, settings: Settings, folder: string, report: Report): Pipeline {
  checkColumns(settings, report);
  checkKey(settings, report);
  const { records, interval } = settings.batch;
  const from = inputOf(settings, folder, report);
  const auditSource = auditSourceOf(settings, report);
  return {
    name,
    from,
    definition: {
      input: from.kind === 'topic' ? `topic ${from.topic}` : from.kind,
      format: formatOf(settings, report),
      changelog: settings.changelog,
      key: settings.key,
      columns: [...settings.columns].map(([column, type]) => ({ name: column, type })),
      into: targetOf(settings, report),
    },
    onBadRecord: settings.on_bad_record,
    onNewColumn: settings.on_new_column,
    batch: { ...(records !== undefined && { records }), ...(interval !== undefined && { intervalMs: interval }) },
    ...(auditSource && { auditSource }),
  };
}
