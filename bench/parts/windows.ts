import type { Engine } from '../../changelog/pipeline.js';
import { query } from '../check.js';
import { atMost, failed, MEGABYTE, WORKER_MEGABYTES, type Goal } from '../goals.js';
import { JOBS, windowedJob, type Job, type Reach } from '../input/firings.js';
import { startNode } from '../node-process.js';
import { commandFor } from '../product.js';
import { formatFigure, printTable, progress } from '../report.js';
import type { Databases, Rig } from '../rig.js';
import { median } from '../trial.js';
import type { Part } from './part.js';

const STANDARD_WINDOWS = 1_000_000;
const MOST_GROWTH = 2;
const BATCH_RECORDS = 5000;
const TIMED_BATCHES = 10;
const REACHES: Reach[] = ['recent', 'any'];

interface Costs {
  /** While the windows were stored, with default batches. */
  readonly recordsPerSecond: number;
  readonly peakMegabytes: number;
  readonly batchMs: Partial<Record<Reach, number>>;
  /** What a batch adds to Postgres's write-ahead log, which takes a whole page at its first change after a checkpoint. */
  readonly logMegabytes: Partial<Record<Reach, number>>;
  readonly fault?: string;
}

async function logPosition(databases: Databases): Promise<number> {
  const [{ bytes }] = await query<{ bytes: string }>(databases, 'postgres', `SELECT pg_current_wal_lsn() - '0/0' AS bytes`);
  return Number(bytes);
}

async function measure(rig: Rig, databases: Databases, engine: Engine, job: Job, windows: number, runs: number): Promise<Costs> {
  const topic = await rig.topics.create();
  const firings = windowedJob(job);
  let peakMegabytes = 0;
  async function seconds(messages: Parameters<typeof rig.topics.send>[1], batch?: object): Promise<number> {
    await rig.topics.send(topic, messages);
    await rig.settle();
    const pipeline = { from: { topic }, ...firings.settings, into: { engine, table: 'firings' }, batch };
    const started = performance.now();
    const { peakBytes } = await startNode(commandFor(rig, databases, { firings: pipeline }, 'run', '--once')).ended;
    peakMegabytes = Math.max(peakMegabytes, peakBytes / MEGABYTE);
    return (performance.now() - started) / 1000;
  }

  const recordsPerSecond = windows / (await seconds(firings.open(windows)));
  const batchMs: Costs['batchMs'] = {};
  const logMegabytes: Costs['logMegabytes'] = {};
  for (const reach of job.settings.window ? REACHES : []) {
    const costs: number[] = [];
    const logged = await logPosition(databases);
    for (let run = 0; run < runs; run++) {
      const start = await seconds(firings.open(1));
      const whole = await seconds(firings.revise(BATCH_RECORDS * TIMED_BATCHES, reach), { records: BATCH_RECORDS });
      costs.push(((whole - start) * 1000) / TIMED_BATCHES);
    }
    batchMs[reach] = median(costs);
    logMegabytes[reach] = ((await logPosition(databases)) - logged) / MEGABYTE / (runs * TIMED_BATCHES);
  }
  await rig.topics.remove(topic);

  const [found] = await query<{ windows: string; events: string }>(
    databases,
    engine,
    'SELECT count(*) AS windows, sum(n) AS events FROM firings_live',
  );
  const [actual, expected] = [found, firings.totals()].map((it) => `${it.windows} windows of ${it.events} events`);
  const fault = actual === expected ? undefined : `${actual} instead of ${expected}`;
  return { recordsPerSecond, peakMegabytes, batchMs, logMegabytes, fault };
}

/** Whether a batch of firings costs more when a hundred times as many windows are stored. */
export const windows: Part = async ({ engine: engines, size = STANDARD_WINDOWS, runs }, getRig) => {
  const rig = await getRig();
  const results = [];
  const goals: Goal[] = [];
  for (const engine of engines) {
    for (const job of JOBS) {
      const title = `${job.name} into ${engine}`;
      const costsAt = (stored: number) => rig.withDatabases((databases) => measure(rig, databases, engine, job, stored, runs));
      const [few, many] = [await costsAt(Math.ceil(size / 100)), await costsAt(size)];
      const fault = few.fault ?? many.fault;
      if (fault) goals.push(failed(title, fault));
      const [recent, any] = REACHES.map((reach) => (many.batchMs[reach] ?? NaN) / (few.batchMs[reach] ?? NaN));
      results.push({ engine, job: job.name, few, many, recent, any });
      progress(
        `${title}: ${formatFigure(many.recordsPerSecond)} a second, growth ${[recent, any].map(formatFigure).join(' and ')}`,
      );
      goals.push(atMost(`${title}, peak memory`, many.peakMegabytes, WORKER_MEGABYTES, ' MB'));
      if (!job.settings.window) continue;
      goals.push(
        atMost(`${title}, a batch for recent windows`, recent, MOST_GROWTH),
        atMost(`${title}, a batch for any windows`, any, MOST_GROWTH),
      );
    }
  }
  printTable(
    `A batch of ${BATCH_RECORDS} firings with ${size} stored windows, beside a hundredth of them`,
    results.map(({ engine, job, few, many, recent, any }) => ({
      engine,
      job,
      'new windows a second': many.recordsPerSecond,
      'recent, ms': many.batchMs.recent,
      'recent, growth': recent,
      'any, ms': many.batchMs.any,
      'any, growth': any,
      'any, log MB': many.logMegabytes.any,
      'with few': few.logMegabytes.any,
      'peak MB': many.peakMegabytes,
    })),
  );
  return { results, goals };
};
