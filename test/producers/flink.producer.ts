import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { buildExample } from './example.js';
import { createTopics, openShop, placeOrders } from './orders.js';
import { transactionsIn } from './transactions.js';

const ROWS = 229;

test('a Flink job that is killed inside a transaction and restored leaves both tables equal to its source', async () => {
  const shop = await openShop();
  const example = await buildExample('flink', shop);
  await createTopics(example, ['order-totals']);
  const transactions = () => transactionsIn(`${example.prefix}.order-totals`);
  const arrival = () => example.arrival('order_totals', ['cnt', 'total']);
  example.follow();
  await placeOrders(example, shop, 2000);
  const job = await example.java(['Job.java'], 'Completed checkpoint');
  await arrival();

  // The doomed orders follow a checkpoint at once, so that the kill comes well before the next.
  const before = await transactions();
  await placeOrders(example, shop, 2100);
  await example.until('the job commits again', async () => {
    const { settled, open } = await transactions();
    return settled > before.settled && open === 0;
  });
  await placeOrders(example, shop, 4000);
  await example.until('the job has written records that it has not committed', async () => (await transactions()).open > 0);
  await job.kill();
  expect((await transactions()).aborted).toBe(0);

  await placeOrders(example, shop, 6000);
  await job.start();
  expect(readFileSync(job.logFile, 'utf8')).toMatch(/Restoring job \w+ from/);
  await arrival();
  expect((await transactions()).aborted).toBeGreaterThan(0);
  await job.stop();
  await example.expectMatch({ order_totals: ROWS });
  await example.expectInitToServe('order-totals', 'order_totals');
});
