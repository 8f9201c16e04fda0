/** A table, frozen together with the positions that it reflects. */
import type { Positions } from '../changelog/messages.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import type { ClickHouse } from './clickhouse/clickhouse.js';
import { cloneTable, dropClone } from './clickhouse/clone.js';
import { createCourier } from './clickhouse/courier.js';
import { contend, lockPipeline } from './ledger/lock.js';
import { requireEntry, type Entry } from './ledger/pipelines.js';
import { readPositions } from './ledger/positions.js';
import type { Postgres, Sql, Transaction } from './postgres/postgres.js';
import { tableRelation } from './postgres/relation.js';
import type { Relation } from './relation.js';
import type { Stores } from './stores.js';

const SNAPSHOT = { mode: 'ISOLATION LEVEL REPEATABLE READ', isPatient: true } as const;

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

async function cutClickHouse(stores: Stores, postgres: Postgres, clickhouse: ClickHouse, entry: Entry, log: Log): Promise<Cut> {
  const courier = createCourier(clickhouse, postgres, entry, stores.timeouts, log);
  async function drain(batch: number): Promise<void> {
    while (await courier.deliverNext(new AbortController().signal, batch));
  }

  async function attempt(): Promise<Cut | undefined> {
    const batch = await lastBatch(postgres, entry);
    const positions = await readPositions(postgres, entry);
    await drain(batch);
    const table = await cloneTable(clickhouse, entry);
    // This is what makes the cut exact. The lock only makes it likely to hold.
    return batch === (await lastBatch(postgres, entry)) ? { batch, positions, table } : undefined;
  }

  for (;;) {
    await dropClone(clickhouse, entry);
    // Most of the outbox goes before the lock is taken, so that the connector is held up for less.
    await drain(await lastBatch(postgres, entry));
    // PGlite has one connection, which a transaction would keep from the courier.
    const cut = postgres.isEmbedded
      ? await attempt()
      : await contend(postgres, entry.name, false, (sql) => lockPipeline(sql, entry.name).then(attempt));
    if (cut) return cut;
  }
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
      return work({ batch, positions, table: await tableRelation(sql, entry.address, entry.definition) }, sql);
    });
    // A table that was rewritten for a new column type looks empty to an older snapshot.
    await lastBatch(postgres, entry);
    return result;
  }
  const clickhouse = await stores.clickhouse();
  try {
    const cut = await cutClickHouse(stores, postgres, clickhouse, entry, log);
    return await postgres.transaction(SNAPSHOT, (sql) => work(cut, sql));
  } finally {
    // The next audit drops a copy that is left.
    await dropClone(clickhouse, entry).catch(() => undefined);
  }
}
