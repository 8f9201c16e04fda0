/** From a pipeline's `into` to a Target, with the checks that span it, the key and the columns. */
import { bareName, listItems, namesIn } from '../../changelog/expressions.js';
import { columnsRead, INTERNAL_COLUMNS, INTERNAL_PREFIX, layoutOf, type Layout } from '../../changelog/layout.js';
import { defaultMode, type Retention, type Target } from '../../changelog/pipeline.js';
import { judgeColumnName, judgeFieldName, judgeTableName, RESERVED, wholeOf } from './names.js';
import { nearest, type Report } from './problems.js';
import type { PipelineSettings } from './schema.js';

function checkNames({ columns, into }: PipelineSettings, layout: Layout, report: Report): void {
  const fields = [...columns.keys()];
  const known = [...fields, ...INTERNAL_COLUMNS, ...INTERNAL_COLUMNS.map((name) => INTERNAL_PREFIX + name)];
  const names = layout.columns.map(({ name }) => name);
  const internal = Object.values(layout.internal);
  const all = [...names, ...internal];
  const judge = (name: string): string | undefined => {
    const whole = wholeOf(name);
    const isPart = into.engine === 'clickhouse' && whole !== undefined && all.includes(whole);
    return isPart ? `is ClickHouse's name for a part of the column ${whole}` : judgeColumnName(name, into.engine);
  };

  for (const field of fields) {
    const problem = judgeFieldName(field);
    if (problem) report(['columns', field], problem);
    if (problem || into.rename?.has(field)) continue;
    // An internal name that is not the default one is reported where it is given.
    const fault = INTERNAL_COLUMNS.includes(field) && internal.includes(field) ? RESERVED : judge(field);
    if (fault) report(['columns', field], `${fault}. Give it another in the table, with into.rename`);
  }
  for (const [from, to] of into.rename ?? []) {
    const path = ['into', 'rename', from];
    const problem = judge(to);
    if (!known.includes(from)) {
      const meant = nearest(from, known);
      report(
        path,
        `is not a column. ${meant ? `Did you mean ${JSON.stringify(meant)}?` : 'Write it as FIELD: NAME_IN_THE_TABLE'}`,
      );
    } else if (problem) report(path, `gives a column that ${problem}. Choose another`);
    else if (all.indexOf(to) !== all.lastIndexOf(to)) report(path, `gives the name ${to} to a second column. Choose another`);
  }
}

function checkKeyPart(layout: Layout, setting: string, part: string, report: Report): void {
  const { key, into, columns, internal } = layout;
  const path = ['into', setting];
  const names = columns.map(({ name }) => name);
  const strangers = names.includes(part) ? [] : namesIn(part).columns.filter((name) => !names.includes(name));
  const [old, now] = into.rename?.find(([from]) => strangers.includes(from)) ?? [];
  const own = strangers.find((name) => Object.values(internal).includes(name));
  const outsider = into.mode === 'upsert' && columnsRead(layout, part).find((name) => !key.includes(name));
  if (old) report(path, `reads ${old}, which the table calls ${now}. Write that`);
  else if (own) {
    if (own !== internal.hash || into.mode !== 'sign' || setting !== 'order_by')
      report(path, `reads ${own}, which is trueup's own. Remove it`);
  } else if (outsider) {
    const harm = "so a key's rows would not replace each other";
    report(path, `reads ${outsider}, which is not in the key, ${harm}. Use only key columns, or set mode: sign`);
  } else if (strangers.includes(part) && !into.isUsers) {
    const meant = nearest(part, names);
    report(path, `has ${part}, which is not a column. ${meant ? `Did you mean ${JSON.stringify(meant)}?` : 'Add it to columns'}`);
  }
}

function checkKeys(layout: Layout, report: Report): void {
  const { engine, orderBy = [], partitionBy } = layout.into;
  for (const [setting, parts] of Object.entries({ order_by: orderBy, partition_by: partitionBy ? [partitionBy] : [] })) {
    if (engine === 'clickhouse') for (const part of parts) checkKeyPart(layout, setting, part, report);
    else if (parts.length > 0)
      report(
        ['into', setting],
        'is only for ClickHouse. Remove it. To index or partition the table, make it yourself and set create: false',
      );
  }
}

export function targetOf(settings: PipelineSettings, report: Report): Target {
  const { into, changelog, key } = settings;
  const problem = judgeTableName(into.table);
  if (problem) report(['into', 'table'], problem);
  const { engine, table, mode = defaultMode(into.engine, changelog, key.length > 0) } = into;
  if (mode === 'upsert' && changelog === 'retract' && key.length === 0) {
    report(['into', 'mode'], 'is upsert, which needs a key. Set key, or remove mode');
  }
  // Sorted, since the ledger compares definitions as text.
  const rename = [...(into.rename ?? [])].sort(([a], [b]) => (a < b ? -1 : 1));
  const columns = [...settings.columns].map(([name, type]) => ({ name, type }));
  const isColumn = (part: string): boolean => settings.columns.has(part) || rename.some(([, to]) => to === part);
  const orderBy = [into.order_by ?? []]
    .flat()
    .flatMap((it) => (isColumn(it) ? [it] : listItems(it).map((part) => bareName(part) ?? part)));
  const target: Target = {
    engine,
    table,
    mode,
    ...(!into.create && { isUsers: true }),
    ...(rename.length > 0 && { rename }),
    ...(orderBy.length > 0 && { orderBy }),
    ...(into.partition_by !== undefined && { partitionBy: into.partition_by }),
    ...(into.retention && { agesBy: into.retention.column }),
  };
  const layout = layoutOf({ key, columns, into: target });
  checkNames(settings, layout, report);
  checkKeys(layout, report);
  return target;
}

export function retentionOf({ into: { retention }, columns }: PipelineSettings, report: Report): Retention | undefined {
  if (!retention) return undefined;
  const kind = columns.get(retention.column)?.kind;
  if (kind !== 'date' && kind !== 'timestamp') report(['into', 'retention', 'column'], 'must name a DATE or TIMESTAMP column');
  return { column: retention.column, keepMs: retention.keep };
}
