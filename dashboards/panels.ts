/** How the panels look. Only a value that is named here or by a dashboard is green, so that no data never is. */
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { PanelBuilder as Stat } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as Table } from '@grafana/grafana-foundation-sdk/table';
import { PanelBuilder as TimeSeries } from '@grafana/grafana-foundation-sdk/timeseries';
import type { Query } from './queries.js';

export const GREY = '#6e7079';
export const CAUSE_COLORS = { sink: 'red', rejected: 'orange', job: 'purple', late: 'blue' };

const fixed = (color: string) => new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.Fixed).fixedColor(color);

function filled<Panel extends Stat | Table | TimeSeries>(panel: Panel, title: string, help: string, queries: Query[]): Panel {
  panel.title(title).description(help).datasource(queries[0].datasource);
  panel.targets(queries.map((query, index) => query.target('ABCDEF'[index])));
  return panel;
}

/** Gives each value a colour, and perhaps other words. */
export function looks(values: Record<string, dashboard.ValueMappingResult>): dashboard.ValueMapping[] {
  return [{ type: dashboard.MappingType.ValueToText, options: values }];
}

/** A tile for each series. */
export function tiles(title: string, help: string, query: Query): Stat {
  return filled(new Stat(), title, help, [query])
    .height(5)
    .reduceOptions(new common.ReduceDataOptionsBuilder().calcs(['last']))
    .textMode(common.BigValueTextMode.ValueAndName)
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(common.BigValueColorMode.Background)
    .colorScheme(fixed(GREY));
}

/** A tile for each row, which shows one column and is named by the other. */
export function rowTiles(title: string, help: string, column: string, query: Query): Stat {
  const eachRow = new common.ReduceDataOptionsBuilder().values(true).limit(1000).fields(`/^${column}$/`);
  return tiles(title, help, query).reduceOptions(eachRow);
}

export function table(title: string, help: string, query: Query): Table {
  return filled(new Table(), title, help, [query]).span(24).height(8).minWidth(80).inspect(true).colorScheme(fixed('text'));
}

/** For a table's column. */
export function coloredCells(mappings: dashboard.ValueMapping[]): dashboard.DynamicConfigValue[] {
  return [
    { id: 'mappings', value: mappings },
    { id: 'custom.cellOptions', value: { type: common.TableCellDisplayMode.ColorText } },
  ];
}

export function lines(title: string, help: string, unit: string, ...queries: Query[]): TimeSeries {
  return filled(new TimeSeries(), title, help, queries)
    .span(8)
    .height(8)
    .unit(unit)
    .min(0)
    .legend(new common.VizLegendOptionsBuilder().showLegend(true))
    .tooltip(new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending));
}

/** For what happens now and then. A line would join two audits across a time that had none. */
export function bars(title: string, help: string, query: Query, colors: Record<string, string> = {}): TimeSeries {
  const panel = lines(title, help, 'short', query)
    .span(12)
    .decimals(0)
    .maxDataPoints(100)
    .interval('1m')
    .drawStyle(common.GraphDrawStyle.Bars)
    .fillOpacity(80)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal).group('A'));
  for (const [name, color] of Object.entries(colors)) panel.overrideByName(name, [{ id: 'color', value: fixed(color).build() }]);
  return panel;
}
