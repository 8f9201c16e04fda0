import { test } from 'vitest';
import { buildExample } from './example.js';
import { createTopics, openShop, placeOrders } from './orders.js';

const ROWS = { balances: 75, hourly: 141 };

test("a Kafka Streams sum and a windowed count, in Kafka's own serdes, leave their tables equal to the source", async () => {
  const shop = await openShop();
  const example = await buildExample('kafka-streams', shop);
  await createTopics(example, ['balances', 'hourly']);
  example.follow();
  const application = await example.java(['Totals.java'], 'from REBALANCING to RUNNING');

  // Some customers who owe money after the first half owe none at the end, so tombstones remove stored rows.
  for (const lastId of [3000, 6000]) {
    await placeOrders(example, shop, lastId);
    await example.arrival('balances', ['cents']);
    await example.arrival('hourly', ['cnt']);
  }
  await application.stop();
  await example.expectMatch(ROWS);
  await example.expectInitToServe('balances', 'balances', 'customer AS key, cents AS value');
  await example.expectInitToServe('hourly', 'hourly', 'category AS key, starts AS window_start, cnt AS value');
});
