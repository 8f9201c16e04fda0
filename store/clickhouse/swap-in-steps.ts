/**
 * EXCHANGE TABLES would swap back if it came twice. So every step here copies from the shadow, by links to its files, and the
 * shadow is dropped before anything else is written: a step that comes later than that fails.
 */
import { isDeepStrictEqual } from 'node:util';
import { Outage, Refusal } from '../../runtime/faults.js';
import { pause } from '../../runtime/retry.js';
import type { Timeouts } from '../../runtime/timeouts.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Place } from '../ledger/rebuilds.js';
import { OVERLAY_SUFFIX, type Presence } from '../overlay.js';
import type { Sql } from '../postgres/postgres.js';
import { isRejection } from '../rejection.js';
import { showAddress, type Address } from '../table.js';
import { REVISIONS_COLUMN, STATE_COLUMN } from '../windows-view.js';
import { columnsOf, describe, type Description } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { BUSY } from './faults.js';
import { createMarker, namesOf } from './layout.js';
import { assignments, knownSettingsQuery, only } from './settings.js';
import { elementsOf } from './swap-in-extras.js';
import { clickHouseTable } from './table.js';

const BUSY_WAIT_MS = 100;
/** By default a server replaces no partition of over 50 GB, and none with nothing. */
const ANY_SIZE = { max_partition_size_to_drop: 0, allow_replace_partition_from_empty_source: 1 };

export const family = ({ engine }: Description): string => engine.replace(/^(Replicated|Shared)/, '');

/** Whether one statement can give the table all of the shadow's parts for its own. */
export function takesInPlace(table: Description, shadow: Description): boolean {
  const structure = (it: Description): unknown => [family(it), it.sortingKey, it.partitionKey, elementsOf(it)];
  return !table.partitionKey && isDeepStrictEqual(structure(table), structure(shadow));
}

export function refuseToReplace({ address, definition: { into } }: Place, table: Description): void {
  if (!into.isUsers && table.engine === family(table)) return;
  throw new Refusal(
    `The table ${showAddress(address)} is ${into.isUsers ? 'yours' : 'replicated'}, so it cannot be replaced, and ClickHouse can refill it in one step ` +
      'only if it has no partitions and keeps its layout. Create an empty table, name it in into.table, and rebuild: readers can then move to its view.',
  );
}

/** A server runs one statement of a name at a time, so this one waits for an insert that has passed the old fence. */
async function inTurn(clickhouse: ClickHouse, statement: string, queryId: string, { requestMs }: Timeouts): Promise<void> {
  for (const began = Date.now(); Date.now() - began < requestMs; await pause(BUSY_WAIT_MS)) {
    try {
      return await clickhouse.run(statement, queryId);
    } catch (error) {
      if (!isRejection(error, BUSY)) throw error;
    }
  }
  throw new Outage(clickhouse.name, 'an earlier insert has not ended');
}

/** Whether a view that was made for the table with this suffix would work on the shadow's. */
async function readsAlike(clickhouse: ClickHouse, address: Address, shadow: Address, suffix: string): Promise<boolean> {
  const [was, now] = await Promise.all([address, shadow].map((it) => columnsOf(clickhouse, { ...it, table: it.table + suffix })));
  return was.every(({ name, type }) => now.some((it) => it.name === name && it.type === type));
}

async function takingRows(clickhouse: ClickHouse, entry: Entry, shadow: Description, from: string): Promise<string> {
  const [table, name] = [await describe(clickhouse, entry.address), namesOf(entry.address).table];
  if (table && takesInPlace(table, shadow)) {
    const [{ changeable }] = await clickhouse.query<{ changeable: string[] }>(knownSettingsQuery(ANY_SIZE));
    const settings = assignments(only(ANY_SIZE, changeable));
    return `ALTER TABLE ${name} REPLACE PARTITION tuple() FROM ${from}${settings && ` SETTINGS ${settings}`}`;
  }
  if (table) refuseToReplace(entry, table);
  return `CREATE OR REPLACE TABLE ${name} CLONE AS ${from}`;
}

/** Gives the table's identity. */
export async function swapTables(
  clickhouse: ClickHouse,
  sql: Sql,
  entry: Entry,
  shadow: Place,
  timeouts: Timeouts,
): Promise<string> {
  const [names, own] = [entry, shadow].map(({ address }) => namesOf(address));
  const [table, shadowTable] = [entry, shadow].map(({ address, definition }) =>
    clickHouseTable(clickhouse, sql, address, definition),
  );
  async function run(statement: string): Promise<void> {
    // It fails once the lock is lost. Going on, this could drop the shadow just after the next holder has emptied the marker.
    await sql.query('SELECT');
    await inTurn(clickhouse, statement, `trueup-${entry.swap?.former}`, timeouts);
  }
  const description = await describe(clickhouse, shadow.address);

  if (description) {
    const taking = await takingRows(clickhouse, entry, description, own.table);
    const [overlay, revised] = [await table.overlay.look(sql), await table.revised.look(sql)];
    if (overlay.table === 'own' || revised.table === 'own') await shadowTable.overlay.make(sql);
    const isAlike = (suffix: string): Promise<boolean> => readsAlike(clickhouse, entry.address, shadow.address, suffix);
    const keepsViews = (await isAlike('')) && (overlay.table !== 'own' || (await isAlike(OVERLAY_SUFFIX)));
    // A view and its table cannot change at once, so readers are sent to the shadow meanwhile. The alias marks a view as trueup's.
    const detour = (view: string, list = '*'): string =>
      `CREATE OR REPLACE VIEW ${view} AS SELECT ${list} FROM ${own.view} AS _trueup_copy`;
    const detours = [
      ...(revised.view === 'own'
        ? [detour(names.windows, `'open' AS ${STATE_COLUMN}, toInt64(0) AS ${REVISIONS_COLUMN}, *`)]
        : []),
      ...(overlay.view === 'own' ? [detour(names.corrected)] : []),
      detour(names.view),
    ];
    const marking = `${createMarker(names).replace('TABLE IF NOT EXISTS', 'OR REPLACE TABLE')} AS SELECT * FROM ${own.marker}`;
    const emptying = ({ table }: Presence, name: string): string[] =>
      table === 'own' ? [`CREATE OR REPLACE TABLE ${name} AS ${own.overlay}`] : [];
    // The old horizon goes before the new rows come, of which it says nothing.
    const replacing = [...emptying(revised, names.revised), taking, ...emptying(overlay, names.overlay)];
    // An empty marker fences the old couriers, and vouches for neither the old rows nor the new.
    for (const step of [`${marking} WHERE 0`, ...(keepsViews ? [] : detours), ...replacing, marking]) await run(step);
    await table.alter(sql, entry.definition);
    await run(`DROP TABLE IF EXISTS ${own.table} SYNC`);
  }
  await shadowTable.drop(sql);
  // A step of a process that was taken for dead may have begun just before the drop.
  await run('SELECT 1 FORMAT Null');
  await table.alter(sql, entry.definition);
  return (await describe(clickhouse, entry.address))?.identity ?? 'dropped';
}
