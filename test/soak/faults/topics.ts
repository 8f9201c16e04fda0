// Topics that change under the workers.
import { setTimeout as sleep } from 'node:timers/promises';
import { debezium } from '../change.js';
import { createPartitioner } from '../kafka-client.js';
import { eventually } from '../waiting.js';
import type { Fault } from './fault.js';

const MAX_PARTITIONS = 9;
// The broker aborts a transaction whose own abort was lost to another fault.
const TRANSACTION_TIMEOUT_MS = 5000;

const addPartition: Fault = {
  kind: 'partition-added',
  // In an upsert topic it would move keys between partitions, which leaves their records in no order.
  needs: ({ changelog }) => changelog === 'retract',
  async fire({ kafka, feed }, random) {
    const topic = random.pick(feed.topics.filter(({ model }) => model.sink.changelog === 'retract'));
    const { name } = topic.model.sink;
    const count = topic.partitions + 1;
    if (count > MAX_PARTITIONS) return undefined;
    const admin = kafka.admin();
    // An error does not say that it was not added.
    await admin.createPartitions({ topicPartitions: [{ topic: name, count }] }).catch(() => undefined);
    const isAdded = await eventually(3000, async () => {
      const { topics } = await admin.fetchTopicMetadata({ topics: [name] });
      return topics[0].partitions.length >= count;
    });
    await admin.disconnect();
    if (!isAdded) return undefined;
    await feed.spread(topic, count);
    return `${name} has ${count}`;
  },
};

/** Rows that the model never hears of, with the feed's records between them and their abort marker. */
const abortTransaction: Fault = {
  kind: 'aborted-transaction',
  async fire({ kafka, feed }, random) {
    const { model, partitions } = random.pick(feed.topics);
    const messages = Array.from({ length: partitions }, (_, partition) => ({
      ...debezium(undefined, { id: -random.between(100, 1e6), region: null, label: 'aborted', amount: null }, partition),
      partition,
    }));
    const transactionalId = `soak-${random.between(0, 1e9)}`;
    const producer = kafka.producer({
      transactionalId,
      transactionTimeout: TRANSACTION_TIMEOUT_MS,
      createPartitioner,
      retry: { retries: 3 },
    });
    try {
      await producer.connect();
      const transaction = await producer.transaction();
      await transaction.send({ topic: model.sink.name, messages });
      await sleep(random.between(100, 1500));
      await transaction.abort();
      return model.sink.name;
    } catch {
      return undefined;
    } finally {
      await producer.disconnect();
    }
  },
};

export const TOPIC_FAULTS: Fault[] = [addPartition, abortTransaction];
