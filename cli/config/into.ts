/** From a pipeline's `into` to a Target, with the checks that span it, the key and the columns. */
import { defaultMode, type Retention, type Target } from '../../changelog/pipeline.js';
import { judgeColumnName, judgeTableName } from './names.js';
import type { Report } from './problems.js';
import type { PipelineSettings } from './schema.js';

function checkColumns({ columns, into }: PipelineSettings, report: Report): void {
  for (const name of columns.keys()) {
    const problem = judgeColumnName(name, into.engine);
    if (problem) report(['columns', name], problem);
    const whole = /^(.*)\.(null|size)$/s.exec(name)?.[1];
    if (into.engine === 'clickhouse' && whole !== undefined && columns.has(whole)) {
      report(['columns', name], `is ClickHouse's name for a part of the column ${whole}. Rename the field in the job`);
    }
  }
}

export function targetOf(settings: PipelineSettings, report: Report): Target {
  const { into, changelog, key } = settings;
  checkColumns(settings, report);
  const problem = judgeTableName(into.table);
  if (problem) report(['into', 'table'], problem);
  const { engine, table, mode = defaultMode(into.engine, changelog, key.length > 0) } = into;
  if (mode === 'upsert' && changelog === 'retract' && key.length === 0) {
    report(['into', 'mode'], 'is upsert, which needs a key. Set key, or remove mode');
  }
  return { engine, table, mode };
}

export function retentionOf({ into: { retention }, columns }: PipelineSettings, report: Report): Retention | undefined {
  if (!retention) return undefined;
  const kind = columns.get(retention.column)?.kind;
  if (kind !== 'date' && kind !== 'timestamp') report(['into', 'retention', 'column'], 'must name a DATE or TIMESTAMP column');
  return { column: retention.column, keepMs: retention.keep };
}
