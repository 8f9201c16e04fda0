import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { proxyTo } from '../faults/proxies.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_SERVERS, KAFKA, Project, retract, update } from '../product/project.js';
import { PAGES, put, UNSENT } from '../product/sinks.js';
import { HTTP, serving, type Figures } from './serving.js';

const HOUR = 3_600_000;
const ago = (ms: number, value: string) => ({ value, timestamp: String(Date.now() - ms) });
const counted = (records: number, adds: number, retractions: number, timed = retractions): Figures => ({
  'records_total{pipeline=p}': records,
  'adds_total{pipeline=p}': adds,
  'retractions_total{pipeline=p}': retractions,
  'retraction_lag_seconds_count{pipeline=p}': timed,
});
const within = (figures: Figures, le: number | string) => figures[`retraction_lag_seconds_bucket{pipeline=p,le=${le}}`];

describe.runIf(HAS_SERVERS)("a worker's counts", () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function scene(engine: string, settings: object = {}) {
    const topic = await topics.create();
    const project = await Project.onServers({ ...HTTP, kafka: { brokers: [KAFKA], group: uniqueName() } });
    const p = { ...COUNTS, from: { topic }, into: { engine, table: 'p' }, batch: { interval: '10ms', hold: 0 }, ...settings };
    return { project, pipelines: { p }, send: topics.send.bind(topics, topic, 0) };
  }

  test.each(ENGINES)('give each retraction its own record time, also one that was held, in %s', async (engine) => {
    const { project, pipelines, send } = await scene(engine, { batch: { interval: '10ms', hold: '1h' } });
    const worker = await serving(project.configure(pipelines));
    expect(await worker.scrape()).toMatchObject(counted(0, 0, 0));
    const [a, b, c] = [...'abc'].map((k) => ({ k, n: 1 }));
    await send([...[a, b, c].map((row) => ago(90 * HOUR, add(row))), 'not JSON', ago(2 * HOUR, retract(a))]);
    await worker.shows({ ...counted(4, 3, 0), 'consumer_lag_offsets{pipeline=p}': 1, 'dead_letters{pipeline=p}': 1 });

    await send([
      ago(0, add(a)),
      ago(20 * HOUR, update(b, b)),
      ago(-HOUR, update(c, c)),
      { value: update(c, c), timestamp: '-1' },
    ]);
    const figures = await worker.shows({ ...counted(9, 7, 4, 3), 'consumer_lag_offsets{pipeline=p}': 0 });
    expect([0.1, 3600, 10_800, 43_200, 86_400, '+Inf'].map((le) => within(figures, le))).toEqual([1, 1, 2, 2, 3, 3]);
    expect(figures['retraction_lag_seconds_sum{pipeline=p}'] / 3600).toBeCloseTo(22, 0);
  });

  test('take a retraction as visible only when it is delivered, by whichever worker', async () => {
    const { project, pipelines, send } = await scene('clickhouse');
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    await send([add({ k: 'a', n: 1 })]);
    const worker = await serving(project.configure(pipelines, setting));
    await worker.shows({ ...counted(1, 1, 0), 'consumer_lag_offsets{pipeline=p}': 0, 'outbox_blocks{pipeline=p}': 0 });

    proxy.refuse();
    await send([ago(0, retract({ k: 'a', n: 1 }))]);
    await worker.shows({ ...counted(2, 1, 1, 0), 'outbox_blocks{pipeline=p}': 1 });
    expect((await worker.get('/readyz')).body).not.toContain('p has');

    // This one delivers as it starts. In the same group it would take the partition.
    const other = await serving(project.configure(pipelines, { kafka: { brokers: [KAFKA], group: uniqueName() } }));
    await worker.shows({ ...counted(2, 1, 1), 'outbox_blocks{pipeline=p}': 0 });
    expect(await other.scrape()).toMatchObject(counted(0, 0, 0));
    await proxy.heal();
  });

  test('have each record once, though two workers read it', async () => {
    const { project, pipelines, send } = await scene('postgres');
    const start = () => serving(project.configure(pipelines, { kafka: { brokers: [KAFKA], group: uniqueName() } }));
    const workers = [await start(), await start()];
    for (const worker of workers) await worker.answers('/readyz', 200, 'Ready.\n');
    for (let n = 0; n < 20; n++) await send([add({ k: `${n}`, n }), retract({ k: `${n}`, n })]);
    const all = await Promise.all(workers.map((it) => it.shows({ 'consumer_lag_offsets{pipeline=p}': 0 })));
    const sums = async () => {
      const [first, second] = await Promise.all(workers.map((it) => it.scrape()));
      return Object.fromEntries(Object.keys(counted(0, 0, 0)).map((name) => [name, first[name] + second[name]]));
    };
    await expect.poll(sums, { timeout: 60_000 }).toEqual(counted(40, 20, 20));
    expect(all.map((it) => it['halted{pipeline=p}'])).toEqual([0, 0]);
  });

  test("have no conflicts or unmatched retractions where the job's history is not whole", async () => {
    const { project, pipelines, send } = await scene('postgres', { audit: { patience: '1ms' } });
    await send([add({ k: 'a', n: 1 })]);
    const worker = await serving(project.configure({ p: { ...pipelines.p, from: { ...pipelines.p.from, start: 'latest' } } }));
    await worker.answers('/readyz', 200, 'Ready.\n');
    await inProcess(project, (trueup) => trueup.audit('p'));
    const figures = await worker.shows({ 'wrong_keys{pipeline=p,cause=job}': 0 });
    expect(Object.keys(figures).filter((name) => /conflicts|unmatched/.test(name))).toEqual([]);
  });

  test('under upsert have removals as retractions, and no row that became a dead letter', async () => {
    const { project, pipelines, send } = await scene('postgres', PAGES);
    const change = update({ id: 1, views: 1 }, { id: 1, views: 2 });
    await send([put(1, 1), change, put(2, 1, UNSENT), { key: '{"id":1}', value: null }]);
    await (await serving(project.configure(pipelines))).shows({ ...counted(4, 2, 1), 'dead_letters{pipeline=p}': 1 });
  });
});
