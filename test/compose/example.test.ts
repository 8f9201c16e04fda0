import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import kafkajs from 'kafkajs';
import { expect, onTestFinished, test } from 'vitest';
import { recordsAt, TOPICS } from '../../examples/compose/jobs.mjs';
import { openTopics, uniqueName } from '../kafka/topics.js';
import { CLICKHOUSE, HAS_SERVERS, KAFKA, POSTGRES, start, until } from '../product/project.js';
import { temporaryFolder } from '../servers/cleanup.js';
import { queryClickHouse, queryPostgres, scratchClickHouse, scratchPostgres } from '../servers/index.js';

type Env = Record<string, string>;

const EXAMPLE = fileURLToPath(new URL('../../examples/compose', import.meta.url));
const SHOPS = ['shops_clickhouse', 'shops_postgres'];
/** Kafka's offset.metadata.max.bytes. */
const MOST_STATE_BYTES = 4096;

/** Waits until it has reached the present, as the health check does. */
async function startProducer(env: Env, clockBehindMs = 0) {
  const TMPDIR = temporaryFolder('producer');
  const clock = `data:text/javascript,const { now } = Date; Date.now = () => now() - ${clockBehindMs};`;
  const child = spawn(process.execPath, ['--import', clock, join(EXAMPLE, 'producer.mjs')], { env: { ...env, TMPDIR } });
  let log = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (piece) => (log += piece));
  const ended = once(child, 'close');
  const kill = async () => void (child.kill('SIGKILL'), await ended);
  onTestFinished(kill);
  await until('the producer has caught up', () => {
    expect(child.exitCode, log).toBeNull();
    return existsSync(join(TMPDIR, 'caught-up'));
  });
  return { kill, log: () => log };
}

/** Makes the producer's next commit fail, after its jobs have changed their state. */
async function fence({ PREFIX }: Env): Promise<void> {
  const retry = { initialRetryTime: 30, maxRetryTime: 1000, retries: 60 };
  const kafka = new kafkajs.Kafka({ brokers: [KAFKA], connectionTimeout: 30_000, retry, logLevel: kafkajs.logLevel.NOTHING });
  const rival = kafka.producer({
    transactionalId: `${PREFIX}.producer`,
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  });
  await rival.connect();
  await rival.transaction().finally(() => rival.disconnect());
}

async function startTrueup(env: Env) {
  const worker = start(['run'], EXAMPLE, env);
  const url = () => /http:\/\/127\.0\.0\.1:\d+/.exec(worker.log())?.[0];
  await until('trueup is ready', async () => {
    expect(worker.child.exitCode, worker.log()).toBeNull();
    return url() && (await fetch(`${url()}/readyz`)).ok;
  });
  return {
    /** Waits until each of the series is above zero. */
    shows: (series: string[]) =>
      until(`there are ${series.join(', ')}`, async () => {
        const lines = (await (await fetch(`${url()}/metrics`)).text()).split('\n');
        return series.every((name) => lines.some((line) => line.startsWith(`${name} `) && Number(line.split(' ')[1]) > 0));
      }),
    stop: () => (worker.child.kill('SIGTERM'), worker.ended),
  };
}

test("the jobs' state stays small enough to go with an offset", () => {
  const windows = {};
  let most = 0;
  for (let now = 1_800_000_000; now < 1_800_020_000; now++) {
    Array.from(recordsAt(now, windows));
    most = Math.max(most, JSON.stringify(windows).length);
  }
  expect(most).toBeGreaterThan(100);
  expect(most).toBeLessThan(MOST_STATE_BYTES / 2);
});

test.runIf(HAS_SERVERS)('the example shows a match, drift and a repair, and restarts cause no drift of their own', async () => {
  const [DATABASE_URL, CLICKHOUSE_URL] = await Promise.all([scratchPostgres(POSTGRES), scratchClickHouse(CLICKHOUSE)]);
  const env = { KAFKA, PREFIX: uniqueName(), DATABASE_URL, CLICKHOUSE_URL, LISTEN: '0', TOKEN: 'a-token-for-this-test' };
  const topics = await openTopics([KAFKA]);
  onTestFinished(async () => {
    await topics.admin.deleteTopics({ topics: TOPICS.map((name: string) => `${env.PREFIX}.${name}`) });
    await topics.close();
  });
  const ledger = (sql: string) => queryPostgres<Record<string, string>>(DATABASE_URL, sql);
  const pipelinesOf = async (sql: string) =>
    (await ledger(`SELECT DISTINCT pipeline FROM ${sql} ORDER BY 1`)).map((it) => it.pipeline);

  // The first producer fails and dies ten minutes ago, so the windows that it left open are final at once, and are audited.
  const early = await startProducer(env, 600_000);
  await fence(env);
  await until('the producer goes on', () => early.log().includes('from where they stopped'));
  await early.kill();
  await startProducer(env);
  // Otherwise the first audit may come before the first batch, and the test would wait for the second.
  expect(await start(['run', '--once'], EXAMPLE, env).ended).toMatchObject({ status: 0 });
  const first = await startTrueup(env);

  const takenOver = `trueup.log_runs WHERE event_time > now() - INTERVAL '6 minutes'`;
  await until('both engines match, once corrected', async () => {
    const matching = await pipelinesOf(`${takenOver} AND verdict = 'match' AND corrections > 0 AND source_rows > 100`);
    return String(matching) === String(SHOPS);
  });
  await until('the faulty job is found out', async () => (await pipelinesOf(`${takenOver} AND job > 0 AND rejected > 0`)).length);
  await first.shows([
    ...SHOPS.flatMap((name) => [
      `trueup_retraction_lag_seconds_count{pipeline="${name}"}`,
      `trueup_late_events_total{pipeline="${name}"}`,
      `trueup_revisions_total{pipeline="${name}"}`,
    ]),
    'trueup_dead_letters{pipeline="products"}',
  ]);
  expect(await first.stop()).toMatchObject({ status: 0 });

  const second = await startTrueup(env);
  await second.shows([...SHOPS, 'products'].map((name) => `trueup_adds_total{pipeline="${name}"}`));
  expect(await second.stop()).toMatchObject({ status: 0 });

  expect(await pipelinesOf(`trueup.log_runs WHERE verdict = 'drift' AND late > 0`)).toEqual(expect.arrayContaining(SHOPS));
  expect(await pipelinesOf('trueup.log_repairs')).toEqual(expect.arrayContaining(SHOPS));
  expect(await pipelinesOf('trueup.log_runs WHERE job + rejected > 0')).toEqual(['products']);
  expect(await pipelinesOf('trueup.log_runs WHERE sink > 0')).toEqual([]);

  const corrected = `SELECT shop, total FROM shop_sales_windows WHERE _state = 'corrected' ORDER BY window_start LIMIT 1`;
  expect(await ledger(corrected)).toHaveLength(1);
  expect(await queryClickHouse(CLICKHOUSE_URL, corrected)).toHaveLength(1);
});
