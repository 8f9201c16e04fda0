/** What stands against a rebuild. */
import type { Definition, Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { counted } from '../runtime/words.js';
import { takenNames } from '../store/corrections.js';
import { ownerOf, type Entry } from '../store/ledger/pipelines.js';
import { countEarlyRetractions, type Place } from '../store/ledger/rebuilds.js';
import type { Sql } from '../store/postgres/postgres.js';
import { Foreign, ForeignMarker, NameTaken, tableTaken } from '../store/refusals.js';
import type { Stores } from '../store/stores.js';
import { openSwapIn } from '../store/swap.js';
import { showAddress, VIEW_SUFFIX, type Address } from '../store/table.js';
import { openTable } from '../store/tables.js';
import { takenWindowNames } from '../store/windows.js';

/** The definition that wrote the table at this address, if the entry did. */
export function writerOf(address: Address, old?: Entry): Definition | undefined {
  const isThere = old?.identity && old.address.engine === address.engine && showAddress(old.address) === showAddress(address);
  return isThere ? old.definition : undefined;
}

/** Refuses to write over what is not this pipeline's. */
export async function checkPlace(
  stores: Stores,
  sql: Sql,
  name: string,
  place: Place,
  old: Entry | undefined,
  isForced: boolean,
): Promise<void> {
  const { address } = place;
  const owner = await ownerOf(sql, address);
  if (owner !== undefined && owner !== name) throw tableTaken(address, owner);
  const isOwn = writerOf(address, old) !== undefined;
  for (const obstacle of await (await openTable(stores, place)).obstacles(sql, { name, address, uid: old?.uid })) {
    // A view whose marker was dropped looks like anybody's.
    if (obstacle instanceof NameTaken && !(isOwn && obstacle.suffix === VIEW_SUFFIX)) throw obstacle;
    // A Postgres table is in its ledger's database, so no other ledger can have taken it over.
    const isTakenOver = obstacle instanceof ForeignMarker && address.engine === 'clickhouse';
    if (obstacle instanceof Foreign && (!isOwn || isTakenOver) && !isForced) {
      throw new Refusal(
        `The table ${showAddress(address)} has rows or a marker that this ledger did not write. Choose another into.table, or add --force to replace them.`,
      );
    }
  }
}

/** `_windows` is made after the swap, when it is too late to refuse. */
export async function checkViewNames(stores: Stores, sql: Sql, name: string, place: Place): Promise<void> {
  const [who, { overlay, revised }] = [{ name, address: place.address }, await openTable(stores, place)];
  const taken = [...takenNames(who, await overlay.look(sql)), ...takenWindowNames(who, await revised.look(sql))].at(0);
  if (taken) throw taken;
}

/** Gives what the user should hear of. */
export async function checkLosses(
  stores: Stores,
  place: Place,
  shadow: Entry,
  old: Entry | undefined,
  isForced: boolean,
): Promise<string[]> {
  const { dropped, views } = await (await openSwapIn(stores, place)).losses(shadow, writerOf(place.address, old));
  if (dropped.length > 0 && !isForced) {
    throw new Refusal(
      `The new table would lack what was added to ${showAddress(place.address)}: ${dropped.join('; ')}. ` +
        'Add --force to go without, or if it was added during this rebuild, --abandon that and begin again.',
    );
  }
  return [
    ...dropped.map((it) => `The new table lacks ${it}.`),
    ...views.map((view) => `The materialized view ${view} is not given the new rows. Empty and refill its table.`),
  ];
}

/** Refuses a result that cannot be what was meant. */
export async function checkResult(
  stores: Stores,
  sql: Sql,
  { retention }: Pipeline,
  { shadow, present, rows, unmatched }: { shadow: Entry; present: Place; rows: number; unmatched: number },
): Promise<void> {
  const ways = 'Nothing was swapped. Rebuild from another point, or add --force to swap it in all the same, or --abandon.';
  // Under a TTL a retraction may outlive its row.
  const orphans = shadow.isRestart && !retention ? unmatched + (await countEarlyRetractions(sql, shadow)) : 0;
  if (orphans > 0) {
    throw new Refusal(
      `From that point on the input retracts ${counted(orphans, 'row')} that it never adds, so the job did not begin there with no state. ${ways}`,
    );
  }
  if (rows === 0 && (await (await openTable(stores, present)).inspect(sql)).hasRows)
    throw new Refusal(`The new table is empty, and the old one is not. ${ways}`);
}
