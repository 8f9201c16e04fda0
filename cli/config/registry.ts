import { unescape } from 'node:querystring';
import type { z } from 'zod';
import { registryRoot, type RegistrySettings } from '../../source/registry/settings.js';
import type { Report } from './problems.js';
import type { REGISTRY } from './schema.js';

/** Takes the credentials out of the URL, which is then fit for a log. */
export function registrySettings(written: z.output<typeof REGISTRY>, requestTimeoutMs: number, report: Report): RegistrySettings {
  const complain = (name: string, predicate: string): void => report(['schema_registry', name], predicate);
  const { username, password, token } = written;
  const url = new URL(written.url);
  const root = registryRoot(url);
  if (root === undefined) {
    complain('url', 'must be one URL with no query. Percent-encode a password in it, or set username and password');
  }
  if ((username === undefined) !== (password === undefined)) {
    report(['schema_registry'], 'needs both username and password, or neither');
  }
  if (token !== undefined && !/^[!-~]+$/.test(token.trim())) complain('token', 'must be the token alone: ASCII, with no space');

  const basic = (name: string, secret: string): string => `Basic ${Buffer.from(`${name}:${secret}`).toString('base64')}`;
  const logins = [
    ...(url.username || url.password ? [basic(unescape(url.username), unescape(url.password))] : []),
    ...(username === undefined ? [] : [basic(username, password ?? '')]),
    ...(token === undefined ? [] : [`Bearer ${token.trim()}`]),
  ];
  if (logins.length > 1) report(['schema_registry'], 'has more than one login. Keep one of username, token and those in the URL');
  return { url: root ?? '', authorization: logins.at(0), requestTimeoutMs };
}
