/** What Grafana does between a dashboard and a data source. Any variable or macro that it does not know is an error. */
import { queryPostgres } from '../servers/index.js';
import type { PrometheusServer } from '../servers/prometheus.js';
import type { Dashboard, Panel, Target } from './shipped.js';

const RANGE_SECONDS = 6 * 3600;

export type Row = Record<string, unknown>;
export type Variables = Record<string, string[]>;
export interface Viewer {
  /** The URL of the ledger, as the dashboards' role. */
  ledger: string;
  prometheus: PrometheusServer;
  /** The end of the time range. */
  at: Date;
}

export function fillSql(text: string, variables: Variables, at: Date): string {
  const [from, to] = [new Date(at.getTime() - RANGE_SECONDS * 1000), at].map((it) => `'${it.toISOString()}'`);
  const macros: Record<string, (...args: string[]) => string> = {
    __timeFrom: () => from,
    __timeFilter: (column) => `${column} BETWEEN ${from} AND ${to}`,
    __timeGroupAlias: (column, step) => `floor(extract(epoch from ${column})/${parseInt(step)})*${parseInt(step)} AS "time"`,
  };
  const quoted = (value: string) => `'${value.replaceAll("'", "''").replaceAll('"', '\\"')}'`;
  return text
    .replace(/\$\{(\w+):sqlstring\}/g, (_, name) => variables[name].map(quoted).join(','))
    .replaceAll('$__interval', `${RANGE_SECONDS}s`)
    .replace(/\$(\w+)\(([^)]*)\)/g, (_, name, args: string) => macros[name](...args.split(',').map((it) => it.trim())));
}

function fillPromql(text: string, { pipeline }: Variables): string {
  const names = pipeline.map((it) => it.replaceAll('.', '\\\\.'));
  const filled = text
    .replaceAll('$pipeline', names.length === 1 ? names[0] : `(${names.join('|')})`)
    .replace(/\$__(range|rate_interval)/g, `${RANGE_SECONDS}s`);
  if (filled.includes('$')) throw new Error(`An unknown variable in ${filled}`);
  return filled;
}

export interface Series {
  metric: Record<string, string>;
  value?: [number, string];
  values?: [number, string][];
}

/** Each series with its value at the range's end. */
export async function askPromql({ prometheus, at }: Viewer, query: string, instant = true) {
  const end = at.getTime() / 1000;
  const range = { start: new Date(at.getTime() - 60_000).toISOString(), end: at.toISOString(), step: '15' };
  const { result } = await prometheus.ask<{ result: Series[] }>(instant ? 'query' : 'query_range', {
    query,
    ...(instant ? { time: at.toISOString() } : range),
  });
  return result.flatMap(({ metric, value, values = [value!] }) =>
    values.filter(([time]) => Math.abs(time - end) < 1).map(([, last]) => ({ labels: metric, value: Number(last) })),
  );
}

async function askSql({ ledger, at }: Viewer, { rawSql = '', format }: Target, variables: Variables): Promise<Row[]> {
  const rows = await queryPostgres<Row>(ledger, fillSql(rawSql, variables, at));
  // Grafana converts a series' values to floats, and needs its times to rise.
  if (format === 'time_series' && rows.some(({ time }, index) => !(Number(time) >= Number(rows[index - 1]?.time ?? 0)))) {
    throw new Error(`No rising time in ${rawSql}`);
  }
  return rows;
}

/** A panel's rows. Prometheus's series are one row, of each legend's value or the text that the panel maps it to. */
export async function show(viewer: Viewer, panel: Panel, variables: Variables): Promise<Row[]> {
  const [first] = panel.targets;
  if (first.rawSql) return (await Promise.all(panel.targets.map((it) => askSql(viewer, it, variables)))).flat();
  const words = panel.fieldConfig.defaults.mappings?.[0].options ?? {};
  const [rows, legends] = [[] as Row[], {} as Row];
  for (const { expr = '', instant, legendFormat = '', format } of panel.targets) {
    for (const { labels, value } of await askPromql(viewer, fillPromql(expr, variables), instant)) {
      const legend = legendFormat.replace(/\{\{(\w+)\}\}/g, (_, name) => labels[name]);
      if (format === 'table') rows.push(labels);
      else if (legend in legends) throw new Error(`${panel.title} has two series named ${legend}.`);
      else legends[legend] = words[value]?.text ?? value;
    }
  }
  return Object.keys(legends).length > 0 ? [...rows, legends] : rows;
}

/** Each variable's value when the dashboard is opened: All, or its default. */
export async function openVariables(viewer: Viewer, { templating }: Dashboard): Promise<Variables> {
  const variables: Variables = {};
  for (const { name, type, query, datasource, current } of templating.list) {
    if (type === 'custom') variables[name] = query.split(',').filter((it) => it === current.value);
    else if (datasource?.type === 'prometheus') {
      const [, metric, label] = /^label_values\((.+), (\w+)\)$/.exec(query) ?? [];
      variables[name] = await viewer.prometheus.ask(`label/${label}/values`, { 'match[]': metric });
    } else {
      variables[name] = (await queryPostgres<Row>(viewer.ledger, query)).map((row) => String(Object.values(row)[0])).sort();
    }
  }
  return variables;
}
