import { existsSync, renameSync, rmSync } from 'node:fs';
import { PGlite, types, type PGliteOptions } from '@electric-sql/pglite';
import { messageOf } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { openLocked } from '../folder-lock.js';
import { ARRAY_TYPES } from './arrays.js';
import { classify } from './faults.js';
import type { Parameter, Postgres, Transaction } from './postgres.js';
import { localSettings } from './settings.js';

const NAME = 'Embedded Postgres';
const NO_TIMEOUTS = { frozenMs: 0, requestMs: 0 };

const TIDY_BYTES = 64 << 20;

const OPTIONS: PGliteOptions = {
  parsers: { [types.INT8]: Number, [types.BYTEA]: (text) => Buffer.from(text.slice(2), 'hex') },
};
// PGlite sends a parameter in binary when its serializer returns bytes.
const BINARY_ARRAYS = { serializers: Object.fromEntries(ARRAY_TYPES.map((type) => [type, (bytes: unknown) => bytes as string])) };

function failed(error: unknown): Promise<never> {
  // There is no connection to lose, so only the engine's own errors are sorted.
  return Promise.reject(error instanceof Error && !('severity' in error) ? error : classify(error, NAME));
}

function statements(session: Pick<PGlite, 'query' | 'exec'>): Transaction {
  return {
    query: async <Row extends object>(text: string, parameters: readonly Parameter[] = []) =>
      (await session.query<Row>(text, [...parameters], BINARY_ARRAYS).catch(failed)).rows,
    script: async (text) => void (await session.exec(text).catch(failed)),
  };
}

/** A database that was cut off half made would never open, so it is made aside. */
async function create(folder: string): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  await (await PGlite.create(draft)).close();
  renameSync(draft, folder);
}

/**
 * PGlite has no autovacuum and no checkpointer, so its files would only ever grow. The result does their work whenever the
 * write-ahead log has passed another multiple of TIDY_BYTES, which also comes about over many short runs.
 */
async function tidier(sql: Transaction): Promise<() => Promise<void>> {
  const stretch = async (): Promise<number> =>
    (await sql.query<{ n: number }>(`SELECT floor((pg_current_wal_insert_lsn() - '0/0') / ${TIDY_BYTES})::int AS n`))[0].n;
  let tidied = await stretch();
  return async () => {
    const now = await stretch();
    if (now === tidied) return;
    tidied = now;
    for (const statement of ['VACUUM', 'CHECKPOINT']) await sql.script(statement);
  };
}

async function open(folder: string, log: Log, unlock: () => void): Promise<Postgres> {
  if (!existsSync(folder)) {
    log.info('Creating the embedded Postgres. This takes a few seconds, once.');
    await create(folder);
  }
  const database = await PGlite.create(folder, OPTIONS);
  const tidy = await tidier(statements(database));
  return {
    name: NAME,
    isEmbedded: true,
    frozenMs: 0,
    query: (text, parameters) => statements(database).query(text, parameters),
    async transaction(kind, work) {
      const result = await database.transaction(async (session) => {
        const sql = statements(session);
        await sql.script(`SET TRANSACTION ${kind.mode ?? 'ISOLATION LEVEL READ COMMITTED'}; ${localSettings(kind, NO_TIMEOUTS)}`);
        return work(sql);
      });
      // The transaction has committed, whatever becomes of this.
      await tidy().catch((error: unknown) => log.warn(`Could not vacuum the embedded Postgres: ${messageOf(error)}`));
      return result;
    },
    exclusively: (_, __, work) => work(),
    async print(statement) {
      const parsers = Object.fromEntries(Object.keys(database.parsers).map((type) => [type, String]));
      const result = (await database.exec(statement, { rowMode: 'array', parsers }).catch(failed)).at(-1);
      return { columns: result?.fields.map((field) => field.name) ?? [], rows: (result?.rows ?? []) as (string | null)[][] };
    },
    async close() {
      await database.close();
      unlock();
    },
  };
}

export function openEmbeddedPostgres(folder: string, log: Log): Promise<Postgres> {
  return openLocked(folder, 'postgres', (unlock) => open(folder, log, unlock));
}
