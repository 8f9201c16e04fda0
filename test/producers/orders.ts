import { POSTGRES } from '../product/project.js';
import { queryPostgres, scratchPostgres } from '../servers/index.js';
import { exampleText, type Example } from './example.js';

const PARTITIONS = 3;

/** A database with the examples' orders, none of which has been placed yet. */
export async function openShop(): Promise<string> {
  const shop = await scratchPostgres(POSTGRES);
  await queryPostgres(shop, `${exampleText('orders.sql')}; CREATE TABLE coming AS TABLE orders; TRUNCATE orders`);
  return shop;
}

export async function createTopics({ topics, prefix }: Example, outputs: string[]): Promise<void> {
  for (const name of ['orders', ...outputs]) await topics.create({ name: `${prefix}.${name}`, partitions: PARTITIONS });
}

/** Puts the orders up to `lastId` into the source's table and into the job's input. */
export async function placeOrders({ topics, prefix }: Example, shop: string, lastId: number): Promise<void> {
  const placed = await queryPostgres<{ id: number; json: string }>(
    shop,
    `WITH due AS (DELETE FROM coming WHERE id <= ${lastId} RETURNING *)
     INSERT INTO orders TABLE due RETURNING id, row_to_json(orders)::text AS json`,
  );
  for (let partition = 0; partition < PARTITIONS; partition++) {
    const messages = placed.filter(({ id }) => id % PARTITIONS === partition).map(({ json }) => json);
    await topics.send(`${prefix}.orders`, partition, messages);
  }
}
