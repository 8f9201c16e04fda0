import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { temporaryFolder } from '../servers/cleanup.js';
import { runProgram } from '../servers/programs.js';
import { HAS_PROMETHEUS } from '../servers/prometheus.js';
import { CASES, type Case } from './alert-cases.js';
import { ALERTS, pathOf, RULES } from './shipped.js';

function groupOf({ name, series, firing }: Case) {
  const all = { 'up{job="trueup",instance="a"}': '1x200', ...series };
  return {
    name,
    interval: '1m',
    input_series: Object.entries(all).map(([series, values]) => ({ series, values })),
    promql_expr_test: Object.entries(firing).map(([minute, alerts]) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alerts.map((alert) => ({ labels: `{alertname="${alert}"}`, value: 1 })),
    })),
  };
}

function testRules(tests: object[]): Promise<string> {
  const file = join(temporaryFolder('rules'), 'tests.yml');
  writeFileSync(file, stringify({ rule_files: [pathOf('prometheus/alerts.yml')], evaluation_interval: '1m', tests }));
  return runProgram('promtool', ['test', 'rules', file]);
}

describe.runIf(HAS_PROMETHEUS)('promtool', () => {
  test('accepts the configuration', async () => {
    const printed = await runProgram('promtool', ['check', 'config', pathOf('prometheus/prometheus.yml')]);
    expect(printed).toContain(`${RULES.length} rules found`);
  });

  test.each(CASES.map((it) => [it.name, it] as const))('shows that %s', async (_, it) => {
    expect(await testRules([groupOf(it)])).toContain('SUCCESS');
  });

  test.each([
    [{}, 'docs'],
    [{ trueup_docs: 'https://example.com/docs' }, 'https://example.com/docs'],
  ])('gives an alert its command and its link, with the external labels %j', async (external_labels, docs) => {
    const alert = {
      exp_labels: { pipeline: 'p', severity: 'warning' },
      exp_annotations: {
        summary: 'p has rejected records',
        description: 'Open dead letters: 3. "trueup dead-letters p" says why.',
        runbook_url: `${docs}/alerts.md#trueupdeadletters`,
      },
    };
    const group = {
      interval: '1m',
      external_labels,
      input_series: ['a', 'b'].map((it) => ({ series: `trueup_dead_letters{pipeline="p",instance="${it}"}`, values: '3x5' })),
      alert_rule_test: [{ eval_time: '5m', alertname: 'TrueupDeadLetters', exp_alerts: [alert] }],
    };
    expect(await testRules([group])).toContain('SUCCESS');
  });
});

test.each(ALERTS)('%s has a case in which it fires and then clears', (alert) => {
  const stories = CASES.map(({ firing }) => Object.values(firing).map((alerts) => (alerts.includes(alert) ? '!' : '.')));
  expect(stories.map((it) => it.join(''))).toContainEqual(expect.stringContaining('!.'));
});

test('each alert links to its own section of docs/alerts.md, and each section has an alert', () => {
  const page = readFileSync(new URL('../../docs/alerts.md', import.meta.url), 'utf8');
  expect([...page.matchAll(/^## (Trueup\w+)\n\n\S/gm)].map(([, name]) => name)).toEqual(ALERTS);
  expect(RULES.flatMap(({ annotations }) => annotations?.runbook_url ?? [])).toEqual(
    ALERTS.map((alert) => `{{ or $externalLabels.trueup_docs "docs" }}/alerts.md#${alert.toLowerCase()}`),
  );
});
