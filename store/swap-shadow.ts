/** The making and the dropping of a rebuild's shadow. */
import { randomBytes } from 'node:crypto';
import type { Definition } from '../changelog/pipeline.js';
import { deleteEntry, setIdentity, shadowName, withEntry, type Entry } from './ledger/pipelines.js';
import { insertShadow, type Beginning, type Place } from './ledger/rebuilds.js';
import { shadowGone } from './refusals.js';
import type { Stores } from './stores.js';
import { shadowPlace } from './swap-in.js';
import { openSwapIn } from './swap.js';
import { openTable } from './tables.js';

/** False if there was none. */
export async function dropShadow(stores: Stores, name: string): Promise<boolean> {
  return withEntry(await stores.ledger(), shadowName(name), async (sql, shadow) => {
    if (!shadow) return false;
    await (await openTable(stores, shadow)).drop(sql);
    await deleteEntry(sql, shadow);
    return true;
  });
}

export async function createShadow(
  stores: Stores,
  name: string,
  place: Place & { readonly before?: Definition },
  request: string,
  beginning: Beginning,
): Promise<Entry> {
  const postgres = await stores.ledger();
  await dropShadow(stores, name);
  // No name is used twice, so a statement that an earlier rebuild left on its way finds nothing.
  const own = shadowPlace(place, `_trueup_rebuild_${randomBytes(8).toString('hex')}`);
  // The entry is committed first, so that a table which ClickHouse made just before a crash can be dropped.
  await withEntry(postgres, shadowName(name), (sql) => insertShadow(sql, name, own, request, beginning));
  return withEntry(postgres, shadowName(name), async (sql, shadow) => {
    if (shadow?.address.table !== own.address.table) throw shadowGone();
    await (await openSwapIn(stores, place)).makeShadow(shadow, place.before);
    const identity = await (await openTable(stores, shadow)).claim(sql, shadow);
    await setIdentity(sql, shadow, identity);
    return { ...shadow, identity };
  });
}
