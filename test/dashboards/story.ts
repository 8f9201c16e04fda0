/** The built command, run into each fault that the dashboards show, with two workers and Prometheus. */
import { onTestFinished } from 'vitest';
import { openTopics, uniqueName } from '../kafka/topics.js';
import { minutes } from '../late/minutes.js';
import { add, KAFKA, Project, retract, start, until } from '../product/project.js';
import { freePort, LOOPBACK } from '../servers/ports.js';
import { startPrometheus, type PrometheusServer } from '../servers/prometheus.js';
import { RULES, yamlOf } from './shipped.js';

const MINUTE_MS = 60_000;
const BEGAN_MS = (Math.floor(Date.now() / MINUTE_MS) - 30) * MINUTE_MS;
/** So many seconds into the job's windows, as it writes a time. */
export const at = (seconds: number) => new Date(BEGAN_MS + seconds * 1000).toISOString().slice(0, -1);
const TRUNCATE = JSON.stringify({ op: 't' });

const notes = (table: string, more: object = {}) => ({
  from: { file: `${table}.jsonl` },
  format: 'debezium-json',
  changelog: 'retract',
  key: ['id'],
  columns: { id: 'INT NOT NULL', note: 'STRING' },
  into: { engine: 'postgres', table },
  ...more,
});

/** The shipped configuration, with these workers, quick scrapes, and alerts that do not wait. */
function watch(targets: string[]): Promise<PrometheusServer> {
  const config = yamlOf('prometheus/prometheus.yml');
  Object.assign(config.global, { scrape_interval: '1s', evaluation_interval: '1s' });
  config.scrape_configs[0].static_configs = [{ targets }];
  const rules = RULES.map((rule) => ({ ...rule, for: undefined }));
  return startPrometheus({ 'prometheus.yml': config, 'alerts.yml': { groups: [{ name: 'trueup', rules }] } });
}

export async function tellStory() {
  const addresses = [`${LOOPBACK}:${await freePort()}`, `${LOOPBACK}:${await freePort()}`];
  const [prometheus, topics] = await Promise.all([watch(addresses), openTopics([KAFKA])]);
  onTestFinished(async () => void (await Promise.all([prometheus.dispose(), topics.close()])));
  const topic = await topics.create();
  const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() }, http: { listen: '${LISTEN}' } });
  const windowed = minutes('postgres', { pipeline: { from: { topic } }, audit: { patience: '1m' } });
  project.configure({
    // An auditor needs a schedule. This one is months away.
    edited: notes('edited', { audit: { cron: `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *` } }),
    failing: notes('failing', { audit: { source: { postgres: project.settings.postgres, query: 'SELECT * FROM shop' } } }),
    halted: notes('halted'),
    'mended.v2': notes('mended'),

    minutes: windowed.p,
    orders: notes('orders', { into: { engine: 'clickhouse', table: 'orders' } }),
  });
  const run = (address: string, ...args: string[]) => start(args, project.folder, { LISTEN: address });
  async function call(status: number, ...args: string[]): Promise<void> {
    const ended = await run('0', ...args).ended;
    if (ended.status !== status) throw new Error(`${args.join(' ')} exited with ${ended.status}:\n${ended.log}\n${ended.stdout}`);
  }
  /** Waits until each expression gives something. */
  async function sees(...queries: string[]): Promise<void> {
    for (const query of queries) {
      await until(query, async () => (await prometheus.ask<{ result: unknown[] }>('query', { query })).result.length > 0);
    }
  }
  const ofBoth = (condition: string) => `count(${condition}) == 2`;

  const row = add({ id: 1, note: 'a' });
  for (const name of ['edited', 'failing', 'halted', 'mended', 'orders']) project.append(`${name}.jsonl`, [row]);
  const event = (seconds: number) => ({ k: 'a', ts: at(seconds) });
  project.append('events.jsonl', []);
  project.append('late.jsonl', []);
  await project.query('postgres', `CREATE TABLE shop AS SELECT 1 AS id, 'a' AS note`);
  const workers = [run(addresses[0], 'run'), run(addresses[1], 'run', '--only', 'auditor')];
  // A rate needs a sample from before the story.
  await sees(
    'count(trueup_adds_total == 1) == 5',
    'trueup_retraction_lag_seconds_count{pipeline="minutes"}',
    ofBoth('trueup_late_events_total == 0'),
    ofBoth('trueup_revisions_total == 0'),
  );

  // The first minute fires three times and loses an event. The retraction of b was written 460 s ago.
  const key = (k: string, minute: number) => JSON.stringify({ k, starts: at(minute * 60) });
  const firing = (k: string, minute: number, n: number) => ({
    key: key(k, minute),
    value: JSON.stringify({ k, starts: at(minute * 60), n }),
  });
  const tombstone = { key: key('b', 0), value: null, timestamp: String(Date.now() - 460_000) };
  await topics.send(topic, 0, [...[1, 2, 3].map((n) => firing('a', 0, n)), firing('b', 0, 1), tombstone, firing('a', 5, 1)]);
  project.append('events.jsonl', [1, 2, 3, 300, 4].map(event));
  project.append('late.jsonl', [event(4)]);
  // Key 1 gets a second row, 2 and 3 are retracted and were never added, and 4 cannot be read.
  const faults = [
    add({ id: 1, note: 'nul\0' }),
    retract({ id: 2, note: 'b' }),
    retract({ id: 3, note: 'c' }),
    add({ id: 4, note: {} }),
  ];
  project.append('orders.jsonl', faults);
  project.append('halted.jsonl', [TRUNCATE]);
  await project.query('postgres', `UPDATE edited SET note = '<b>'; DELETE FROM mended`);
  await sees(
    'trueup_records_total{pipeline="minutes"} == 6',
    'trueup_records_total{pipeline="orders"} == 5',
    ofBoth('trueup_halted == 1'),
  );

  await call(1, 'audit', 'edited', 'failing', 'mended.v2', 'minutes', 'orders');
  await project.query('postgres', 'DROP TABLE shop');
  await Promise.all([call(0, 'repair', 'mended.v2', '--apply'), call(2, 'audit', 'failing')]);
  return { project, prometheus, addresses, workers, call };
}
