import errors from 'kafkajs/src/protocol/error.js';
import { Outage, Refusal } from '../../runtime/faults.js';
import type { KafkaSettings } from './settings.js';

export const Code = {
  NONE: 0,
  OFFSET_OUT_OF_RANGE: 1,
  CORRUPT_MESSAGE: 2,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  LEADER_NOT_AVAILABLE: 5,
  INVALID_TOPIC: 17,
  ILLEGAL_GENERATION: 22,
  INCONSISTENT_GROUP_PROTOCOL: 23,
  INVALID_GROUP_ID: 24,
  UNKNOWN_MEMBER_ID: 25,
  INVALID_SESSION_TIMEOUT: 26,
  REBALANCE_IN_PROGRESS: 27,
  TOPIC_AUTHORIZATION_FAILED: 29,
  GROUP_AUTHORIZATION_FAILED: 30,
  UNSUPPORTED_SASL_MECHANISM: 33,
  ILLEGAL_SASL_STATE: 34,
  UNSUPPORTED_VERSION: 35,
  UNSUPPORTED_FOR_MESSAGE_FORMAT: 43,
  GROUP_ID_NOT_FOUND: 69,
  UNSUPPORTED_COMPRESSION_TYPE: 76,
  MEMBER_ID_REQUIRED: 79,
  GROUP_MAX_SIZE_REACHED: 81,
  INCONSISTENT_TOPIC_ID: 103,
} as const;

const NEWER_THAN_KAFKAJS: Record<number, string | undefined> = { 100: 'UNKNOWN_TOPIC_ID', 103: 'INCONSISTENT_TOPIC_ID' };

/** A broker answered, but is not the one to ask, or not yet. This is routine, and mostly over within a second. */
export class NotReady extends Outage {}

/** One label for the whole cluster, so that its outage is logged once. */
export function serverOf(settings: KafkaSettings): string {
  return `Kafka at ${settings.brokers.join(',')}`;
}

export function nameOfCode(code: number): string {
  return errors.errorCodes.find((known) => known.code === code)?.type ?? NEWER_THAN_KAFKAJS[code] ?? `error ${code}`;
}

function userOf({ sasl }: KafkaSettings): string {
  return sasl ? `user ${sasl.username}` : 'this client';
}

/** What an error code means in an answer about a topic. `where` adds a partition and an offset. */
export function topicFault(settings: KafkaSettings, code: number, topic: string, where = ''): Refusal | NotReady {
  const subject = `topic ${topic}${where}`;
  switch (code) {
    case Code.TOPIC_AUTHORIZATION_FAILED:
      return new Refusal(
        `${serverOf(settings)} does not let ${userOf(settings)} read topic ${topic}. ` +
          `Grant it Read on the topic (kafka-acls --add --operation Read --topic ${topic}), or set kafka.sasl to a user who has it.`,
      );
    case Code.INVALID_TOPIC:
      return new Refusal(`"${topic}" cannot be a topic's name. Set from.topic to at most 249 letters, digits, ".", "_" and "-".`);
    case Code.CORRUPT_MESSAGE:
      return new Refusal(`The broker found its log corrupt at ${subject}. Move the partition's leader to a sound replica.`);
    case Code.UNSUPPORTED_VERSION:
    case Code.UNSUPPORTED_FOR_MESSAGE_FORMAT:
    case Code.UNSUPPORTED_COMPRESSION_TYPE:
      return new Refusal(
        `${serverOf(settings)} cannot serve ${subject} (${nameOfCode(code)}). Upgrade the brokers and the topic's format.`,
      );
    default:
      return new NotReady(serverOf(settings), `${subject}: ${nameOfCode(code)}`);
  }
}

/** What an error code means in an answer about the consumer group. */
export function groupFault(settings: KafkaSettings, code: number): Refusal | NotReady {
  const { group } = settings;
  const server = serverOf(settings);
  switch (code) {
    case Code.GROUP_AUTHORIZATION_FAILED:
      return new Refusal(
        `${server} does not let ${userOf(settings)} join group ${group}. ` +
          `Grant it Read on the group (kafka-acls --add --operation Read --group ${group}), or set kafka.group to one that it may join.`,
      );
    case Code.INVALID_SESSION_TIMEOUT:
      return new Refusal(
        `${server} rejects a session timeout of ${settings.sessionTimeoutMs} ms. Set kafka.session_timeout between the brokers' ` +
          `group.min.session.timeout.ms and group.max.session.timeout.ms (by default 6s and 30m).`,
      );
    case Code.INCONSISTENT_GROUP_PROTOCOL:
    case Code.GROUP_ID_NOT_FOUND:
      return new Refusal(`Group ${group} is in use by consumers other than trueup. Set kafka.group to a name of its own.`);
    case Code.INVALID_GROUP_ID:
      return new Refusal(`${server} rejects "${group}" as a group's name. Set kafka.group to another.`);
    case Code.GROUP_MAX_SIZE_REACHED:
      return new Refusal(`Group ${group} is full. Run fewer workers, or raise the brokers' group.max.size.`);
    default:
      return new NotReady(server, `group ${group}: ${nameOfCode(code)}`);
  }
}
