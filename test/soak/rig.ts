import type { Kafka } from 'kafkajs';
import { freePort, queryClickHouse, queryPostgres } from '../servers/index.js';
import { startClickHouse, startKafka, startPostgres, startProxy } from '../servers/index.js';
import type { ClickHouseServer, KafkaServer, PostgresServer, Proxy, ServerName } from '../servers/index.js';
import { Feed } from './feed.js';
import type { Journal } from './journal.js';
import { kafkaClient } from './kafka-client.js';
import type { Options } from './options.js';
import { Product } from './product.js';
import type { Random } from './random.js';
import type { Sink } from './sinks.js';
import { Worker } from './worker.js';

/** In blocks. So short that a request which is held for a second or two outlives its token. */
export const DEDUPLICATION_WINDOW = 2;
const WORKERS = 3;
const BROKER_PATIENCE_MS = 180_000;
/** A crash loses whatever the product did not ask to have flushed. */
const LAX_POSTGRES = { synchronous_commit: 'off', wal_writer_delay: '10s' };

/** Everything that a fault can reach. */
export interface Rig {
  sinks: Sink[];
  servers: { kafka: KafkaServer; postgres: PostgresServer; clickhouse: ClickHouseServer };
  /** The last is a spare, which runs only while a fault has it join. */
  workers: Worker[];
  /** The product with no proxy in its way, for the commands that set up, and for audits amid the faults. */
  operator: Product;
  /** Takes its place once the faults are over, when a slow answer is no failure. */
  checker: Product;
  kafka: Kafka;
  feed: Feed;
  journal: Journal;
  /** The proxies through which the workers reach a server. Kafka has one for all, since a broker names its own address. */
  proxiesTo(server: ServerName): Proxy[];
  query<Row extends object>(engine: Sink['engine'], sql: string): Promise<Row[]>;
}

export async function buildRig(options: Options, random: Random, journal: Journal): Promise<Rig> {
  const { sinks, command, outageMs, backoffMs } = options;
  const advertisedPort = await freePort();
  const [broker, postgres, clickhouse] = await Promise.all([
    startKafka({ advertisedPort }),
    startPostgres({ settings: LAX_POSTGRES }),
    startClickHouse(),
  ]);
  const kafkaProxy = await startProxy(broker.proxyTargetPort as number, { port: advertisedPort });
  const setup = { command, folder: journal.folder, sinks, backoffMs };

  const workers: Worker[] = [];
  for (let number = 1; number <= WORKERS + 1; number++) {
    const name = `worker-${number}`;
    const proxies = { postgres: await startProxy(postgres.port), clickhouse: await startProxy(clickhouse.port) };
    const product = new Product(name, setup, {
      kafka: kafkaProxy.address,
      postgres: proxies.postgres.reroute(postgres.url),
      clickhouse: proxies.clickhouse.reroute(clickhouse.url),
    });
    workers.push(new Worker(name, product, proxies, journal));
  }

  const kafka = await kafkaClient(broker.brokers);
  const feedOptions = { patienceMs: BROKER_PATIENCE_MS + outageMs, ballastBytes: outageMs > 0 ? 8192 : 0 };
  const direct = { kafka: broker.brokers[0], postgres: postgres.url, clickhouse: clickhouse.url };
  return {
    sinks,
    servers: { kafka: broker, postgres, clickhouse },
    workers,
    operator: new Product('operator', setup, direct),
    checker: new Product('checker', { ...setup, isUnhurried: true }, direct),
    kafka,
    feed: new Feed(kafka, sinks, random.fork('feed'), feedOptions),
    journal,
    proxiesTo: (server) => (server === 'kafka' ? [kafkaProxy] : workers.map(({ proxies }) => proxies[server])),
    query: (engine, sql) => (engine === 'postgres' ? queryPostgres(postgres.url, sql) : queryClickHouse(clickhouse.url, sql)),
  };
}

/** Makes the topics and the tables, and starts the workers. */
export async function startPipelines({ feed, operator, sinks, workers, query }: Rig): Promise<void> {
  await feed.open();
  await feed.tick();
  await operator.demand('run', '--once');
  for (const { name } of sinks.filter(({ engine }) => engine === 'clickhouse')) {
    await query('clickhouse', `ALTER TABLE ${name} MODIFY SETTING non_replicated_deduplication_window = ${DEDUPLICATION_WINDOW}`);
  }
  for (const worker of workers.slice(0, WORKERS)) worker.start();
}
