import { onTestFinished, test } from 'vitest';
import { queryPostgres, startPostgres } from '../servers/index.js';
import { buildExample, exampleText } from './example.js';

const CONNECT = ['org.apache.kafka.connect.cli.ConnectStandalone', 'worker.properties', 'connector.properties'];

test('Debezium with its default converters keeps both tables equal to a Postgres table, through a truncate', async () => {
  const source = await startPostgres({ settings: { wal_level: 'logical' } });
  onTestFinished(source.dispose);
  const { hostname, port, username, password, pathname } = new URL(source.url);
  const login = { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password, PGDATABASE: pathname.slice(1) };
  const example = await buildExample('debezium', source.url, login);
  async function apply(sql: string): Promise<void> {
    await queryPostgres(source.url, sql);
    await example.arrival('products', ['id', 'price']);
  }

  await queryPostgres(source.url, exampleText('debezium/products.sql'));
  const connect = await example.java(CONNECT, 'Processing messages');
  const topic = `${example.prefix}.public.products`;
  await example.until('Connect has made the topic', async () => (await example.topics.admin.listTopics()).includes(topic));
  example.follow();
  await example.arrival('products', ['id', 'price']);
  await apply(exampleText('debezium/changes.sql'));
  await example.expectMatch({ products: 90 });

  // One transaction, so that rows from before and after the truncate reach trueup together.
  example.follow();
  await apply(
    `SELECT add_products(101, 120); TRUNCATE products; SELECT add_products(51, 110); ${exampleText('debezium/changes.sql')}`,
  );
  await connect.stop();
  await example.expectMatch({ products: 54 });
  await example.expectInitToServe('public.products', 'products');
});
