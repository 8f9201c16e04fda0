import { scalarsIn, spellType } from '../changelog/column-type.js';
import { layoutOf } from '../changelog/layout.js';
import type { Definition, Limits, Target } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { CLICKHOUSE_LIMITS } from './clickhouse/columns.js';
import { creation as clickHouseCreation } from './clickhouse/layout.js';
import { clickHouseTable } from './clickhouse/table.js';
import { overlayCreation as clickHouseOverlay } from './clickhouse/overlay.js';
import { windowsCreation as clickHouseWindows } from './clickhouse/windows.js';
import type { Entry } from './ledger/pipelines.js';
import { POSTGRES_LIMITS } from './postgres/columns.js';
import { creation as postgresCreation } from './postgres/layout.js';
import { overlayCreation as postgresOverlay } from './postgres/overlay.js';
import type { Sql } from './postgres/postgres.js';
import { postgresTable } from './postgres/table.js';
import { windowsCreation as postgresWindows } from './postgres/windows.js';
import type { Stores } from './stores.js';
import { splitName, type Address, type Table } from './table.js';
import type { ViewEdges } from './windows-view.js';

export function limitsOf({ engine, mode }: Target): Limits {
  if (engine === 'clickhouse') return CLICKHOUSE_LIMITS;
  return mode === 'upsert' ? POSTGRES_LIMITS : { ...POSTGRES_LIMITS, keyBytes: Infinity };
}

/** A warning for each column with more digits of a second than its engine keeps. */
export function cutTimes({ columns, into }: Definition): string[] {
  const { owner, secondDigits } = limitsOf(into);
  return columns
    .filter(({ type }) =>
      scalarsIn(type).some((it) => (it.kind === 'timestamp' || it.kind === 'time') && it.precision > secondDigits),
    )
    .map(
      ({ name, type }) =>
        `The column ${name} is ${spellType(type)}, and ${owner} keeps ${secondDigits} digits of a second. The rest are cut.`,
    );
}

async function defaultSchema(stores: Stores, { engine }: Target): Promise<string> {
  if (engine === 'clickhouse') {
    const [{ name }] = await (await stores.clickhouse()).query<{ name: string }>('SELECT currentDatabase() AS name');
    return name;
  }
  // A role named trueup has the ledger's own schema first on its search path.
  const postgres = await stores.postgres();
  const [first] = await postgres.query<{ name: string }>(
    `SELECT name FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place) WHERE name <> 'trueup' ORDER BY place`,
  );
  if (first) return first.name;
  throw new Refusal(`No schema is on the search path in ${postgres.name}. Write into.table as schema.table.`);
}

export async function locate(stores: Stores, into: Target): Promise<Address> {
  const { schema, table } = splitName(into.table);
  return { engine: into.engine, schema: schema ?? (await defaultSchema(stores, into)), table };
}

/** Unlike `openTable` it neither migrates the ledger nor, for ClickHouse, opens it before it is needed. */
export async function peekTable(stores: Stores, { address, definition }: Pick<Entry, 'address' | 'definition'>): Promise<Table> {
  return address.engine === 'postgres'
    ? postgresTable(await stores.postgres(), address, definition)
    : clickHouseTable(await stores.clickhouse(), lazySql(stores), address, definition);
}

export function lazySql(stores: Stores): Sql {
  return { query: async (text, parameters) => (await stores.postgres()).query(text, parameters) };
}

export async function openTable(stores: Stores, entry: Pick<Entry, 'address' | 'definition'>): Promise<Table> {
  await stores.ledger();
  return peekTable(stores, entry);
}

/** The statements that make the table, its marker and its view, and then any overlays. A name that has no schema is given none. */
export function ddlOf(definition: Definition, hasOverlay = false, edges?: ViewEdges): string[] {
  const { engine, table } = definition.into;
  const [address, layout] = [{ engine, schema: '', ...splitName(table) }, layoutOf(definition)];
  const [own, overlay, windows] =
    engine === 'postgres'
      ? [postgresCreation, postgresOverlay, postgresWindows]
      : [clickHouseCreation, clickHouseOverlay, clickHouseWindows];
  return [
    ...own(address, layout),
    ...(hasOverlay ? overlay(address, layout) : []),
    ...(edges ? windows(address, layout, edges) : []),
  ];
}
