import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import kafkajs, { type Admin, type Message, type Producer } from 'kafkajs';

export const uniqueName = (): string => `test-${randomUUID()}`;

/** Sets topics up and writes to them through kafkajs's public API, which shares none of the code under test. */
export interface Topics {
  readonly admin: Admin;
  create(options?: { name?: string; partitions?: number; config?: Record<string, string | number> }): Promise<string>;
  /** Writes one record batch. */
  send(topic: string, partition: number, messages: readonly (string | Message)[]): Promise<void>;
  grow(topic: string, partitions: number): Promise<void>;
  remove(topic: string): Promise<void>;
  /** Deletes the topics that were created, and disconnects. */
  close(): Promise<void>;
}

export async function openTopics(brokers: string[]): Promise<Topics> {
  const client = new kafkajs.Kafka({
    brokers,
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 30_000,
    retry: { initialRetryTime: 30, maxRetryTime: 1000, retries: 30 },
  });
  const admin = client.admin();
  const producer: Producer = client.producer({
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    allowAutoTopicCreation: false,
  });
  await Promise.all([admin.connect(), producer.connect()]);
  const created = new Set<string>();

  /** The controller acknowledges a change before the broker has heard of it. */
  async function awaitPartitions(topic: string, count: number): Promise<void> {
    const countNow = () =>
      admin.fetchTopicMetadata({ topics: [topic] }).then(
        ({ topics }) => topics[0].partitions.length,
        () => 0,
      );
    while ((await countNow()) < count) await sleep(20);
  }

  return {
    admin,
    async create({ name = uniqueName(), partitions = 1, config = {} } = {}) {
      const configEntries = Object.entries(config).map(([name, value]) => ({ name, value: String(value) }));
      await admin.createTopics({ waitForLeaders: false, topics: [{ topic: name, numPartitions: partitions, configEntries }] });
      created.add(name);
      await awaitPartitions(name, partitions);
      return name;
    },
    async send(topic, partition, messages) {
      const placed = messages.map((message) => ({ ...(typeof message === 'string' ? { value: message } : message), partition }));
      await producer.send({ topic, messages: placed });
    },
    async grow(topic, count) {
      await admin.createPartitions({ topicPartitions: [{ topic, count }] });
      await awaitPartitions(topic, count);
    },
    async remove(topic) {
      await admin.deleteTopics({ topics: [topic] });
      created.delete(topic);
      // Or what is sent to a new topic of this name could still go into the old one.
      while ((await admin.listTopics()).includes(topic)) await sleep(20);
    },
    async close() {
      if (created.size > 0) await admin.deleteTopics({ topics: [...created] });
      await Promise.all([admin.disconnect(), producer.disconnect()]);
    },
  };
}
