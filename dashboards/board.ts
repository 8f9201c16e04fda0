/** What the two dashboards share. */
import type { DataSourceRef } from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';

/** `names` is the query that lists the pipelines. */
export function board(title: string, datasource: DataSourceRef, names: string): dashboard.DashboardBuilder {
  const pipeline = new dashboard.QueryVariableBuilder('pipeline')
    .label('Pipeline')
    .datasource(datasource)
    .query(names)
    // At every refresh, or "All" on a wall screen would never take in a new pipeline.
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .current({ text: 'All', value: '$__all' })
    .allowCustomValue(false);
  const other = new dashboard.DashboardLinkBuilder('trueup').type(dashboard.DashboardLinkType.Dashboards).tags(['trueup']);
  return new dashboard.DashboardBuilder(`trueup: ${title}`)
    .uid(`trueup-${title.toLowerCase()}`)
    .tags(['trueup'])
    .time({ from: 'now-6h', to: 'now' })
    .refresh('30s')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(other.keepTime(true))
    .withVariable(pipeline);
}

/** Opens Correctness on one pipeline, which `name` gives in the syntax of Grafana's data links. */
export function toWrongRows(name: string): dashboard.DashboardLinkBuilder[] {
  return [new dashboard.DashboardLinkBuilder('Its wrong rows').url(`/d/trueup-correctness?var-pipeline=\${${name}}`)];
}
