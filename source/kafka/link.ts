import Connection from 'kafkajs/src/network/connection.js';
import Encoder from 'kafkajs/src/protocol/encoder.js';
import apiKeys from 'kafkajs/src/protocol/requests/apiKeys.js';
import protocol, { type Exchange, type Requests, type Versions } from 'kafkajs/src/protocol/requests/index.js';
import { codeOf, Refusal } from '../../runtime/faults.js';
import { Code } from './error-codes.js';
import { createFramer } from './framer.js';
import type { KafkaSettings } from './settings.js';
import { openSocket, socketFault, splitAddress } from './socket.js';

const MAX_CONNECT_MS = 10_000;

// Not kafkajs's own logger at level NOTHING: an environment variable turns that one on, and it can print SASL's bytes.
const ignore = (): void => undefined;
const NO_LOGGER = { debug: ignore, info: ignore, warn: ignore, error: ignore, namespace: (): object => NO_LOGGER };

/**
 * One connection to one broker, which answers its requests one at a time. A request rejects with an Outage or a
 * Refusal, and the link is then closed for good. Error codes inside an answer are the caller's to read.
 */
export interface Link {
  readonly address: string;
  isOpen(): boolean;
  /** The newest version of a request, from `oldest` to `newest`, that the broker has. */
  version(name: keyof typeof apiKeys, oldest: number, newest: number): number;
  /** Sends a request that kafkajs encodes. The broker may hold it for `waitMs`, on top of the request timeout. */
  call<Name extends keyof Requests>(name: Name, args: Requests[Name][0], waitMs?: number): Promise<Requests[Name][1]>;
  /** Sends a request that is encoded here. */
  send<T>(name: 'Fetch' | 'Metadata', version: number, body: Buffer, decode: (payload: Buffer) => T, waitMs?: number): Promise<T>;
  /** Lets a later answer overwrite the one that this is a part of. */
  recycle(part: Buffer): void;
  authenticate(): Promise<void>;
  close(): void;
}

