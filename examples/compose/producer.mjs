/**
 * Writes the records of jobs.mjs to Kafka, a second at a time and for ever. The jobs' state is committed in the transaction of their
 * records, as a consumer group's offset and its metadata. So after any fault, or a kill, it goes on from its last commit.
 */
import { log } from 'node:console';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { env } from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs from 'kafkajs';
import { recordsAt, TOPICS } from './jobs.mjs';

/** How far back it begins, so that the first audit has windows that are final. Older seconds that it missed have no sales. */
const HISTORY_SECONDS = 1800;
const MOST_SECONDS_AT_ONCE = 600;

const { KAFKA, PREFIX } = env;
if (!KAFKA || !PREFIX) throw new Error("Set KAFKA to a broker's HOST:PORT, and PREFIX to what the topics' names start with.");
const named = (name) => `${PREFIX}.${name}`;
const [groupId, stateTopic] = [named('producer'), named('sales')];

async function createTopics(admin) {
  const names = TOPICS.map(named);
  // After a long stop, records that had expired unread would halt the pipelines.
  const configEntries = [{ name: 'retention.ms', value: '-1' }];
  await admin.createTopics({ waitForLeaders: false, topics: names.map((topic) => ({ topic, numPartitions: 1, configEntries })) });
  // The controller acknowledges a topic before the broker has heard of it.
  for (const name of names) while (!(await admin.listTopics()).includes(name)) await sleep(100);
}

async function readState(admin) {
  const [{ partitions }] = await admin.fetchOffsets({ groupId, topics: [stateTopic] });
  return { next: Number(partitions[0].offset), windows: JSON.parse(partitions[0].metadata ?? '{}') };
}

async function commit(producer, records, { next, windows }) {
  const transaction = await producer.transaction();
  const topicMessages = records.map(([name, value]) => ({ topic: named(name), messages: [{ value: JSON.stringify(value) }] }));
  await transaction.sendBatch({ topicMessages });
  const partitions = [{ partition: 0, offset: String(next), metadata: JSON.stringify(windows) }];
  await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic: stateTopic, partitions }] });
  await transaction.commit();
}

async function produce(admin, producer) {
  await admin.connect();
  await createTopics(admin);
  await producer.connect();
  // Beginning a transaction settles the one that was left open. The state could be stale before that.
  await (await producer.transaction()).abort();
  const state = await readState(admin);
  await admin.disconnect();
  log(`Writing sales to ${named('*')}, ${state.next < 0 ? 'for the first time' : 'from where they stopped'}.`);

  for (;;) {
    const now = Math.floor(Date.now() / 1000);
    state.next = Math.max(state.next, now - HISTORY_SECONDS);
    const [records, last] = [[], Math.min(now, state.next + MOST_SECONDS_AT_ONCE)];
    while (state.next <= last) records.push(...recordsAt(state.next++, state.windows));
    if (records.length > 0) await commit(producer, records, state);
    if (last < now) continue;
    // The health check looks at this file's age.
    writeFileSync(join(tmpdir(), 'caught-up'), '');
    await sleep(1000 - (Date.now() % 1000));
  }
}

const retry = { initialRetryTime: 100, maxRetryTime: 2000, retries: 8 };
const kafka = new kafkajs.Kafka({ brokers: [KAFKA], connectionTimeout: 30_000, retry, logLevel: kafkajs.logLevel.NOTHING });

// A broker that has just started refuses some requests, and "docker compose up" would fail if the producer then ended.
for (; ; await sleep(1000)) {
  const admin = kafka.admin();
  const producer = kafka.producer({
    transactionalId: groupId,
    idempotent: true,
    maxInFlightRequests: 1,
    allowAutoTopicCreation: false,
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  });
  await produce(admin, producer).catch((error) => log(`Trying again: ${error.message}`));
  await Promise.allSettled([admin.disconnect(), producer.disconnect()]);
}
