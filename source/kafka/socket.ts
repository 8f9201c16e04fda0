import net from 'node:net';
import tls from 'node:tls';
import { codeOf, isUntrustedCertificate, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import { serverOf } from './error-codes.js';
import type { KafkaSettings } from './settings.js';

const KEEP_ALIVE_MS = 60_000;

export function addressOf(host: string, port: number): string {
  return net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

export function splitAddress(address: string): { host: string; port: number } {
  const [, bracketed, bare, port] = /^(?:\[(.+)\]|([^:/\s]+)):(\d+)$/.exec(address) ?? [];
  if (!(Number(port) > 0 && Number(port) < 65536)) {
    throw new Refusal('Each of kafka.brokers must be host:port, such as localhost:9092, with no scheme.');
  }
  return { host: bracketed ?? bare, port: Number(port) };
}

export function openSocket(settings: KafkaSettings, address: string, onread: net.OnReadOpts): net.Socket {
  const { host, port } = splitAddress(address);
  const socket = settings.tls ? openTls(settings.tls, { host, port, onread }) : net.connect({ host, port, onread });
  return socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
}

function openTls(
  { ca, cert, key, verify }: NonNullable<KafkaSettings['tls']>,
  options: net.TcpNetConnectOpts & { host: string },
): net.Socket {
  const { host } = options;
  let secureContext;
  try {
    secureContext = tls.createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new Refusal(`kafka.tls cannot be used (${codeOf(error)}). Give ca, cert and key as PEM, with the key unencrypted.`);
  }
  return tls.connect({ ...options, secureContext, rejectUnauthorized: verify, servername: net.isIP(host) ? undefined : host });
}

/** Tells a fault of the TLS set-up from an outage. */
export function socketFault(settings: KafkaSettings, address: string, error: unknown): Refusal | Outage {
  if (error instanceof Refusal || error instanceof Outage) return error;
  const code = codeOf(error);
  if (/ALERT_(BAD_CERTIFICATE|CERTIFICATE_|UNKNOWN_CA|UNSUPPORTED_CERTIFICATE)/.test(code)) {
    return new Refusal(
      `The broker at ${address} wants a client certificate that it trusts. Set kafka.tls.cert and kafka.tls.key.`,
    );
  }
  if (isUntrustedCertificate(error)) {
    return new Refusal(
      `The certificate of the broker at ${address} is not trusted: ${messageOf(error).trim()}. Set kafka.tls.ca to the authority ` +
        `that signed it, and reach the broker by a name that it holds. kafka.tls.verify: false turns the check off.`,
    );
  }
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return notTls(address);
  return new Outage(serverOf(settings), `${address}: ${messageOf(error).trim()}`);
}

export function notTls(address: string): Refusal {
  return new Refusal(`${address} does not speak TLS. Remove kafka.tls, or set kafka.brokers to the brokers' TLS port.`);
}
