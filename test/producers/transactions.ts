import kafkajs from 'kafkajs';
// No public call gives a fetch's list of aborted transactions.
import Cluster from 'kafkajs/src/cluster/index.js';
import socketFactory from 'kafkajs/src/network/socketFactory.js';
import { KAFKA } from '../product/project.js';

const READ_COMMITTED = 1;

interface Fetched {
  highWatermark: string;
  lastStableOffset: string;
  abortedTransactions: unknown[];
}

/** The broker's own account of a topic: the offsets that are settled and still open, and its aborted transactions. */
export async function transactionsIn(topic: string): Promise<{ settled: number; open: number; aborted: number }> {
  const logger = new kafkajs.Kafka({ brokers: [KAFKA], logLevel: kafkajs.logLevel.NOTHING }).logger();
  const cluster = new Cluster({ brokers: [KAFKA], logger, socketFactory: socketFactory(), connectionTimeout: 30_000 });
  try {
    await cluster.connect();
    await cluster.addTargetTopic(topic);
    const leaders: { partitionId: number; leader: number }[] = cluster.findTopicPartitionMetadata(topic);
    const found = { settled: 0, open: 0, aborted: 0 };
    for (const { partitionId, leader } of leaders) {
      const broker = await cluster.findBroker({ nodeId: leader });
      const topics = [{ topic, partitions: [{ partition: partitionId, fetchOffset: 0, maxBytes: 10 << 20 }] }];
      const { responses } = await broker.fetch({ isolationLevel: READ_COMMITTED, maxWaitTime: 0, topics });
      const fetched: Fetched = responses[0].partitions[0];
      found.settled += Number(fetched.lastStableOffset);
      found.open += Number(fetched.highWatermark) - Number(fetched.lastStableOffset);
      found.aborted += fetched.abortedTransactions.length;
    }
    return found;
  } finally {
    await cluster.disconnect();
  }
}
