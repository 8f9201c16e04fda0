import kafkajs, { type Admin } from 'kafkajs';
import { messageKey, messageValue, type Dialect } from './messages.js';
import { connectProducer, recordBatch, type Message } from './producer.js';
import type { Change, Workload } from './workloads.js';

export const PARTITIONS = 4;
// Within the 100 to 200 kB that Kafka's producers are given for throughput.
const BATCH_BYTES = 128 << 10;

export const partitionOf = ({ key }: Change) => key % PARTITIONS;

export interface Placed extends Message {
  readonly partition: number;
}

export interface Topics {
  /** A new, empty topic. */
  create(): Promise<string>;
  /** Calls must not overlap. */
  send(topic: string, messages: Iterable<Placed>): Promise<void>;
  /** Sends the workload's records from `start` to `end`, by default all of them. */
  append(topic: string, workload: Workload, part?: { start?: number; end?: number; dialect?: Dialect }): Promise<void>;
  /** A topic that holds the workload. It is filled once, and shared by all who ask. */
  holding(workload: Workload, dialect?: Dialect): Promise<string>;
  remove(topic: string): Promise<void>;
  close(): void;
}

export async function openTopics(broker: string, compression: string): Promise<Topics> {
  const kafka = new kafkajs.Kafka({ brokers: [broker], logLevel: kafkajs.logLevel.NOTHING });
  const filled = new Map<string, string>();
  const configEntries = [{ name: 'compression.type', value: compression }];
  let created = 0;

  // An idle kafkajs connection runs a timer that would take CPU from the contenders.
  async function administer(request: (admin: Admin) => Promise<unknown>): Promise<void> {
    const admin = kafka.admin();
    await admin.connect();
    await request(admin).finally(() => admin.disconnect());
  }

  const producer = await connectProducer(broker);

  const topics: Topics = {
    async create() {
      const topic = `bench-${++created}`;
      await administer((admin) =>
        admin.createTopics({ topics: [{ topic, numPartitions: PARTITIONS, configEntries }], waitForLeaders: false }),
      );
      return topic;
    },
    async send(topic, messages) {
      const waiting = Array.from({ length: PARTITIONS }, () => ({ messages: [] as Message[], bytes: 0 }));
      let sending = Promise.resolve();
      async function flush(partition: number): Promise<void> {
        const batch = recordBatch(waiting[partition].messages);
        waiting[partition] = { messages: [], bytes: 0 };
        await sending;
        sending = producer.send(topic, partition, batch);
      }
      for (const message of messages) {
        const queue = waiting[message.partition];
        queue.messages.push(message);
        queue.bytes += message.key.length + message.value.length;
        if (queue.bytes >= BATCH_BYTES) await flush(message.partition);
      }
      for (let partition = 0; partition < PARTITIONS; partition++) if (waiting[partition].bytes > 0) await flush(partition);
      await sending;
    },
    append(topic, workload, { start = 0, end = workload.records, dialect = 'flink' } = {}) {
      function* messages(): Generator<Placed> {
        for (let record = start; record < end; record++) {
          const change = workload.change(record);
          yield {
            partition: partitionOf(change),
            key: messageKey(change),
            value: messageValue(workload.columns, change, dialect),
          };
        }
      }
      return topics.send(topic, messages());
    },
    async holding(workload, dialect = 'flink') {
      const content = `${workload.name} ${workload.records} ${dialect}`;
      let topic = filled.get(content);
      if (topic === undefined) {
        topic = await topics.create();
        await topics.append(topic, workload, { dialect });
        filled.set(content, topic);
      }
      return topic;
    },
    remove: (topic) => administer((admin) => admin.deleteTopics({ topics: [topic] })),
    close: () => producer.close(),
  };
  return topics;
}
