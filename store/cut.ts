/** A table, frozen together with the positions that it reflects. */
import { INTERNAL_PREFIX, layoutOf } from '../changelog/layout.js';
import type { Positions } from '../changelog/messages.js';
import { Outage, Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import type { ClickHouse } from './clickhouse/clickhouse.js';
import { openClone, type Clone } from './clickhouse/clone.js';
import { createCourier } from './clickhouse/courier.js';
import { openCorrections } from './corrections.js';
import { holdDeliveries, releaseDeliveries } from './ledger/holds.js';
import { contend, lockPipeline } from './ledger/lock.js';
import { requireEntry, type Entry } from './ledger/pipelines.js';
import { readPositions } from './ledger/positions.js';
import { OVERLAY_SUFFIX } from './overlay.js';
import { namesOf } from './postgres/layout.js';
import { postgresOverlay } from './postgres/overlay.js';
import { SNAPSHOT, type Sql, type Transaction } from './postgres/postgres.js';
import { tableRelation } from './postgres/relation.js';
import type { Relation } from './relation.js';
import type { Stores } from './stores.js';

/** For each try, the longest that deliveries wait for an auditor that is slow, frozen or dead. */
const HOLDS_MS = [3000, 15_000, 60_000];

export interface Cut {
  readonly batch: number;
  readonly positions: Positions;
  readonly table: Relation;
  /** The corrections in force, if there is any. A key that is corrected to no row has one with a count below zero. */
  readonly corrections?: Relation;
}

/** The last batch, of a pipeline that must still be as the audit found it. */
async function lastBatch(sql: Sql, { name, uid, revision }: Entry): Promise<number> {
  const now = await requireEntry(sql, name);
  if (now.uid === uid && now.revision === revision) return now.batch;
  throw new Refusal('The pipeline was changed or reset during the audit. Audit it again.');
}

/**
 * The connector commits on, and only its later deliveries wait, so a ClickHouse that is slow or away keeps no lock from it.
 * The cut is exact if that hold has lasted, or nothing has been committed since.
 */
async function cutClickHouse(stores: Stores, clickhouse: ClickHouse, clone: Clone, entry: Entry, log: Log): Promise<Cut> {
  const postgres = await stores.ledger();
  const courier = createCourier(clickhouse, postgres, entry, stores.timeouts, log);
  const corrections = await openCorrections(stores, entry);
  const { signal } = new AbortController();

  for (const holdMs of HOLDS_MS) {
    await clone.make();
    const { batch, positions } = await contend(postgres, entry.name, false, async (sql) => {
      await lockPipeline(sql, entry.name);
      const batch = await lastBatch(sql, entry);
      await holdDeliveries(sql, entry, batch, holdMs);
      return { batch, positions: await readPositions(sql, entry) };
    });
    try {
      while (await courier.deliverNext(signal, batch));
      await corrections.deliver(signal, batch);
      const relations = await clone.fill();
      const hasLasted = await releaseDeliveries(postgres, entry, batch);
      if (batch === (await lastBatch(postgres, entry)) || hasLasted) return { batch, positions, ...relations };
    } catch (error) {
      await releaseDeliveries(postgres, entry, batch).catch(() => undefined);
      throw error;
    }
  }
  throw new Outage(clickhouse.name, 'it is too slow to copy the table between two batches');
}

/** An overlay is read as a sign table. */
async function overlayInPostgres(sql: Sql, { address, definition }: Entry): Promise<Relation | undefined> {
  if ((await postgresOverlay(sql, address, layoutOf(definition)).look(sql)).table !== 'own') return undefined;
  if ((await sql.query(`SELECT FROM ${namesOf(address).overlay} LIMIT 1`)).length === 0) return undefined;
  const rename = [...(definition.into.rename ?? []), [`${INTERNAL_PREFIX}_sign`, '_trueup_count'] as const];
  const into = { ...definition.into, mode: 'sign', rename } as const;
  return tableRelation(sql, { ...address, table: address.table + OVERLAY_SUFFIX }, { ...definition, into });
}

/** `work` gets a transaction on the ledger, which it may write in. Only one cut of a pipeline may be open at a time. */
export async function withCut<T>(
  stores: Stores,
  entry: Entry,
  log: Log,
  work: (cut: Cut, sql: Transaction) => Promise<T>,
): Promise<T> {
  const postgres = await stores.ledger();
  if (entry.address.engine === 'postgres') {
    const result = await postgres.transaction(SNAPSHOT, async (sql) => {
      const [batch, positions] = [await lastBatch(sql, entry), await readPositions(sql, entry)];
      const table = await tableRelation(sql, entry.address, entry.definition);
      return work({ batch, positions, table, corrections: await overlayInPostgres(sql, entry) }, sql);
    });
    // A table that was rewritten for a new column type looks empty to an older snapshot.
    await lastBatch(postgres, entry);
    return result;
  }
  const clickhouse = await stores.clickhouse();
  const clone = openClone(clickhouse, entry);
  try {
    const cut = await cutClickHouse(stores, clickhouse, clone, entry, log);
    return await postgres.transaction(SNAPSHOT, (sql) => work(cut, sql));
  } finally {
    // The next audit drops a copy that is left.
    await clone.drop().catch(() => undefined);
  }
}
