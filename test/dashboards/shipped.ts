/** The files of dashboards/, as Grafana and Prometheus read them. */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';

export const pathOf = (name: string) => fileURLToPath(new URL(`../../dashboards/${name}`, import.meta.url));
export const textOf = (name: string) => readFileSync(pathOf(name), 'utf8');
export const yamlOf = (name: string) => parse(textOf(name));

export interface Datasource {
  type: string;
  uid: string;
}

export interface Target {
  datasource: Datasource;
  rawSql?: string;
  expr?: string;
  format?: string;
  instant?: boolean;
  legendFormat?: string;
}

export interface Panel {
  type: string;
  title: string;
  targets: Target[];
  gridPos: Record<'x' | 'y' | 'w' | 'h', number>;
  fieldConfig: {
    defaults: { color?: object; noValue?: string; mappings?: { options: Record<string, { text?: string; color: string }> }[] };
    overrides: { matcher: { id: string; options: string } }[];
  };
}

export interface Dashboard {
  panels: Panel[];
  templating: { list: { name: string; type: string; query: string; datasource?: Datasource; current: { value: string } }[] };
}

export const [CORRECTNESS, CONNECTOR] = ['correctness', 'connector'].map((name): Dashboard =>
  JSON.parse(textOf(`grafana/dashboards/${name}.json`)),
);
export const panelsOf = ({ panels }: Dashboard) => panels.filter(({ type }) => type !== 'row');

export interface Rule {
  alert?: string;
  expr: string;
  annotations?: Record<string, string>;
}

export const RULES: Rule[] = yamlOf('prometheus/alerts.yml').groups.flatMap(({ rules }: { rules: Rule[] }) => rules);
export const ALERTS = RULES.flatMap(({ alert }) => alert ?? []);
