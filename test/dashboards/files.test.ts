import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FILES } from '../../dashboards/files.js';
import { EXPECTED } from './expected.js';
import { CONNECTOR, CORRECTNESS, panelsOf, textOf, yamlOf, type Datasource } from './shipped.js';

const DASHBOARDS = [CORRECTNESS, CONNECTOR];
const PANELS = DASHBOARDS.flatMap(panelsOf);
const SOURCES = 'grafana/datasources/trueup.yml';

test('the JSON is what "npm run dashboards" writes', () => {
  for (const { path, text } of FILES) expect(readFileSync(path, 'utf8')).toBe(text);
});

test('every panel has an expectation of its data', () => {
  expect(Object.values(EXPECTED).map(Object.keys)).toEqual(DASHBOARDS.map((it) => panelsOf(it).map(({ title }) => title)));
});

test('every query is of a provisioned data source', () => {
  const provisioned = yamlOf(SOURCES).datasources.map(({ type, uid }: Datasource) => ({ type, uid }));
  const variables = DASHBOARDS.flatMap(({ templating }) => templating.list).filter(({ type }) => type === 'query');
  for (const { datasource } of [...variables, ...PANELS.flatMap(({ targets }) => targets)]) {
    expect(provisioned).toContainEqual(datasource);
  }
});

test("the data sources have the role's name and the scrapes' interval, and the manual has their variables", () => {
  const [ledger, prometheus] = yamlOf(SOURCES).datasources;
  expect(textOf('reader.sql')).toContain(`CREATE ROLE ${ledger.user} `);
  expect(prometheus.jsonData.timeInterval).toBe(yamlOf('prometheus/prometheus.yml').global.scrape_interval);
  const namesIn = (text: string) => new Set(text.match(/\bTRUEUP_\w+/g));
  expect(namesIn(textOf('../docs/dashboards.md'))).toEqual(namesIn(textOf(SOURCES)));
});

test("a tile with no data is grey and says so, where Grafana's default is green", () => {
  const tiles = PANELS.filter(({ type }) => type === 'stat').map(({ fieldConfig }) => fieldConfig.defaults);
  const grey = expect.objectContaining({ color: { mode: 'fixed', fixedColor: '#6e7079' }, noValue: expect.any(String) });
  expect(tiles).toEqual([grey, grey, grey, grey]);
});

test('only a plain match is green', () => {
  const states = Object.entries(panelsOf(CORRECTNESS)[0].fieldConfig.defaults.mappings![0].options);
  expect(states.filter(([, { color }]) => color.includes('green')).map(([state]) => state)).toEqual(['match']);
});

test('panels fit the grid, and none covers another', () => {
  for (const { panels } of DASHBOARDS) {
    const cells = panels.flatMap(({ gridPos: { x, y, w, h } }) => {
      expect(x + w).toBeLessThanOrEqual(24);
      return Array.from({ length: w * h }, (_, index) => `${x + (index % w)},${y + Math.floor(index / w)}`);
    });
    expect(new Set(cells).size).toBe(cells.length);
  }
});
