/** Who may see rows' values. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { Request } from '../server.js';

const LOOPBACK_NAME = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-forwarded-host', 'x-real-ip', 'via'];

export type Access = 'granted' | 'no token set' | 'no token given' | 'wrong token';

/** A web page can have its own name resolve to 127.0.0.1, and a proxy can pass on anyone's request. */
function isLocal({ isLoopback, headers }: Request): boolean {
  return isLoopback && LOOPBACK_NAME.test(headers.host ?? '') && !PROXY_HEADERS.some((name) => name in headers);
}

/** A bearer token, or the password of any user. */
function tokenIn(authorization: string): string {
  const [, scheme = '', credentials = ''] = /^(basic|bearer) +(\S+)$/i.exec(authorization) ?? [];
  if (scheme.toLowerCase() !== 'basic') return credentials;
  const pair = Buffer.from(credentials, 'base64').toString();
  return pair.slice(pair.indexOf(':') + 1);
}

// Digests are of one length, so the time taken does not tell the token's.
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** A token that is set is asked for on loopback too, since not every proxy shows itself. */
export function accessOf(request: Request, token?: string): Access {
  if (token === undefined) return isLocal(request) ? 'granted' : 'no token set';
  const { authorization } = request.headers;
  if (authorization === undefined) return 'no token given';
  return timingSafeEqual(digest(tokenIn(authorization)), digest(token)) ? 'granted' : 'wrong token';
}
