import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { temporaryFolder } from './cleanup.js';
import { freePort, LOOPBACK } from './ports.js';
import { runProgram } from './programs.js';
import { launch } from './server.js';
import type { Server } from './server.js';

const CHDB_PACKAGES = fileURLToPath(new URL('../../node_modules/@chdb', import.meta.url));
const LAUNCHER = fileURLToPath(new URL('clickhouse.py', import.meta.url));
// clickhouse-local serves only for as long as its own query runs.
const SERVE = 'SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null';
const NO_LIBRARY = 'the chdb package, which holds its engine, is not installed. Run npm install, on Linux or macOS';
const ADMINISTRATOR = 'trueup';
// The database `default` of clickhouse-local is an overlay whose tables have no UUID and lose their rows on a restart.
const DATABASE = 'trueup';

export interface ClickHouseUser {
  /** Such as `SELECT ON db.*`. Omitted: everything. */
  grants?: string[];
  /** The user's profile, such as `{ readonly: 1 }`. */
  settings?: Record<string, string | number>;
}

export interface ClickHouseServer extends Server {
  /** `http://user:password@host:port/database`, for a user who may do everything. */
  url: string;
  port: number;
  /** Adds or redefines a user, and gives its URL. It restarts the server: clickhouse-local has no CREATE USER, and reads its users once. */
  setUser(name: string, user: ClickHouseUser): Promise<string>;
}

function findLibrary(): string | undefined {
  const packages = existsSync(CHDB_PACKAGES) ? readdirSync(CHDB_PACKAGES) : [];
  return packages.map((name) => join(CHDB_PACKAGES, name, 'libchdb.so')).find((path) => existsSync(path));
}

/** Why ClickHouse cannot be started here, with the fix. */
export async function whyNoClickHouse(): Promise<string | undefined> {
  if (!findLibrary()) return NO_LIBRARY;
  return runProgram('python3', ['-c', 'import ctypes']).then(
    () => undefined,
    () => 'there is no python3 with ctypes on the PATH. Install it (Debian: python3)',
  );
}

/** Runs one statement in the database of `url`. 64-bit integers and decimals come back as strings. */
export async function queryClickHouse<Row extends object>(url: string, sql: string): Promise<Row[]> {
  const { origin, username, password, pathname } = new URL(url);
  const settings = new URLSearchParams({
    database: pathname.slice(1) || 'default',
    default_format: 'JSONEachRow',
    output_format_json_quote_64bit_integers: '1',
    output_format_json_quote_decimals: '1',
    wait_end_of_query: '1',
  });
  const authorization = `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString('base64')}`;
  // A pooled connection would be found dead by the first statement after a restart.
  const response = await fetch(`${origin}/?${settings}`, {
    method: 'POST',
    body: sql,
    headers: { authorization, connection: 'close' },
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text.trim());
  return text.split('\n').flatMap((line) => (line ? [JSON.parse(line) as Row] : []));
}

/** Creates an empty database on the server of `url`, and gives its URL. */
export async function scratchClickHouse(url: string): Promise<string> {
  const name = `scratch_${randomBytes(6).toString('hex')}`;
  await queryClickHouse(url, `CREATE DATABASE ${name} ENGINE = Atomic`);
  return Object.assign(new URL(url), { pathname: name }).href;
}

const element = (name: string, ...children: (string | number)[]) => `<${name}>${children.join('')}</${name}>`;

function describeUsers(users: Map<string, ClickHouseUser>, password: string): string {
  const profiles = [...users].map(([name, { settings = {} }]) =>
    element(name, ...Object.entries(settings).map(([setting, value]) => element(setting, value))),
  );
  const accounts = [...users].map(([name, { grants }]) =>
    element(
      name,
      element('password', name === 'default' ? '' : password),
      element('profile', name),
      element('networks', element('ip', LOOPBACK)),
      grants ? element('grants', ...grants.map((grant) => element('query', `GRANT ${grant}`))) : '',
    ),
  );
  return element('clickhouse', element('profiles', ...profiles), element('users', ...accounts));
}

/** ClickHouse's own HTTP server, run by the clickhouse-local inside chdb's library. With `nativePort` it speaks its native protocol too. */
export async function startClickHouse({ nativePort }: { nativePort?: number } = {}): Promise<ClickHouseServer> {
  const library = findLibrary();
  if (!library) throw new Error(`ClickHouse: ${NO_LIBRARY}.`);
  const folder = temporaryFolder('clickhouse');
  const port = await freePort();
  const password = randomBytes(12).toString('hex');
  const urlOf = (user: string, database = DATABASE) => `http://${user}:${password}@${LOOPBACK}:${port}/${database}`;
  const administer = (sql: string) => queryClickHouse(urlOf(ADMINISTRATOR, 'system'), sql);

  // clickhouse-local logs in as `default` with no password. That user may only serve, so a client that drops its credentials fails.
  const users = new Map<string, ClickHouseUser>([
    ['default', { grants: ['SYSTEM LISTEN ON *.*', 'SELECT ON system.numbers'] }],
    [ADMINISTRATOR, {}],
  ]);
  const usersFile = join(folder, 'users.xml');
  const configFile = join(folder, 'config.xml');
  writeFileSync(usersFile, describeUsers(users, password));
  writeFileSync(configFile, element('clickhouse', element('users_config', usersFile)));

  async function setUser(name: string, user: ClickHouseUser): Promise<string> {
    writeFileSync(usersFile, describeUsers(users.set(name, user), password));
    await server.stop();
    await server.start();
    return urlOf(name);
  }

  const where = [
    `--config-file=${configFile}`,
    `--path=${join(folder, 'data')}`,
    `--listen_host=${LOOPBACK}`,
    `--http_port=${port}`,
    ...(nativePort ? [`--tcp_port=${nativePort}`] : []),
  ];
  const listen = `SYSTEM START LISTEN HTTP; ${nativePort ? 'SYSTEM START LISTEN TCP;' : ''}`;
  const server = await launch(
    {
      name: 'ClickHouse',
      folder,
      program: 'python3',
      args: [LAUNCHER, library, ...where, `--query=${listen} ${SERVE}`],
      // Neither UTC nor the zone of the Postgres server, so that code which leans on a server's zone fails its tests.
      options: { env: { ...process.env, TZ: 'Asia/Kathmandu' } },
      stopSignal: 'SIGTERM',
      isReady: () => administer(`CREATE DATABASE IF NOT EXISTS ${DATABASE} ENGINE = Atomic`).then(() => true),
    },
    { url: urlOf(ADMINISTRATOR), port, setUser },
  );
  return server;
}
