/** The two data sources, and queries of them. The uids are those of grafana/datasources/trueup.yml. */
import type { Builder, Dataquery } from '@grafana/grafana-foundation-sdk/cog';
import type { DataSourceRef } from '@grafana/grafana-foundation-sdk/common';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';

export const LEDGER: DataSourceRef = { type: 'grafana-postgresql-datasource', uid: 'trueup-ledger' };
export const PROMETHEUS: DataSourceRef = { type: 'prometheus', uid: 'trueup-prometheus' };

export interface Query {
  readonly datasource: DataSourceRef;
  target(refId: string): Builder<Dataquery>;
}

const unindented = (text: string): string => text.trim().replace(/\n\s+/g, '\n');

/** The SDK has no builder for SQL. A `time_series` needs a column named time, in rising order. */
export function sql(text: string, format: 'table' | 'time_series' = 'table'): Query {
  const query = { datasource: LEDGER, editorMode: 'code', rawQuery: true, rawSql: unindented(text), format };
  return { datasource: LEDGER, target: (refId) => ({ build: () => ({ refId, ...query, _implementsDataqueryVariant() {} }) }) };
}

function promql(expr: string, finish: (query: DataqueryBuilder) => DataqueryBuilder): Query {
  return {
    datasource: PROMETHEUS,
    target: (refId) => finish(new DataqueryBuilder().refId(refId).datasource(PROMETHEUS).expr(unindented(expr))),
  };
}

export const overTime = (expr: string, legend = '{{pipeline}}'): Query => promql(expr, (it) => it.range().legendFormat(legend));

/** At the range's end. The last value of a series would go on showing a worker that has gone. */
export const present = (expr: string, legend = '{{pipeline}}'): Query => promql(expr, (it) => it.instant().legendFormat(legend));

export const presentRows = (expr: string): Query => promql(expr, (it) => it.instant().format(PromQueryFormat.Table));
