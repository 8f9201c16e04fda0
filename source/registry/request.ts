/** One GET of the registry's HTTP API. No message holds a credential or any of an answer's text, which could echo one. */
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { childOf } from '../../runtime/abort.js';
import { codeOf, isUntrustedCertificate, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import type { RegistrySettings } from './settings.js';

const MAX_ANSWER_BYTES = 16 << 20;
const MAX_REDIRECTS = 3;
const ACCEPT = 'application/vnd.schemaregistry.v1+json, application/json';

export interface Answer {
  readonly status: number;
  /** Undefined unless it is JSON. */
  readonly body: unknown;
  readonly location?: string;
}

export const nameOf = ({ url }: RegistrySettings): string => `the schema registry at ${url}`;

export function notARegistry({ url }: RegistrySettings, why: string): Refusal {
  return new Refusal(
    `${url} does not answer as a schema registry does: ${why}. Set schema_registry.url to the root of its Confluent API, ` +
      'such as http://HOST:8081, or for Apicurio http://HOST:8080/apis/ccompat/v7 (v6 on older releases).',
  );
}

async function readBody(settings: RegistrySettings, response: IncomingMessage): Promise<unknown> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of response as AsyncIterable<Buffer>) {
    if ((size += piece.length) > MAX_ANSWER_BYTES) throw notARegistry(settings, `it sent more than ${MAX_ANSWER_BYTES >> 20} MB`);
    pieces.push(piece);
  }
  try {
    return JSON.parse(Buffer.concat(pieces).toString());
  } catch {
    return undefined;
  }
}

function faultOf(settings: RegistrySettings, error: unknown): Error {
  if (error instanceof Refusal) return error;
  const code = codeOf(error);
  if (isUntrustedCertificate(error)) {
    return new Refusal(
      `The certificate of ${nameOf(settings)} is not trusted (${code}). ` +
        "Use the host name that it was issued for, and set NODE_EXTRA_CA_CERTS to its authority's PEM file.",
    );
  }
  if (code === 'EPROTO' || /^(?:HPE|ERR_SSL)_/.test(code)) {
    return notARegistry(settings, `it speaks another protocol (${code}), so check the port, and http against https`);
  }
  return new Outage(nameOf(settings), messageOf(error));
}

async function exchange(settings: RegistrySettings, url: URL, stop: AbortSignal): Promise<Answer> {
  const { authorization, requestTimeoutMs } = settings;
  const own = childOf(stop);
  const timer = setTimeout(() => own.abort(), requestTimeoutMs);
  try {
    const headers = { accept: ACCEPT, ...(authorization !== undefined && { authorization }) };
    // Requests are rare, and a connection that was kept would mostly be found closed.
    const request = (url.protocol === 'https:' ? https : http).get(url, { headers, agent: false, signal: own.signal });
    // Once there is a response, reading it reports the same error.
    request.on('error', () => undefined);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return { status: response.statusCode ?? 0, location: response.headers.location, body: await readBody(settings, response) };
  } catch (error) {
    stop.throwIfAborted();
    throw own.signal.aborted ? new Outage(nameOf(settings), `no answer in ${requestTimeoutMs} ms`) : faultOf(settings, error);
  } finally {
    clearTimeout(timer);
    own.abort();
  }
}

function loginRefusal(settings: RegistrySettings, status: number): Refusal {
  const fix =
    settings.authorization === undefined
      ? 'Set schema_registry.username and password, or token'
      : 'Correct schema_registry.username and password, or token, and let them read schemas';
  return new Refusal(`Access to ${nameOf(settings)} was denied (HTTP ${status}). ${fix}.`);
}

/** Any answer that is neither an outage, a redirect nor a refused login. */
export async function get(settings: RegistrySettings, path: string, stop: AbortSignal): Promise<Answer> {
  let url = new URL(settings.url + path);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const answer = await exchange(settings, url, stop);
    const { status, location } = answer;
    if (status >= 500 || status === 429 || status === 408) throw new Outage(nameOf(settings), `it answers HTTP ${status}`);
    if (status === 401 || status === 403) throw loginRefusal(settings, status);
    if (status < 300 || status >= 400 || location === undefined || !URL.canParse(location, url.href)) return answer;
    const next = new URL(location, url);
    // The credentials are for this server alone.
    if (next.origin !== url.origin) throw notARegistry(settings, `it redirects to ${next.origin}, which is not followed`);
    url = next;
  }
  throw notARegistry(settings, 'it redirects again and again');
}
