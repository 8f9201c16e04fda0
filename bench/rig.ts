import type { Engine } from '../changelog/pipeline.js';
import { queryClickHouse, scratchClickHouse, startClickHouse } from '../test/servers/clickhouse.js';
import { startKafka } from '../test/servers/kafka.js';
import { freePort } from '../test/servers/ports.js';
import { queryPostgres, scratchPostgres, startPostgres } from '../test/servers/postgres.js';
import { runProgram } from '../test/servers/programs.js';
import { openTopics, type Topics } from './input/topics.js';
import type { Options } from './options.js';

export const SERVERS = ['broker', 'postgres', 'clickhouse'] as const;
export type ServerName = (typeof SERVERS)[number];

// The defaults are for a far smaller machine, and would put a checkpoint in the middle of some runs. Durability stays on.
const POSTGRES_SETTINGS = { shared_buffers: '1GB', max_wal_size: '8GB', checkpoint_timeout: '30min' };
// Kafka's own intervals in place of the tests' hurried ones, and a day before an idle producer is cut off.
const BROKER_PROPERTIES = {
  'log.cleaner.backoff.ms': 15_000,
  'log.retention.check.interval.ms': 300_000,
  'broker.heartbeat.interval.ms': 2000,
  'broker.session.timeout.ms': 9000,
  'connections.max.idle.ms': 86_400_000,
};

/** The URL of one database on each engine. */
export type Databases = Readonly<Record<Engine, string>>;

/** The servers that every contender runs against, and the build of trueup under test. */
export interface Rig {
  readonly dist: string;
  readonly broker: string;
  /** ClickHouse's native protocol, for reladiff's own user. */
  readonly nativeOrigin: string;
  readonly topics: Topics;
  readonly pids: Readonly<Record<ServerName, number>>;
  readonly versions: Readonly<Record<Engine, string>>;
  /** Lends empty databases, and drops them afterwards, so that no merge or vacuum runs into the next measurement. */
  withDatabases<Result>(use: (databases: Databases) => Promise<Result>): Promise<Result>;
  /** Writes out what the set-up left in memory, which would otherwise slow a contender's fsyncs. */
  settle(): Promise<void>;
  dispose(): Promise<void>;
}

export async function startRig({ dist, compression }: Options): Promise<Rig> {
  const nativePort = await freePort();
  const [kafka, postgres, clickhouse] = await Promise.all([
    startKafka({ fullJit: true, properties: BROKER_PROPERTIES }),
    startPostgres({ settings: POSTGRES_SETTINGS }),
    startClickHouse({ nativePort }),
  ]);
  // Without these reladiff finds every timestamp wrong: it prints minutes with %M, now the month's name, and in the server's zone.
  const peer = new URL(
    await clickhouse.setUser('reladiff', {
      settings: { formatdatetime_parsedatetime_m_is_month_name: 0, session_timezone: 'UTC' },
    }),
  );
  const [broker] = kafka.brokers;
  const topics = await openTopics(broker, compression);
  const [{ server_version }] = await queryPostgres<{ server_version: string }>(postgres.url, 'SHOW server_version');
  const [{ version }] = await queryClickHouse<{ version: string }>(clickhouse.url, 'SELECT version() AS version');
  const nameIn = (url: string) => new URL(url).pathname.slice(1);

  return {
    dist,
    broker,
    nativeOrigin: `clickhouse://${peer.username}:${peer.password}@${peer.hostname}:${nativePort}`,
    topics,
    pids: { broker: kafka.pid!, postgres: postgres.pid!, clickhouse: clickhouse.pid! },
    versions: { postgres: server_version, clickhouse: version },
    async withDatabases(use) {
      const databases = { postgres: await scratchPostgres(postgres.url), clickhouse: await scratchClickHouse(clickhouse.url) };
      try {
        return await use(databases);
      } finally {
        await queryPostgres(postgres.url, `DROP DATABASE ${nameIn(databases.postgres)} WITH (FORCE)`);
        await queryClickHouse(clickhouse.url, `DROP DATABASE ${nameIn(databases.clickhouse)} SYNC`);
      }
    },
    async settle() {
      await queryPostgres(postgres.url, 'CHECKPOINT');
      await runProgram('sync', ['--file-system', kafka.logFile]);
    },
    async dispose() {
      topics.close();
      await Promise.all([kafka, postgres, clickhouse].map((server) => server.dispose()));
    },
  };
}
