import type { Positions } from '../../changelog/messages.js';
import { Expired, Replaced } from '../source.js';
import type { Cluster } from './cluster.js';
import { Code, NotReady, serverOf, topicFault } from './error-codes.js';
import { READ_COMMITTED, type FetchAnswer, type Place } from './fetch.js';
import { topicIdOf } from './marks.js';
import type { TopicMetadata } from './metadata.js';
import { MissingTopic } from './patience.js';

// The questions that are put to the brokers about one topic. Each is asked once: `patiently` repeats them.

export const EARLIEST = -2;
export const LATEST = -1;
const TOPIC_RESOURCE = 2;
const DEFAULT_TOMBSTONE_RETENTION_MS = 24 * 3600 * 1000;

/** Looks the topic up, and checks that it is the one that `known` came from. */
export async function locate(cluster: Cluster, name: string, known: Positions): Promise<TopicMetadata> {
  const topic = (await cluster.describe([name])).at(0);
  if (!topic || topic.errorCode === Code.UNKNOWN_TOPIC_OR_PARTITION) {
    const message = `${serverOf(cluster.settings)} has no topic ${name}. Create it, or correct its name or kafka.brokers.`;
    throw new MissingTopic(message, known.size > 0);
  }
  if (topic.errorCode !== Code.NONE) throw topicFault(cluster.settings, topic.errorCode, name);
  for (const [partition, position] of known) {
    const id = topicIdOf(position);
    if (id && id !== topic.id) {
      throw new Replaced(
        `topic ${name} was recreated, or is on another cluster: its id was ${id} and is now ${topic.id || 'absent'}`,
      );
    }
    if (!topic.leaders.has(partition)) throw new Replaced(`topic ${name} no longer has partition ${partition}`);
  }
  return topic;
}

/** Groups items by the address of their partition's leader. */
export function byLeader<T extends { readonly partition: number }>(
  cluster: Cluster,
  topic: TopicMetadata,
  items: Iterable<T>,
): [string, T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const address = topic.leaders.get(item.partition)?.address;
    if (!address) throw topicFault(cluster.settings, Code.LEADER_NOT_AVAILABLE, topic.name, `, partition ${item.partition}`);
    groups.set(address, groups.get(address) ?? []);
    groups.get(address)?.push(item);
  }
  return [...groups];
}

/** Looks up a partition's first stable offset at or after a time (-1 if it has none), or its EARLIEST or LATEST. */
export async function listOffsets(
  cluster: Cluster,
  topic: TopicMetadata,
  timestamp: number,
  wanted: Iterable<number> = topic.leaders.keys(),
): Promise<(partition: number) => number> {
  const offsets = new Map<number, number>();
  const questions = [...wanted].map((partition) => ({ partition, timestamp }));
  await Promise.all(
    byLeader(cluster, topic, questions).map(async ([address, partitions]) => {
      const link = await cluster.shared(address);
      const { responses } = await link.call('ListOffsets', {
        isolationLevel: READ_COMMITTED,
        topics: [{ topic: topic.name, partitions }],
      });
      for (const { partition, errorCode, offset } of responses.flatMap((response) => response.partitions)) {
        if (errorCode !== Code.NONE) throw topicFault(cluster.settings, errorCode, topic.name, `, partition ${partition}`);
        if (timestamp >= 0 || Number(offset) >= 0) offsets.set(partition, Number(offset));
      }
    }),
  );
  return (partition) => {
    const offset = offsets.get(partition);
    if (offset !== undefined) return offset;
    throw new NotReady(serverOf(cluster.settings), `topic ${topic.name}, partition ${partition}: its leader gave no offset`);
  };
}

/**
 * Throws what a fetch's answer says against its places. A leader calls an offset out of range only if it lies beyond
 * the very end of its log, so neither an open transaction nor a high watermark that is still recovering is mistaken for that.
 */
export async function checkAnswer(
  cluster: Cluster,
  topic: TopicMetadata,
  places: readonly Place[],
  answer: FetchAnswer,
): Promise<void> {
  if (answer.errorCode !== Code.NONE) throw topicFault(cluster.settings, answer.errorCode, topic.name);
  for (const { partition, offset } of places) {
    const { errorCode = Code.NONE, divergesAt } = answer.partitions.get(partition) ?? {};
    const truncated = `partition ${partition} of topic ${topic.name} was truncated: it had been read up to offset ${offset}`;
    if (divergesAt !== undefined)
      throw new Replaced(`${truncated}, but has lost what it held from ${Math.min(divergesAt, offset - 1)} on`);
    if (errorCode === Code.OFFSET_OUT_OF_RANGE) {
      const start = (await listOffsets(cluster, topic, EARLIEST, [partition]))(partition);
      if (offset < start) throw new Expired(partition, offset, start);
      const end = (await listOffsets(cluster, topic, LATEST, [partition]))(partition);
      throw new Replaced(end < offset ? `${truncated}, but ends at ${end}` : `${truncated}, but holds other records there`);
    }
    if (errorCode !== Code.NONE)
      throw topicFault(cluster.settings, errorCode, topic.name, `, partition ${partition}, offset ${offset}`);
  }
}

/** How long a compacted topic keeps a tombstone, or why there is no such time. */
export async function describeCompaction(cluster: Cluster, name: string): Promise<number | 'not compacted' | 'not permitted'> {
  const resource = { type: TOPIC_RESOURCE, name, configNames: ['cleanup.policy', 'delete.retention.ms'] };
  const { resources } = await cluster.ask((link) => link.call('DescribeConfigs', { resources: [resource] }));
  const [{ errorCode, configEntries }] = resources;
  if (errorCode === Code.TOPIC_AUTHORIZATION_FAILED) return 'not permitted';
  if (errorCode !== Code.NONE) throw topicFault(cluster.settings, errorCode, name);
  const config = new Map(configEntries.map((entry) => [entry.configName, entry.configValue]));
  if (!config.get('cleanup.policy')?.includes('compact')) return 'not compacted';
  return Number(config.get('delete.retention.ms') ?? DEFAULT_TOMBSTONE_RETENTION_MS);
}
