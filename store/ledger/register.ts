import { evolve, fieldsOf } from '../../changelog/evolve.js';
import type { Definition, Pipeline } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { takeNamedLock } from '../postgres/named-lock.js';
import type { Postgres, Sql, Transaction } from '../postgres/postgres.js';
import { misfit, shadowGone, tableTaken } from '../refusals.js';
import type { Stores } from '../stores.js';
import { finishSwap } from '../swap.js';
import { showAddress, type Address, type Table } from '../table.js';
import { locate, openTable } from '../tables.js';
import { viewEdgesOf } from '../windows-view.js';
import { storeDefinition } from './definitions.js';
import { saveWindow } from './event-time.js';
import { ignoredAmong } from './ignored-fields.js';
import {
  reviseDefinition,
  configuredName,
  deleteEntry,
  findEntry,
  insertEntry,
  ownerOf,
  setIdentity,
  withEntry,
  type Entry,
} from './pipelines.js';

export async function compare(sql: Sql, entry: Entry, wanted: Definition, address: Address): Promise<ReturnType<typeof evolve>> {
  const [was, now] = [entry.address, address].map(showAddress);
  if (was !== now) return { obstacle: `the table changed from ${was} to ${now}` };
  const names = wanted.columns.flatMap(fieldsOf);
  // The same table may be spelled with or without its schema.
  const into = { ...wanted.into, table: entry.definition.into.table };
  return evolve(entry.definition, { ...wanted, into }, await ignoredAmong(sql, entry, names));
}

/** Whether the entry is as configured, so that `register` would change nothing. */
export async function isAsConfigured(sql: Sql, entry: Entry, wanted: Definition, address: Address): Promise<boolean> {
  const evolution = await compare(sql, entry, wanted, address);
  return 'next' in evolution && storeDefinition(evolution.next) === storeDefinition(entry.definition);
}

/** Whether the pipeline may start afresh. A rebuilt one may not: a new entry would read what the rebuild left out. */
export async function isUnwritten(sql: Sql, entry: Entry, table: Pick<Table, 'inspect'>): Promise<boolean> {
  return entry.batch === 0 && !entry.rebuiltAt && !(await table.inspect(sql)).hasRows;
}

/** The first definition, with a table that is the user's if either says so. */
export function sparing(definition: Definition, other: Definition | undefined): Definition {
  return other?.into.isUsers ? { ...definition, into: { ...definition.into, isUsers: true } } : definition;
}

/** Takes one step towards a pipeline whose entry and table are as configured. Each step is a transaction of its own. */
async function step(stores: Stores, sql: Transaction, pipeline: Pipeline, address: Address, entry?: Entry): Promise<void> {
  const { name, definition, window } = pipeline;
  if (name !== configuredName(name)) throw shadowGone();
  if (entry?.swap) return finishSwap(stores, sql, entry);
  if (!entry) {
    await takeNamedLock(sql, `trueup table ${showAddress(address)}`);
    const owner = await ownerOf(sql, address);
    if (owner === undefined) return insertEntry(sql, name, address, definition);
    throw tableTaken(address, owner);
  }

  const evolution = await compare(sql, entry, definition, address);
  const table = await openTable(stores, entry);
  if ('obstacle' in evolution) {
    // Nothing has been written, so a first guess at the configuration is not held against the user.
    if (entry.identity === null) return deleteEntry(sql, entry);
    if (!(await isUnwritten(sql, entry, table))) throw misfit(name, evolution.obstacle);
    await (await openTable(stores, { ...entry, definition: sparing(entry.definition, definition) })).release(sql);
    return deleteEntry(sql, entry);
  }
  if (storeDefinition(evolution.next) !== storeDefinition(entry.definition)) {
    if (entry.identity === null) return deleteEntry(sql, entry);
    await (await openTable(stores, { ...entry, definition: evolution.next })).alter(sql, entry.definition);
    return reviseDefinition(sql, entry, evolution.next);
  }
  if (entry.identity !== null) return;
  // A view that was made from "check --ddl" is adopted only if the ledger has a use for it.
  const edges = viewEdgesOf(pipeline);
  if (edges && window) await saveWindow(sql, entry, edges, window.latenessMs);
  // The entry was committed first, so that a table which ClickHouse made just before a crash is still known as its own.
  await setIdentity(sql, entry, await table.claim(sql, entry));
}

/** An entry whose table was refused must not keep another pipeline from that table. */
async function forgetUnclaimed(postgres: Postgres, name: string): Promise<void> {
  await withEntry(postgres, name, async (sql, entry) =>
    entry?.identity === null && !entry.swap ? deleteEntry(sql, entry) : undefined,
  );
}

/** The view holds no data, so one that was dropped, as Postgres demands before some changes to its table, is made again. */
async function restoreView(stores: Stores, entry: Entry): Promise<void> {
  const table = await openTable(stores, entry);
  if (await table.hasView()) return;
  await table.verify(entry);
  await table.checkLayout(entry);
  await withEntry(await stores.ledger(), entry.name, async (sql, locked) => {
    if (locked?.uid === entry.uid && locked.revision === entry.revision) await table.alter(sql, entry.definition);
  });
}

/** Creates what is missing and applies a change of configuration, or refuses it. */
export async function register(stores: Stores, pipeline: Pipeline): Promise<Entry> {
  const postgres = await stores.ledger();
  const address = await locate(stores, pipeline.definition.into);
  for (;;) {
    const entry = await findEntry(postgres, pipeline.name);
    if (entry?.identity) {
      if (await isAsConfigured(postgres, entry, pipeline.definition, address)) {
        await restoreView(stores, entry);
        return entry;
      }
      // A table that is not this pipeline's any more must not be altered or dropped.
      await (await openTable(stores, entry)).verify(entry);
    }
    try {
      await withEntry(postgres, pipeline.name, (sql, locked) => step(stores, sql, pipeline, address, locked));
    } catch (error) {
      if (error instanceof Refusal && pipeline.name === configuredName(pipeline.name))
        await forgetUnclaimed(postgres, pipeline.name);
      throw error;
    }
  }
}
