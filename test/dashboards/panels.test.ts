import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { HAS_SERVERS, POSTGRES } from '../product/project.js';
import { queryPostgres } from '../servers/index.js';
import { HAS_PROMETHEUS } from '../servers/prometheus.js';
import { AUDITED, EXPECTED, PIPELINES, type Check } from './expected.js';
import { askPromql, openVariables, show, type Variables, type Viewer } from './grafana.js';
import { scratchReader } from './reader.js';
import { CONNECTOR, CORRECTNESS, panelsOf, RULES, type Dashboard } from './shipped.js';
import { tellStory } from './story.js';

/** A scrape may be a moment behind, or have given up on a slow ledger. */
const eventually = (check: () => Promise<unknown>) => vi.waitFor(check, { timeout: 90_000, interval: 200 });

test.runIf(HAS_SERVERS && HAS_PROMETHEUS)('every panel shows what happened, and no fault looks like health', async () => {
  const { project, prometheus, addresses, workers, call } = await tellStory();
  const ledger = project.settings.postgres!;
  const reader = scratchReader(ledger);
  await queryPostgres(ledger, reader.script);

  const look = (): Viewer => ({ ledger: reader.url, prometheus, at: new Date() });
  async function shows(dashboard: Dashboard, title: string, check: Check, chosen: Variables = {}) {
    await eventually(async () => {
      const viewer = look();
      async function rate(counter: string, pipeline: string, worker = 0) {
        const query = `rate(trueup_${counter}{pipeline="${pipeline}",instance="${addresses[worker]}"}[6h])`;
        const [{ value }] = await askPromql(viewer, query);
        expect(value, query).toBeGreaterThan(0);
        return value;
      }
      const panel = panelsOf(dashboard).find((it) => it.title === title)!;
      const rows = await show(viewer, panel, { ...(await openVariables(viewer, dashboard)), ...chosen });
      await check(rows, { addresses, rate });
    }).catch((cause) => Promise.reject(new Error(`${title} does not show what it should.`, { cause })));
  }

  expect(await openVariables(look(), CORRECTNESS)).toEqual({ pipeline: AUDITED, fresh: ['1 hour'] });
  expect(await openVariables(look(), CONNECTOR)).toEqual({ pipeline: PIPELINES });
  for (const [dashboard, checks] of [
    [CORRECTNESS, EXPECTED.correctness],
    [CONNECTOR, EXPECTED.connector],
  ] as const) {
    for (const panel of panelsOf(dashboard)) {
      await shows(dashboard, panel.title, checks[panel.title]);
      const ofOne = await show(look(), panel, { pipeline: ['mended.v2'], fresh: ['1 hour'] });
      expect(JSON.stringify(ofOne), `${panel.title}, of one pipeline`).not.toMatch(/edited|failing|minutes|orders/);
    }
  }

  // A rule on a metric that is misspelt would pass promtool's tests, and never fire.
  const described = Object.keys(await prometheus.ask<object>('metadata'));
  const named = RULES.flatMap(({ expr }) => expr.match(/(?<!:)\btrueup_\w+/g) ?? []).map((it) => it.replace(/_bucket$/, ''));
  expect(named.filter((it) => !described.includes(it))).toEqual([]);

  const verdictIs = (pipeline: string, state: string, chosen: Variables = {}) =>
    shows(CORRECTNESS, 'Verdict', (rows) => expect(rows).toEqual([{ pipeline, state }]), { pipeline: [pipeline], ...chosen });
  await verdictIs('mended.v2', 'old match', { fresh: ['1 millisecond'] });
  await Promise.all([call(0, 'audit', 'halted'), call(0, 'repair', 'minutes', '--apply')]);
  await verdictIs('halted', 'match, see reason');
  await verdictIs('minutes', 'match, corrected');

  const stateIs = (state: string) => shows(CONNECTOR, 'Pipelines', (rows) => expect(rows).toMatchObject([{ edited: state }]));
  workers[0].child.kill('SIGKILL');
  await stateIs('no connector');
  rmSync(join(project.folder, 'edited.jsonl'));
  await stateIs('input away');
  const database = new URL(ledger).pathname.slice(1);
  await queryPostgres(POSTGRES, `ALTER DATABASE ${database} ALLOW_CONNECTIONS false`);
  try {
    await queryPostgres(POSTGRES, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${database}'`);
    await stateIs('ledger away');
    await shows(CONNECTOR, 'Since the last clean audit', (rows) => expect(rows).toEqual([]));
  } finally {
    await queryPostgres(POSTGRES, `ALTER DATABASE ${database} ALLOW_CONNECTIONS true`);
  }
  workers[1].child.kill('SIGKILL');
  await stateIs('no worker');
  await shows(CONNECTOR, 'Workers', (rows) => expect(Object.values(rows[0])).toEqual(['down', 'down']));
});