/** Connects, and learns the broker's versions. The link closes when `signal` aborts. */
export async function openLink(settings: KafkaSettings, address: string, signal: AbortSignal): Promise<Link> {
  signal.throwIfAborted();
  const framer = createFramer(address, settings.fetchBytes);
  const socket = openSocket(settings, address, { buffer: () => framer.space(), callback: onRead });
  const connectMs = Math.min(settings.requestTimeoutMs, MAX_CONNECT_MS);
  const connection = new Connection({
    ...splitAddress(address),
    clientId: 'trueup',
    logger: NO_LOGGER,
    sasl: settings.sasl && { ...settings.sasl },
    socketFactory: ({ onConnect }) => socket.once(settings.tls ? 'secureConnect' : 'connect', onConnect),
    // kafkajs's timeouts poll ten times a second, and leave a dead connection open. `guard` does their work.
    connectionTimeout: 2 * connectMs,
    requestTimeout: settings.requestTimeoutMs,
    enforceRequestTimeout: false,
  });
  const versions: Versions = {};
  const waiting = new Set<(fault: Error) => void>();
  let fault: Error | undefined;

  function fail(error: unknown): void {
    fault ??= socketFault(settings, address, error);
    signal.removeEventListener('abort', close);
    // With an error, or kafkajs would not clear its own timers.
    socket.destroy(fault);
    connection.requestQueue.destroy();
    for (const reject of waiting) reject(fault);
  }

  function close(): void {
    fail(new Error('the connection was closed'));
  }

  function onRead(count: number): boolean {
    try {
      const answer = framer.take(count);
      if (answer)
        connection.requestQueue.fulfillRequest({
          correlationId: answer.readInt32BE(),
          payload: answer.subarray(4),
          size: answer.length,
        });
    } catch (error) {
      fail(error);
    }
    return true;
  }

  async function guard<T>(start: () => Promise<T>, timeoutMs: number): Promise<T> {
    if (fault) throw fault;
    const timer = setTimeout(() => fail(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
    let onFault: (fault: Error) => void = ignore;
    try {
      return await new Promise<T>((resolve, reject) => {
        waiting.add((onFault = reject));
        start().then(resolve, (error: unknown) => fail(isSaslFailure(error) ? saslRefusal(settings, address, error) : error));
      });
    } finally {
      clearTimeout(timer);
      waiting.delete(onFault);
    }
  }

  function exchange<T>(
    request: Exchange<T>['request'],
    decode: Exchange<T>['response']['decode'],
    timeoutMs: number,
  ): Promise<T> {
    return guard(() => connection.send({ request, response: { decode, parse: (answer) => answer } }), timeoutMs);
  }

  // These run before kafkajs's own listeners, which would dress a lost connection up as a failed authentication.
  socket.on('error', fail).on('end', close).on('close', close);
  signal.addEventListener('abort', close);
  stopIdleTimer(connection);

  const link: Link = {
    address,
    close,
    isOpen: () => !fault,
    recycle: (part) => framer.recycle(part),
    async authenticate() {
      await guard(() => connection.authenticate(), settings.requestTimeoutMs);
      // kafkajs logs in again ten seconds before a login expires. With a short one that is so often that the broker rejects it.
      connection.reauthenticationThreshold = Math.floor(connection.sessionLifetime.toNumber() / 2);
    },
    version(name, oldest, newest) {
      const { minVersion = 0, maxVersion = -1 } = versions[apiKeys[name]] ?? {};
      const version = Math.min(newest, maxVersion);
      if (version >= Math.max(oldest, minVersion)) return version;
      throw new Refusal(
        `${address} has no version of the ${name} request from ${oldest} to ${newest}. ` +
          `Set kafka.brokers to brokers (not controllers) of Kafka 1.0 or later.`,
      );
    },
    async call(name, args, waitMs = 0) {
      const definition = protocol.requests[name];
      const version = link.version(name, 0, Math.max(...definition.versions.map(Number)));
      const { request, response } = definition.protocol({ version })(args);
      return exchange(request, (payload) => response.decode(payload), settings.requestTimeoutMs + waitMs);
    },
    send(name, apiVersion, body, decode, waitMs = 0) {
      const encode = (): Promise<Encoder> => Promise.resolve(new Encoder().writeBuffer(body));
      return exchange({ apiKey: apiKeys[name], apiName: name, apiVersion, encode }, decode, settings.requestTimeoutMs + waitMs);
    },
  };

  await guard(() => connection.connect(), connectMs);
  const { request, response } = protocol.requests.ApiVersions.protocol({ version: 0 })({});
  const { apiVersions } = await exchange(request, (payload) => response.decode(payload), connectMs);
  for (const range of apiVersions) versions[range.apiKey] = range;
  connection.setVersions(versions);
  connection.setSupportAuthenticationProtocol(true);
  return link;
}

/** With nothing queued, kafkajs sets a timer of no length that sets itself again, for as long as the connection lasts. */
function stopIdleTimer({ requestQueue }: Connection): void {
  const schedule = requestQueue.scheduleCheckPendingRequests.bind(requestQueue);
  requestQueue.scheduleCheckPendingRequests = () => {
    if (requestQueue.pending.length > 0) schedule();
  };
}

function isSaslFailure(error: unknown): boolean {
  const handshakeCodes: number[] = [Code.UNSUPPORTED_SASL_MECHANISM, Code.ILLEGAL_SASL_STATE];
  return (
    error instanceof Error && (error.name === 'KafkaJSSASLAuthenticationError' || handshakeCodes.includes(Number(codeOf(error))))
  );
}

/** Nothing of the broker's own message is passed on, since a custom login module may put anything in it. */
function saslRefusal({ sasl }: KafkaSettings, address: string, error: unknown): Refusal {
  switch (Number(codeOf(error))) {
    case Code.ILLEGAL_SASL_STATE:
      return new Refusal(`${address} does not use SASL. Remove kafka.sasl, or set kafka.brokers to the brokers' SASL port.`);
    case Code.UNSUPPORTED_SASL_MECHANISM:
      return new Refusal(
        `The broker at ${address} does not offer ${sasl?.mechanism}. Set kafka.sasl.mechanism to one that it does.`,
      );
    default:
      return new Refusal(
        `The broker at ${address} did not accept user ${sasl?.username} by ${sasl?.mechanism}. ` +
          `Check kafka.sasl.username and kafka.sasl.password.`,
      );
  }
}
