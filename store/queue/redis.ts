import { createRedisBackend } from 'bullmq';
import { Redis } from 'ioredis';
import { isUntrustedCertificate, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import type { Timeouts } from '../../runtime/timeouts.js';
import { note, unsafe, type Problem } from '../problems.js';
import type { Home } from './home.js';

const PREFIX = 'trueup';
const OLDEST_REDIS = 5;
const FIRST_BACKOFF_MS = 100;

/** Starting, busy, a replica after a failover, or out of memory, disk or connections. */
const PASSING = /\b(LOADING|BUSY|READONLY|MASTERDOWN|TRYAGAIN|OOM|MISCONF|NOREPLICAS)\b|max number of clients/;

export interface RedisHome extends Home {
  /** Writes nothing. */
  problems(): Promise<Problem[]>;
}

const isReply = (error: unknown): boolean => error instanceof Error && error.name === 'ReplyError';

function classify(error: unknown, server: string): Error {
  if (error instanceof Outage || error instanceof Refusal) return error;
  // A server that does not know a command repeats its arguments, which for AUTH are the password.
  const message = messageOf(error).replace(/,? with args beginning with.*|\.$/s, '');
  if (isUntrustedCertificate(error)) {
    return new Refusal(`The certificate of ${server} is not trusted: ${message}. Name its authority in NODE_EXTRA_CA_CERTS.`);
  }
  if (!isReply(error) || PASSING.test(message)) return new Outage(server, message);
  return new Refusal(
    `${server} refused: ${message}. Check the user, the password and the database in its URL. ` +
      `The user needs INFO, scripts, and the keys ${PREFIX}:*. A cluster will not do.`,
  );
}

function connect(url: string, { requestMs, backoffMs }: Timeouts): Redis {
  try {
    return new Redis(url, {
      lazyConnect: true,
      // A request fails at once while the server is away, so that the outage is logged and a stop need not wait for it.
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      autoResendUnfulfilledCommands: false,
      connectTimeout: requestMs,
      commandTimeout: requestMs,
      socketTimeout: requestMs,
      retryStrategy: (tries) => Math.min(FIRST_BACKOFF_MS * 2 ** tries, backoffMs),
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
  } catch {
    throw new Refusal(
      'Cannot use the Redis URL. It should read redis://user:password@host:6379/0, with the password percent-encoded.',
    );
  }
}

export function redisHome(url: string, timeouts: Timeouts): RedisHome {
  const client = connect(url, timeouts);
  const name = `Redis at ${client.options.host}:${client.options.port}`;
  /** What went wrong with the latest connection. */
  let trouble: unknown;
  client.setMaxListeners(0);
  client.on('error', (error) => (trouble = isReply(trouble) ? trouble : error)).on('connect', () => (trouble = undefined));
  const firstTry = client.connect().catch(() => undefined);

  async function ask<T>(request: () => Promise<T>): Promise<T> {
    await firstTry;
    // After a SELECT that was refused, the client carries on in database 0.
    if (client.status !== 'ready' || isReply(trouble)) throw classify(trouble ?? 'the connection was lost', name);
    return request().catch((error: unknown) => Promise.reject(classify(error, name)));
  }

  async function problems(): Promise<Problem[]> {
    const info = await client.info();
    const field = (key: string): string | undefined => new RegExp(`^${key}:(\\S+)`, 'm').exec(info)?.[1];
    await client.eval(`return redis.call('EXISTS', KEYS[1])`, 1, `${PREFIX}:check`);
    const policy = field('maxmemory_policy') ?? 'noeviction';
    return [
      parseInt(field('redis_version') ?? '') < OLDEST_REDIS && unsafe(`it is too old. Use release ${OLDEST_REDIS} or later`),
      field('role') === 'slave' && unsafe('it is a replica. Name the primary in the URL'),
      field('cluster_enabled') === '1' && unsafe('it is a cluster. Use a single server, or leave redis out'),
      policy !== 'noeviction' && note(`it may evict a queue, since its maxmemory-policy is ${policy}. Set that to noeviction`),
    ].filter((problem) => problem !== false);
  }

  return {
    backend(queue, options) {
      const settings = { ...options, connection: client, prefix: PREFIX, skipVersionCheck: true, skipWaitingForReady: true };
      return Promise.resolve(createRedisBackend(queue, settings));
    },
    ask,
    problems: () => ask(problems),
    close: () => client.disconnect(),
  };
}
