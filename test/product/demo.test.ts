import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { add, jsonLines, Project } from './project.js';

const PAGE = readFileSync(new URL('../../docs/late-data.md', import.meta.url), 'utf8');

/** The blocks of the page's example. Runs are numbered otherwise without ClickHouse. */
function quoted(language: string): string[] {
  const example = /^## An example$.*?^## /ms.exec(PAGE)![0];
  return [...example.matchAll(/^```(\w+)\n(.*?)^```$/gms)].flatMap(([, its, block]) => (its === language ? [block] : []));
}
const timeless = (text: string) => text.replace(/^Run \d+, at .*$/gm, 'Run').replace(/from run \d+/g, 'from a run');

test('the demo tells the story that its page quotes, and leaves a configuration to go on with', async () => {
  const project = new Project();
  const { stdout, log } = await project.demand('demo');
  expect(log).toBe('');
  expect(stdout).toMatch(/last write wins +\d\d of 100/);
  expect(stdout).toMatch(/trueup in Postgres +100 of 100/);
  expect(stdout).toMatch(/trueup in ClickHouse +100 of 100|Postgres alone.*npm install chdb/);
  expect(stdout).toMatch(
    /totals_postgres: drift.*sink: 1 key.*job: 1 key.*repair totals_postgres --apply.*totals_postgres: match/s,
  );
  const [live, corrected] = ['live', 'corrected'].map((view) =>
    new RegExp(`^ +order_totals_${view} +([\\d.]+) +([\\d.]+)$`, 'm').exec(stdout)!,
  );
  expect(corrected[1]).toBe(live[1]);
  expect(Number(corrected[2]) - Number(live[2])).toBeCloseTo(50);

  expect(stdout).toMatch(/sales_clickhouse: drift.*\n +late: 1 key[^]*sales_clickhouse: match|Postgres alone/);
  expect(stdout).toMatch(/10:00:00 +3 +60.50 +corrected +0\n.*10:01:00 +2 +26.00 +final +1\n/);
  const [settings] = quoted('yaml');
  expect(readFileSync(join(project.folder, 'trueup-demo/trueup.yaml'), 'utf8')).toContain(settings);
  expect(quoted('text').length).toBeGreaterThan(3);
  for (const block of quoted('text')) expect(timeless(stdout)).toContain(timeless(block));

  const config = ['--config', 'trueup-demo/trueup.yaml'];
  const lateness = await project.demand('lateness', 'sales_postgres', ...config);
  expect(PAGE).toContain(`$ trueup lateness sales_postgres\n${lateness.stdout}\`\`\``);
  const [json] = await project.json('lateness', 'sales_postgres', '--json', ...config);
  expect(json).toMatchObject({ pipeline: 'sales_postgres', too_late: 1, longer: [{ lateness_ms: 300_000, kept: 1, share: 1 }] });
  for (const field of Object.keys({ ...json, ...json.buckets[0], ...json.longer[0] })) expect(PAGE).toContain(`\`${field}\``);

  const row = { customer: 'new', orders: '1', total: '9.99' };
  project.append('trueup-demo/order-totals.jsonl', [add(row)]);
  project.append('trueup-demo/orders.jsonl', [{ customer: 'new', amount: '9.99' }]);
  await project.demand('run', '--once', ...config);
  const audits = jsonLines((await project.call('audit', '--json', ...config)).stdout);
  const [postgres, clickhouse] = audits.filter(({ pipeline }) => pipeline.startsWith('totals_'));
  expect(postgres).toMatchObject({ verdict: 'match', table_rows: 101, corrections: 1 });
  if (clickhouse)
    expect(clickhouse, 'it was not repaired').toMatchObject({ verdict: 'drift', table_rows: 101, causes: { job: 1 } });
});

test('the demo overwrites nothing', async () => {
  const project = new Project();
  project.write('trueup.yaml', 'mine');
  expect(await project.call('demo', '--config', 'trueup.yaml')).toMatchObject({
    status: 2,
    log: expect.stringContaining('overwrite'),
  });
  expect(readFileSync(join(project.folder, 'trueup.yaml'), 'utf8')).toBe('mine');
  expect(existsSync(join(project.folder, 'order-totals.jsonl'))).toBe(false);
});
