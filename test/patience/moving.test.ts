import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_SERVERS, KAFKA, Project, retract, until, type Engine } from '../product/project.js';
import { seeded } from '../product/totals.js';

const IS_FULL = process.env.TRUEUP_TRIALS === 'full';
const AUDITS = IS_FULL ? 200 : 5;
const KEYS = 300;
const LAG_MS = 250;

interface Shop {
  trueup: InProcess;
  configure(audit: object): void;
  /** Takes no more orders, and waits until the table has the last. */
  close(): Promise<void>;
}

describe.skipIf(!HAS_SERVERS)('a source under constant writes, and a job that lags', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  /** Orders come and are cancelled, a third of them for the key 0. The job's count for that key is off by `error`. */
  async function withShop(engine: Engine, error: number, work: (shop: Shop) => Promise<void>) {
    const topic = await topics.create({ partitions: 3 });
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const source = {
      postgres: project.settings.postgres,
      query: 'SELECT k, count(*) AS n, sum(amount) AS total FROM orders GROUP BY k',
    };
    const configure = (audit: object) =>
      project.configure({
        p: {
          from: { topic },
          format: 'debezium-json',
          changelog: 'retract',
          key: ['k'],
          columns: { k: 'INT', n: 'BIGINT', total: 'BIGINT' },
          into: { engine, table: 'p' },
          batch: { interval: '100ms' },
          audit: { ...audit, source },
        },
      });
    const database = new pg.Client(project.settings.postgres);
    await database.connect();
    await database.query('CREATE TABLE orders (id serial PRIMARY KEY, k int, amount int)');

    const random = seeded(seed);
    const orders = Array.from({ length: KEYS }, (): { id: number; amount: number }[] => []);
    const totals = (k: number) => ({
      k,
      n: orders[k].length + (k === 0 ? error : 0),
      total: orders[k].reduce((sum, it) => sum + it.amount, 0),
    });
    let [isOpen, job] = [true, Promise.resolve()];

    async function trade(k: number) {
      const messages = orders[k].length > 0 ? [retract(totals(k))] : [];
      if (k > 0 && orders[k].length > 0 && random(2) === 0) {
        await database.query('DELETE FROM orders WHERE id = $1', [orders[k].pop()!.id]);
      } else {
        const { rows } = await database.query('INSERT INTO orders (k, amount) VALUES ($1, $2) RETURNING id, amount', [
          k,
          2 + random(999),
        ]);
        orders[k].push(rows[0]);
      }
      if (orders[k].length > 0) messages.push(add(totals(k)));
      const due = sleep(LAG_MS / 2 + random(LAG_MS));
      job = job.then(() => due).then(() => topics.send(topic, k % 3, messages));
    }

    await trade(0);
    const trading = (async () => {
      for (; isOpen; await sleep(15)) await trade(random(3) === 0 ? 0 : random(KEYS));
    })();
    try {
      await inProcess(configure({}), async (trueup) => {
        await trueup.run('p');
        const stop = trueup.follow('p');
        async function close() {
          isOpen = false;
          await trading.then(() => job);
          const rows = orders.flatMap((own, k) => (own.length > 0 ? [totals(k)] : []));
          const lines = rows.map(({ k, n, total }) => JSON.stringify({ k, n: String(n), total: String(total) })).sort();
          await until('the table has every order', async () => (await trueup.rows('p')).join() === lines.join());
        }
        await work({ trueup, configure, close }).finally(stop);
      });
    } finally {
      isOpen = false;
      await trading.then(() => job);
      await database.end();
    }
  }

  test.each(ENGINES)(`give no drift in ${AUDITS} audits of %s, and nearly all say match`, { timeout: 1_800_000 }, (engine) =>
    withShop(engine, 0, async ({ trueup, configure }) => {
      // An audit ends as soon as its suspects have cleared, so the short version can allow for a machine that stalls.
      configure({ patience: IS_FULL ? '3s' : '1m' });
      const verdicts = { match: 0, inconclusive: 0, drift: 0 };
      let waits = 0;
      for (let n = 0; n < AUDITS || waits === 0; n++) {
        const { verdict } = await trueup.audit('p', { onWait: () => waits++ });
        verdicts[verdict as keyof typeof verdicts]++;
      }
      if (IS_FULL) console.log(engine, verdicts, `${waits} had suspects`);
      expect(verdicts.drift).toBe(0);
      expect(verdicts.match).toBeGreaterThanOrEqual(0.95 * AUDITS);
    }),
  );

  test.each([1, -1])(
    'do not keep giving match when the job is off by %i on the hot key, which is blamed once it rests',
    (error) =>
      withShop('postgres', error, async ({ trueup, configure, close }) => {
        configure({ patience: '700ms', max_unsettled: '100%' });
        const verdicts = [];
        for (let n = 0; n < 4; n++) verdicts.push((await trueup.audit('p')).verdict);
        expect(verdicts.slice(0, 3).join()).not.toBe('match,match,match');
        expect(verdicts.slice(1).join()).not.toBe('match,match,match');
        await close();
        expect(await trueup.audit('p')).toMatchObject({
          verdict: 'drift',
          findings: [{ cause: 'job', key: { k: 0 }, columns: ['n'] }],
        });
      }),
  );
});
