import { Socket } from 'node:net';
import pg from 'pg';
import { codeOf, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import { LONGEST_TIMER_MS, type Timeouts } from '../../runtime/timeouts.js';
import type { Printout } from '../printout.js';
import { classify } from './faults.js';
import { takeNamedLock, tryNamedLock } from './named-lock.js';
import type { Parameter, Postgres, Transaction } from './postgres.js';
import { localSettings } from './settings.js';

const CONNECTIONS = 10;
const KEEP_ALIVE_MS = 10_000;
const FAREWELL_MS = 2000;

/** libpq does not verify a certificate under these modes. trueup does, unless the URL says `no-verify`. */
function verifying(url: string): string {
  return url.includes('uselibpqcompat=') ? url : url.replace(/([?&]sslmode=)(prefer|require|verify-ca)\b/, '$1verify-full');
}

function nameOf(connectionString: string): string {
  try {
    const { host, port } = new pg.Client({ connectionString });
    return `Postgres at ${host}:${port}`;
  } catch (error) {
    // A malformed URL's error repeats the URL, with its password.
    const reason = codeOf(error).startsWith('ERR_') ? 'it is malformed' : messageOf(error);
    throw new Refusal(`Cannot use the Postgres URL: ${reason}. It should read postgres://user:password@host:5432/database.`);
  }
}

type Send = <Result>(request: (client: pg.PoolClient) => Promise<Result>) => Promise<Result>;

function statements(send: Send): Transaction {
  return {
    query: async <Row extends object>(text: string, parameters: readonly Parameter[] = []) =>
      (await send((client) => client.query<Row>(text, [...parameters]))).rows,
    script: async (text) => void (await send((client) => client.query(text))),
  };
}

/** It connects when it is first used. Even a patient statement must be answered within `patienceMs`, if that is given. */
export function connectPostgres(url: string, timeouts: Timeouts, patienceMs?: number): Postgres {
  const { requestMs, frozenMs } = timeouts;
  const connectionString = verifying(url);
  const name = nameOf(connectionString);
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const sockets = new Set<Socket>();
  function openSocket(): Socket {
    const socket = new Socket();
    sockets.add(socket);
    return socket.once('close', () => sockets.delete(socket));
  }
  const pool = new pg.Pool({
    stream: openSocket,
    connectionString,
    types,
    max: CONNECTIONS,
    connectionTimeoutMillis: requestMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    application_name: 'trueup',
  });
  // A connection that breaks between statements fails the next one, which is where it is dealt with.
  pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));

  /** After any fault the connection is dropped, which rolls back and unlocks with no need of an answer. */
  async function borrow<T>(isPatient: boolean, work: (send: Send) => Promise<T>): Promise<T> {
    const client = await pool.connect().catch((error: unknown) => Promise.reject(classify(error, name)));
    const send: Send = (request) =>
      new Promise((resolve, reject) => {
        const limitMs = isPatient ? patienceMs : requestMs;
        const giveUp = (ms: number): void => reject(new Outage(name, `no answer in ${ms / 1000} s`));
        const timer = limitMs === undefined ? undefined : setTimeout(giveUp, Math.min(limitMs, LONGEST_TIMER_MS), limitMs);
        void request(client)
          .then(resolve, (error: unknown) => reject(classify(error, name)))
          .finally(() => clearTimeout(timer));
      });
    let isSound = false;
    try {
      const result = await work(send);
      isSound = true;
      return result;
    } finally {
      client.release(!isSound);
    }
  }

  return {
    name,
    isEmbedded: false,
    frozenMs,
    query: (text, parameters) => borrow(false, (send) => statements(send).query(text, parameters)),
    transaction: (kind, work) =>
      borrow(kind.isPatient ?? false, async (send) => {
        const sql = statements(send);
        await sql.script(`BEGIN ${kind.mode ?? 'ISOLATION LEVEL READ COMMITTED'}; ${localSettings(kind, timeouts)}`);
        const result = await work(sql);
        await sql.script('COMMIT');
        return result;
      }),
    // The lock belongs to a transaction, not to the session, because a pooler may give each statement another session.
    exclusively: (lock, onWait, work) =>
      borrow(true, async (send) => {
        const sql = statements(send);
        await sql.script(`BEGIN ISOLATION LEVEL READ COMMITTED; ${localSettings({}, timeouts)}`);
        if (!(await tryNamedLock(sql, lock))) onWait();
        await takeNamedLock(sql, lock);
        const result = await work();
        await sql.script('ROLLBACK');
        return result;
      }),
    print: (text) =>
      borrow(true, async (send): Promise<Printout> => {
        const query = { text, rowMode: 'array' as const, types: { getTypeParser: () => String } };
        // Several statements give an array of results.
        const results = [await send((client) => client.query<(string | null)[]>(query))].flat();
        const { fields, rows } = results[results.length - 1];
        return { columns: fields.map((field) => field.name), rows };
      }),
    close() {
      // A connection to a server that has gone silent would never close, and keep a program alive that uses the API.
      setTimeout(() => sockets.forEach((socket) => socket.destroy()), FAREWELL_MS).unref();
      return pool.end();
    },
  };
}
