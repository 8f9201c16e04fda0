/**
 * BullMQ on the ledger's own connections. Each of its statements is a transaction of ours, so it needs no session of its own:
 * it works behind a pooler, and on PGlite it waits its turn.
 */
import {
  assertSchemaCompatibility,
  LATEST_SCHEMA_VERSION,
  PostgresConnection,
  PostgresQueueBackend,
  runMigrations,
  SchemaMigrationRequiredError,
  SchemaVersionMismatchError,
  type PgQueryable,
} from 'bullmq';
import { Refusal } from '../../runtime/faults.js';
import { once } from '../../runtime/once.js';
import { takeNamedLock } from '../postgres/named-lock.js';
import type { Parameter, Postgres, Sql, Transaction } from '../postgres/postgres.js';
import { findSchema } from '../postgres/privileges.js';
import { fixesOf } from '../problems.js';
import type { Home } from './home.js';
import { QUEUE_SCHEMA, queueProblems } from './privileges.js';

const LOCK = 'trueup queue';

/** The transaction is ours. And even with IF NOT EXISTS, a schema takes a privilege that its owner need not have. */
const SKIPPED = /^(BEGIN|COMMIT|ROLLBACK|CREATE SCHEMA .*)$/;

function parameterOf(value: unknown): Parameter {
  if (!Array.isArray(value)) return (value ?? null) as Parameter;
  return `{${value.map((item) => (item === null ? 'NULL' : `"${String(item).replace(/["\\]/g, '\\$&')}"`)).join()}}`;
}

/** `script` runs a migration, which has many statements. */
function session(sql: Sql, script?: Transaction['script']): PgQueryable {
  async function query(text: string, values?: readonly unknown[]): Promise<{ rows: object[] }> {
    if (SKIPPED.test(text)) return { rows: [] };
    if (script && !values && !text.startsWith('SELECT')) return script(text).then(() => ({ rows: [] }));
    return { rows: await sql.query(text, values?.map(parameterOf)) };
  }
  return { query } as PgQueryable;
}

async function isCurrent(sql: PgQueryable): Promise<boolean> {
  try {
    return (await assertSchemaCompatibility(sql, QUEUE_SCHEMA)) >= LATEST_SCHEMA_VERSION;
  } catch (error) {
    if (error instanceof SchemaMigrationRequiredError) return false;
    if (error instanceof SchemaVersionMismatchError) throw new Refusal(`A newer trueup made ${QUEUE_SCHEMA}. Upgrade trueup.`);
    throw error;
  }
}

async function prepare(postgres: Postgres): Promise<void> {
  const grants = fixesOf(await queueProblems(postgres));
  if (grants.length > 0) throw new Refusal(`The user lacks privileges for the queue of scheduled audits: ${grants.join('; ')};`);
  // Migrating takes ownership and an exclusive lock, even with nothing to do.
  if (await isCurrent(session(postgres))) return;
  await postgres.transaction({ isPatient: true, lockName: LOCK }, async (sql) => {
    await takeNamedLock(sql, LOCK);
    if (!(await findSchema(sql, QUEUE_SCHEMA))) await sql.script(`CREATE SCHEMA ${QUEUE_SCHEMA}`);
    const migrating = session(sql, (text) => sql.script(text));
    await runMigrations(migrating, QUEUE_SCHEMA);
  });
}

/** BullMQ's own test of the schema looks in its usual one, and remembers an outage for ever. */
class Prepared extends PostgresConnection {
  override waitUntilReady(): Promise<void> {
    return Promise.resolve();
  }
}

export function postgresHome(postgres: Postgres): Home {
  const query = (text: string, values?: readonly unknown[]): Promise<unknown> =>
    postgres.transaction({}, async (sql) => {
      // A worker that freezes before its commit must not keep the queue's rows locked.
      await sql.script(
        `SET LOCAL search_path = ${QUEUE_SCHEMA}; SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(postgres.frozenMs)}`,
      );
      return session(sql).query(text, values);
    });
  // Only LISTEN would take a connection, and no worker blocks.
  const unused = (): void => undefined;
  const connection = new Prepared({ query, connect: unused, end: unused, on: unused });
  const prepared = once(() => prepare(postgres));
  return {
    async backend(queue, options) {
      await prepared();
      return new PostgresQueueBackend(connection, queue, { ...options, connection: {} }, false);
    },
    ask: (request) => request(),
    close: unused,
  };
}
