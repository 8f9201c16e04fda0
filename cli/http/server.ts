/** A read-only HTTP server that knows nothing of what it serves. */
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { codeOf, messageOf, Refusal } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import type { HttpSettings } from '../config/http.js';

const HEADERS = { 'content-type': 'text/plain; charset=utf-8', 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

export interface Request {
  /** Only its path and query are the client's. */
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  /** Whether the server listens on loopback alone. */
  readonly isLoopback: boolean;
}

export interface Answer {
  /** 200 by default. */
  readonly status?: number;
  /** Their names are in lower case. The body is plain text unless they say otherwise. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly body: string;
}

/** Answers a GET or a HEAD, or gives undefined if it has no such path. */
export type Route = (request: Request) => Promise<Answer | undefined>;

export interface Server {
  /** Such as http://127.0.0.1:9464. */
  readonly url: string;
  readonly isLoopback: boolean;
  /** Cuts off the answers that are under way. */
  close(): Promise<void>;
}

export class PortInUse extends Refusal {}

const addressOf = (host: string, port: number): string => `${host.includes(':') ? `[${host}]` : host}:${port}`;

export function explainListening(error: unknown, { host, port, whereIs }: HttpSettings): Refusal {
  const sentence = (reason: string, fix: string): string =>
    `Cannot listen on ${addressOf(host, port)}: ${reason}. Set http.listen to ${fix} (${whereIs}).`;
  const code = codeOf(error);
  if (code === 'EADDRINUSE')
    return new PortInUse(sentence('the port is in use', 'another port, since each worker needs its own'));
  if (code === 'EACCES') return new Refusal(sentence('this user may not use the port', 'a port above 1023'));
  const reason = ['EADDRNOTAVAIL', 'ENOTFOUND'].includes(code) ? 'this machine has no such address' : messageOf(error);
  return new Refusal(sentence(reason, `one of this machine's addresses, or to 0.0.0.0:${port} for all of them`));
}

/** Throws a Refusal if it cannot. */
export async function listen(settings: HttpSettings, route: Route, log: Log): Promise<Server> {
  const server = createServer();
  try {
    await once(server.listen(settings.port, settings.host), 'listening');
  } catch (error) {
    throw explainListening(error, settings);
  }
  const { address, port } = server.address() as AddressInfo;
  const isLoopback = /^(::ffff:)?127\.|^::1$/.test(address);

  async function answer({ method, url = '', headers }: IncomingMessage): Promise<Answer> {
    if (method !== 'GET' && method !== 'HEAD') return { status: 405, headers: { allow: 'GET, HEAD' }, body: 'Use GET.\n' };
    // As a relative URL, a path that begins with two slashes would name a host.
    const found = url.startsWith('/') && (await route({ url: new URL(`http://trueup${url}`), headers, isLoopback }));
    return found || { status: 404, body: 'Not found.\n' };
  }

  server.on('error', (error) => log.warn(`The HTTP server could not take a connection: ${messageOf(error)}`));
  server.on('request', (request, response) => {
    function send({ status = 200, headers, body }: Answer): void {
      response.writeHead(status, { ...HEADERS, ...headers, 'content-length': Buffer.byteLength(body) }).end(body);
    }
    answer(request)
      .then(send)
      .catch((error: unknown) => {
        // The message may name a server or quote a value, and the request's URL may hold a token.
        log.warn(`Could not answer a request: ${messageOf(error)}`);
        send({ status: 500, body: "That failed. The worker's log says why.\n" });
      });
  });
  return {
    url: `http://${addressOf(address, port)}`,
    isLoopback,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
