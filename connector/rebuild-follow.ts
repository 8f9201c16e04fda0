/** How a worker learns that its pipeline was rebuilt, and whether it can go on. */
import type { Pipeline } from '../changelog/pipeline.js';
import { pause } from '../runtime/retry.js';
import { isClockOf, readClock } from '../store/ledger/event-time.js';
import { findEntry, type Entry } from '../store/ledger/pipelines.js';
import { wasRebuilt } from '../store/ledger/rebuilds.js';
import { isAsConfigured } from '../store/ledger/register.js';
import type { Postgres } from '../store/postgres/postgres.js';
import type { Stores } from '../store/stores.js';
import { locate } from '../store/tables.js';

const POLL_MS = 2000;

/** A worker that has nothing to commit would not notice otherwise. Faults are left to the parts that can say more about them. */
export async function whenRebuilt(postgres: Postgres, entry: Entry, signal: AbortSignal, onRebuilt: () => void): Promise<void> {
  if (postgres.isEmbedded) return;
  for (await pause(POLL_MS, signal); !signal.aborted; await pause(POLL_MS, signal))
    if (await wasRebuilt(postgres, entry).catch(() => false)) return onRebuilt();
}

/** The entry that a rebuild has made, unless it is the one with this uid. To go on with one that does not fit would change it back. */
export async function successorOf(
  stores: Stores,
  { name, definition, window }: Pipeline,
  uid: string | undefined,
): Promise<{ uid: string; fits: boolean } | undefined> {
  const postgres = await stores.ledger();
  const entry = await findEntry(postgres, name);
  if (!entry?.rebuiltAt || entry.uid === uid) return undefined;
  const fits = await isAsConfigured(postgres, entry, definition, await locate(stores, definition.into));
  return { uid: entry.uid, fits: fits && isClockOf(await readClock(postgres, entry), window) };
}
