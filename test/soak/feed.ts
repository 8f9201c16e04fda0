import { setTimeout as sleep } from 'node:timers/promises';
import type { Kafka, Producer, RecordMetadata } from 'kafkajs';
import { debezium } from './change.js';
import type { Change } from './change.js';
import { createChangelog } from './changelog.js';
import type { Changelog } from './changelog.js';
import { CODECS, createPartitioner } from './kafka-client.js';
import { Model } from './model.js';
import type { Random } from './random.js';
import type { Sink } from './sinks.js';
import { persist } from './waiting.js';

const FIRST_PARTITIONS = 4;
const TICK_MS = 200;
const STEPS_PER_TICK = 16;
const FIRST_CANARY_ID = 1e9;

export interface Topic {
  readonly model: Model;
  readonly changelog: Changelog;
  /** How many partitions the records are spread over. */
  partitions: number;
}

export interface FeedOptions {
  /** The longest that the broker may be away. */
  patienceMs: number;
  /** Bytes of padding in each record, to make a backlog large enough to show in a worker's memory. */
  ballastBytes: number;
}

/** Writes the changelogs, each record exactly once, and keeps the models in step with them. */
export class Feed {
  readonly topics: Topic[];
  private producer: Producer | undefined;
  private writing = Promise.resolve();
  private readonly paused = new Set<Topic>();
  private writes = 0;
  private canaries = 0;

  constructor(
    private readonly kafka: Kafka,
    sinks: Sink[],
    random: Random,
    private readonly options: FeedOptions,
  ) {
    this.topics = sinks.map((sink) => ({
      model: new Model(sink),
      changelog: createChangelog(sink, random.fork(sink.name)),
      partitions: FIRST_PARTITIONS,
    }));
  }

  get records(): number {
    return this.topics.reduce((sum, { model }) => sum + model.records, 0);
  }

  async open(): Promise<void> {
    const admin = this.kafka.admin();
    const topics = this.topics.map(({ model, partitions }) => ({ topic: model.sink.name, numPartitions: partitions }));
    await admin.createTopics({ topics, waitForLeaders: false });
    await admin.disconnect();
    await this.renewProducer();
  }

  /** Starts to use partitions that have been added. */
  spread(topic: Topic, partitions: number): Promise<void> {
    return this.inTurn(async () => {
      // A kafkajs producer silently drops a message for a partition that is younger than its metadata.
      await this.renewProducer();
      topic.partitions = partitions;
    });
  }

  tick(): Promise<void> {
    return this.write((topic) => (this.paused.has(topic) ? [] : topic.changelog.next(STEPS_PER_TICK)));
  }

  /** Pauses a topic's changelog, so that what `use` writes has no neighbours. */
  async alone<T>(topic: Topic, use: (write: (change: Change) => Promise<void>) => Promise<T>): Promise<T> {
    this.paused.add(topic);
    try {
      return await use((change) => this.write((each) => (each === topic ? [change] : [])));
    } finally {
      this.paused.delete(topic);
    }
  }

  async flow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) await Promise.all([this.tick(), sleep(TICK_MS)]);
    await this.write(({ changelog }) => changelog.flush());
  }

  /** Adds a row with this label to every partition, and says how many each table is to gain. */
  async writeCanaries(label: string): Promise<Map<Sink, number>> {
    const written = new Map<Sink, number>();
    await this.write(({ model, partitions }) => {
      written.set(model.sink, partitions);
      const canary = () => ({ id: FIRST_CANARY_ID + this.canaries++, region: null, label, amount: null });
      return Array.from({ length: partitions }, (_, partition) => debezium(undefined, canary(), partition));
    });
    return written;
  }

  private async renewProducer(): Promise<void> {
    await this.producer?.disconnect();
    const producer = this.kafka.producer({ idempotent: true, createPartitioner, retry: { retries: 1 } });
    await persist(this.options.patienceMs, () => producer.connect());
    this.producer = producer;
  }

  private inTurn(task: () => Promise<void>): Promise<void> {
    return (this.writing = this.writing.then(task));
  }

  // One write at a time, repeated unchanged until it is acknowledged: only then does kafkajs reuse its sequence numbers,
  // by which the broker knows a repeat.
  private write(changesFor: (topic: Topic) => Change[]): Promise<void> {
    return this.inTurn(async () => {
      const producer = this.producer as Producer;
      const headers = this.options.ballastBytes > 0 ? { ballast: Buffer.alloc(this.options.ballastBytes) } : undefined;
      const compression = headers ? undefined : CODECS[this.writes++ % CODECS.length];
      const batches = this.topics.map((topic) => ({
        model: topic.model,
        topic: topic.model.sink.name,
        messages: changesFor(topic).map((change) => ({ ...change, headers, partition: change.spread % topic.partitions })),
      }));
      const topicMessages = batches.filter(({ messages }) => messages.length > 0);
      if (topicMessages.length === 0) return;
      const receipts = await persist(this.options.patienceMs, () => producer.sendBatch({ topicMessages, compression }));
      for (const { model, topic, messages } of topicMessages) {
        const offsets = firstOffsets(receipts, topic);
        for (const message of messages) {
          if (offsets[message.partition] === undefined) throw new Error(`The producer dropped a record of ${topic}.`);
          model.apply(message, message.partition, offsets[message.partition]++);
        }
      }
    });
  }
}

function firstOffsets(receipts: RecordMetadata[], topic: string): number[] {
  const offsets: number[] = [];
  for (const { topicName, partition, baseOffset } of receipts) if (topicName === topic) offsets[partition] = Number(baseOffset);
  return offsets;
}
