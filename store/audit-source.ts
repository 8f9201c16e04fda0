/** Runs an audit's source query, wherever it belongs. Its faults say that they are the source's, since it may be on the ledger's server. */
import type { AuditSource } from '../changelog/audit-plan.js';
import type { Period } from '../changelog/bounds.js';
import type { Definition, Engine } from '../changelog/pipeline.js';
import { bindQuery, usesPeriod } from '../changelog/source-query.js';
import { messageOf, Outage, Refusal } from '../runtime/faults.js';
import { GRACE_MS } from '../runtime/timeouts.js';
import { clickHouseSource } from './clickhouse/source-relation.js';
import { selectInTime } from './events-late.js';
import type { Loaded } from './events-ledger.js';
import { selectEvents } from './events-table.js';
import type { Transaction } from './postgres/postgres.js';
import { copiedSource, withPostgresSource } from './postgres/source-relation.js';
import { isRejection } from './rejection.js';
import type { Relation } from './relation.js';
import type { SourceQuery } from './source-columns.js';
import type { Stores } from './stores.js';
import { limitsOf } from './tables.js';

type Work<T> = (relation: Relation) => Promise<T>;

export interface Asking {
  readonly source: AuditSource;
  readonly definition: Definition;
  /** What `:from` and `:to` stand for. */
  readonly period?: Period;
  /** Without it, `events` has no rows. */
  readonly loaded?: Loaded;
  /** With it, `events` has only those that came in time. */
  readonly late?: Loaded;
  /** The transaction that is open on the ledger, if any. On embedded Postgres there can be no other. */
  readonly sql?: Transaction;
}

function queryOf({ source, period, loaded, late }: Asking, engine: Engine): SourceQuery {
  const { timeoutMs } = source;
  const own = `(\n${bindQuery(source.query, engine, period)}\n)`;
  if (!('events' in source)) return { from: own, timeoutMs, isUtc: usesPeriod(source.query, engine) };
  const { columns } = source.events;
  const rows = loaded && late ? selectInTime(columns, loaded, late) : selectEvents(engine, columns, loaded);
  // A name in WITH comes before any table's. Postgres would copy all the events if the query named them twice.
  const events = `${engine === 'postgres' ? 'NOT MATERIALIZED ' : ''}(${rows})`;
  return { from: `(WITH events AS ${events} SELECT * FROM ${own} AS _trueup_query)`, timeoutMs, isUtc: true };
}

async function open<T>(stores: Stores, asking: Asking, work: Work<T>): Promise<T> {
  const { source, definition, sql } = asking;
  const { engine } = 'events' in source ? definition.into : source;
  const query = queryOf(asking, engine);
  const { secondDigits } = limitsOf(definition.into);
  if ('events' in source) {
    if (engine === 'clickhouse') return work(await clickHouseSource(await stores.clickhouse(), query, definition, secondDigits));
    const postgres = await stores.postgres();
    if (postgres.isEmbedded && sql) return work(await copiedSource(sql, query, definition));
    return withPostgresSource(postgres, query, definition, work);
  }
  if (engine === 'postgres') {
    const postgres = (await import('./postgres/server.js')).connectPostgres(
      source.url,
      stores.timeouts,
      source.timeoutMs + GRACE_MS,
    );
    return withPostgresSource(postgres, query, definition, work).finally(() => postgres.close());
  }
  const clickhouse = (await import('./clickhouse/server.js')).connectClickHouse(source.url, stores.timeouts, 'source');
  return clickHouseSource(clickhouse, query, definition, secondDigits)
    .then(work)
    .finally(() => clickhouse.close());
}

/** The engines' faults come with the fixes of a target, which needs more of its server than a source does. */
function reasonOf(error: unknown): string {
  const message = messageOf(error);
  if (error instanceof Outage && error.reason.includes('read-only transaction'))
    return `The query must only read, and ${error.server} refused: ${error.reason}.`;
  if (isRejection(error, '42501', 'ACCESS_DENIED', 'READONLY'))
    return message.replace(/ (The user|trueup) needs (?!.* needs ).*$/, ' The query must only read, and only what its user may.');
  if (isRejection(error, 'SETTING_CONSTRAINT_VIOLATION'))
    return message.replace(/ trueup needs .*$/, ' If that is the time limit, lower audit.source.timeout.');
  return message;
}

export function sourceFault(error: unknown, preface = ''): Refusal {
  return new Refusal(`audit.source: ${preface}${reasonOf(error)}`);
}

/** Gives `work` the result of the user's query. */
export async function withAuditSource<T>(stores: Stores, asking: Asking, work: Work<T>): Promise<T> {
  const { timeoutMs } = asking.source;
  const TOO_LONG = `The query took longer than audit.source.timeout, ${timeoutMs / 1000} s. Raise that, or set audit.scope. `;
  // The clock tells a timeout, because each engine has its own words for it, and Postgres has them in many languages.
  const fault = (error: unknown, began: number): Refusal =>
    sourceFault(error, error instanceof Outage && performance.now() - began >= timeoutMs ? TOO_LONG : '');

  const labelling = (relation: Relation): Relation => ({
    ...relation,
    digests(...given) {
      const began = performance.now();
      return relation.digests(...given).catch((error: unknown) => Promise.reject(fault(error, began)));
    },
    async *rows(...given) {
      let began = performance.now();
      try {
        for await (const page of relation.rows(...given)) {
          yield page;
          began = performance.now();
        }
      } catch (error) {
        throw fault(error, began);
      }
    },
  });

  const stage = { isWorking: false, began: performance.now() };
  try {
    return await open(stores, asking, async (relation) => {
      stage.isWorking = true;
      const result = await work(labelling(relation));
      Object.assign(stage, { isWorking: false, began: performance.now() });
      return result;
    });
  } catch (error) {
    throw stage.isWorking ? error : fault(error, stage.began);
  }
}
