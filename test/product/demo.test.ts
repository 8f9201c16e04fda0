import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { add, jsonLines, Project } from './project.js';

test('the demo tells its story, and leaves a configuration to go on with', async () => {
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

  const config = ['--config', 'trueup-demo/trueup.yaml'];
  const row = { customer: 'new', orders: '1', total: '9.99' };
  project.append('trueup-demo/order-totals.jsonl', [add(row)]);
  project.append('trueup-demo/orders.jsonl', [{ customer: 'new', amount: '9.99' }]);
  await project.demand('run', '--once', ...config);
  const [postgres, clickhouse] = jsonLines((await project.call('audit', '--json', ...config)).stdout);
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
