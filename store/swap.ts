/** A rebuild's swap in ClickHouse comes after the ledger's, so whichever command meets one that was cut off finishes it. */
import { clickHouseSwapIn } from './clickhouse/swap-in.js';
import { whileAlive } from './ledger/lock.js';
import { findEntry, requireEntry, setIdentity, withEntry, type Entry } from './ledger/pipelines.js';
import type { Place } from './ledger/rebuilds.js';
import type { Transaction } from './postgres/postgres.js';
import { postgresSwapIn } from './postgres/swap-in.js';
import type { Stores } from './stores.js';
import type { SwapIn } from './swap-in.js';

export async function openSwapIn(stores: Stores, place: Place): Promise<SwapIn> {
  return place.address.engine === 'postgres'
    ? postgresSwapIn(await stores.ledger(), place)
    : clickHouseSwapIn(await stores.clickhouse(), place, stores.timeouts);
}

/** Needs the pipeline's lock. */
export async function finishSwap(stores: Stores, sql: Transaction, entry: Entry): Promise<void> {
  const { swap } = entry;
  if (!swap) return;
  const swapIn = await openSwapIn(stores, entry);
  await setIdentity(sql, entry, await whileAlive(await stores.ledger(), sql, () => swapIn.swapIn(sql, entry, swap.table)));
}

export async function settle(stores: Stores, name: string): Promise<void> {
  await withEntry(await stores.ledger(), name, async (sql, entry) => entry && finishSwap(stores, sql, entry));
}

/** Like `requireEntry`, after finishing a swap if need be. */
export async function settledEntry(stores: Stores, name: string): Promise<Entry> {
  const postgres = await stores.ledger();
  const entry = await findEntry(postgres, name);
  if (entry?.identity) return entry;
  if (entry?.swap) await settle(stores, name);
  return requireEntry(postgres, name);
}
