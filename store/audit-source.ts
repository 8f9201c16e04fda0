import type { AuditSource } from '../changelog/audit-plan.js';
import type { Definition } from '../changelog/pipeline.js';
import { messageOf, Outage, Refusal } from '../runtime/faults.js';
import type { Timeouts } from '../runtime/timeouts.js';
import { clickHouseSource } from './clickhouse/source-relation.js';
import { withPostgresSource } from './postgres/source-relation.js';
import type { Relation } from './relation.js';
import { limitsOf } from './tables.js';

type Work<T> = (relation: Relation) => Promise<T>;

async function open<T>(
  source: AuditSource,
  definition: Definition,
  timeouts: Timeouts,
  work: Work<T>,
): Promise<T> {
  if ('events' in source) throw new Refusal('events are not built yet.');
  const { engine, url, query } = source;
  if (engine === 'postgres') {
    const postgres = (await import('./postgres/server.js')).connectPostgres(url, timeouts);
    return withPostgresSource(postgres, query, definition, work).finally(() => postgres.close());
  }
  const clickhouse = (await import('./clickhouse/server.js')).connectClickHouse(url, timeouts, 'source');
  return clickHouseSource(clickhouse, query, definition, limitsOf(definition.into).secondDigits)
    .then(work)
    .finally(() => clickhouse.close());
}

function labelled(error: unknown): unknown {
  return error instanceof Refusal || error instanceof Outage ? new Refusal(`audit.source: ${messageOf(error)}`) : error;
}

function labelling(relation: Relation): Relation {
  return {
    digests: (bounds) => relation.digests(bounds).catch((error: unknown) => Promise.reject(labelled(error) as Error)),
    async *rows(buckets) {
      try {
        yield* relation.rows(buckets);
      } catch (error) {
        throw labelled(error);
      }
    },
  };
}

/** Gives `work` the result of the user's query. The source's faults say that they are the source's, since it may be on the ledger's server. */
export async function withAuditSource<T>(
  source: AuditSource,
  definition: Definition,
  timeouts: Timeouts,
  work: Work<T>,
): Promise<T> {
  let isOpen = false;
  try {
    return await open(source, definition, timeouts, (relation) => {
      isOpen = true;
      return work(labelling(relation));
    });
  } catch (error) {
    throw isOpen ? error : labelled(error);
  }
}
