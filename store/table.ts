import { spellType } from '../changelog/column-type.js';
import { layoutOf } from '../changelog/layout.js';
import type { Effect } from '../changelog/net.js';
import type { Column, Definition, Engine } from '../changelog/pipeline.js';
import type { Refusal } from '../runtime/faults.js';
import type { Entry } from './ledger/pipelines.js';
import type { Overlay } from './overlay.js';
import type { Sql } from './postgres/postgres.js';
import type { Problem } from './problems.js';
import type { Who } from './refusals.js';

/** Where a table is, with nothing left to a default. A ClickHouse database is a schema. */
export interface Address {
  readonly engine: Engine;
  readonly schema: string;
  readonly table: string;
}

/** The part of a batch's transaction that changes the table. It may be run again, if that transaction fails. */
export type Write = (sql: Sql, batch: number) => Promise<void>;

/**
 * Does all it can for a batch before the lock is taken. A sign sink adds each row's weight to its count. An upsert sink
 * sets the key's row, or removes the key where the weight is below zero. The write takes effect once, if and only if its
 * transaction commits: in Postgres at that moment, in ClickHouse when the outbox is delivered. The write must not rely on
 * the effect's memory, which serves a later batch by then.
 */
export type Sink = (effect: Effect) => Promise<Write>;

/**
 * A pipeline's table, with its `_live` view and its `_marker`. The marker says which pipeline writes the table and how far
 * it has got. It lives with the table, so it tells when the ledger has been lost or restored. `sql` is the ledger's
 * transaction: Postgres takes part in it, and ClickHouse takes steps that are safe to repeat. A table that is the user's is never
 * created, altered or dropped. Columns go by the pipeline's names here, whatever the table calls them.
 */
export interface Table {
  /** Where there is one, it is altered and dropped with the table. */
  readonly overlay: Overlay;
  /** The one behind `_windows`. It needs `overlay`, and goes with it. */
  readonly revised: Overlay;
  /** Creates the three, or adopts an empty table of the right layout, and returns the table's identity. */
  claim(sql: Sql, entry: Entry): Promise<string>;
  /** Whatever `claim` would refuse, but for the layout. */
  obstacles(sql: Sql, who: Who): Promise<Refusal[]>;
  /** What is wrong with the table's layout, or keeps it from being made. */
  review(): Promise<Problem[]>;
  privileges(): Promise<Problem[]>;
  /** What `alter` has to mend, and what it cannot. */
  changesFrom(sql: Sql, before: Definition): Promise<{ needed: Problem[]; barred: Problem[] }>;
  /** Adds and widens columns, to get from `before` to this table's definition. */
  alter(sql: Sql, before: Definition): Promise<void>;
  /** Refuses unless the table is the one that the ledger wrote, in the state that the ledger says. */
  verify(entry: Entry): Promise<void>;
  /** Refuses unless the table's columns, key and engine are fit for this definition. */
  checkLayout(entry: Entry): Promise<void>;
  /** Whether trueup has claimed the table, for any pipeline, and whether it has rows. */
  inspect(sql: Sql): Promise<{ readonly isClaimed: boolean; readonly hasRows: boolean }>;
  hasView(): Promise<boolean>;
  drop(sql: Sql): Promise<void>;
  /** Whether trueup made the table, and may drop it unasked. */
  isDisposable(sql: Sql): Promise<boolean>;
  /** Undoes `claim`: like `drop`, but a table that was adopted stays. */
  release(sql: Sql): Promise<void>;
  /** Reads `_live` or `_corrected`, as canonical cells of these columns, for as long as `onRows` gives true. */
  live(columns: readonly Column[], onRows: (rows: string[]) => Promise<boolean>, view?: 'view' | 'corrected'): Promise<void>;
}

export const VIEW_SUFFIX = '_live';
export const MARKER_SUFFIX = '_marker';
/** The comment that tells a table which trueup created from one which it adopted. */
export const MADE_BY_TRUEUP = 'Made by trueup';

/** The table's names of the columns that are new, and of those that are new or have another type. */
export function changedColumns(before: Definition, after: Definition): { added: string[]; changed: string[] } {
  const was = new Map(layoutOf(before).columns.map(({ name, type }) => [name, spellType(type)]));
  const changed = layoutOf(after).columns.flatMap(({ name, type }) => (was.get(name) === spellType(type) ? [] : [name]));
  return { added: changed.filter((name) => !was.has(name)), changed };
}

export function splitName(name: string): { schema?: string; table: string } {
  const [first, second] = name.split('.');
  return name.includes('.') ? { schema: first, table: second } : { table: first };
}

export function showAddress({ schema, table }: Address): string {
  return `${schema}.${table}`;
}
