import type { AuditPlan } from './audit-plan.js';
import type { ColumnType } from './column-type.js';
import type { Format } from './format.js';
import type { Reading } from './reading/reading.js';
import type { Window } from './window.js';

export type Engine = 'postgres' | 'clickhouse';
export type Mode = 'sign' | 'upsert';
export type ChangelogKind = 'retract' | 'upsert' | 'delta';

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  readonly read?: Reading;
}

/** Where a new pipeline begins in a topic. A number is a record time in epoch milliseconds. */
export type Start = 'earliest' | 'latest' | number;

export type Input =
  | { readonly kind: 'topic'; readonly topic: string; readonly start?: Start }
  | { readonly kind: 'file' | 'kcat'; readonly path: string };

export interface Target {
  readonly engine: Engine;
  /** As the user wrote it: `table`, or `schema.table`. */
  readonly table: string;
  readonly mode: Mode;
  /** The table is the user's, and is never created, altered or dropped. */
  readonly isUsers?: true;
  /** Pairs of a column's name, or an internal one, and its name in the table. */
  readonly rename?: readonly (readonly [from: string, to: string])[];
  /** The sorting key's parts and the partition key, in SQL over the table's columns. */
  readonly orderBy?: readonly string[];
  readonly partitionBy?: string;
  /** The column of `retention`. A block's newest row by it is the last that a TTL removes, so it can witness the block. */
  readonly agesBy?: string;
}

/** The user removes the rows whose time in `column` is further back than `keepMs`. */
export interface Retention {
  readonly column: string;
  readonly keepMs: number;
}

/** What an engine can store. A value outside these limits is a bad record. */
export interface Limits {
  /** The engine's name, for the reason in a dead letter. */
  readonly owner: string;
  readonly firstYear: number;
  readonly lastYear: number;
  readonly lastNanosecondYear: number;
  /** Finer digits of a second are cut. */
  readonly secondDigits: number;
  readonly nulInText: boolean;
  readonly keyBytes: number;
}

/** All that decides which rows a message stands for, and where they go. The ledger keeps every revision of it. */
export interface Definition {
  /** The topic's name, or the kind of file. A file is known by its content, so it may move. */
  readonly input: string;
  readonly format: Format;
  readonly changelog: ChangelogKind;
  /** Under `delta`, the columns that add up. */
  readonly sum?: readonly string[];
  /** Set if a firing replaces those whose window it contains: the key's columns with the edges. */
  readonly merging?: { readonly start: string; readonly end: string };
  /** Empty for a multiset. */
  readonly key: readonly string[];
  /** In the order in which the pipeline gained them. */
  readonly columns: readonly Column[];
  readonly into: Target;
}

/** A pipeline as the configuration describes it. */
export interface Pipeline {
  readonly name: string;
  readonly from: Input;
  readonly definition: Definition;
  readonly onBadRecord: 'dead_letter' | 'stop';
  readonly onNewColumn: 'ignore' | 'stop';
  readonly onTruncate: 'stop' | 'apply';
  readonly retention?: Retention;
  readonly window?: Window;
  /** Where a setting is written, as "trueup.yaml:9". The path starts at the pipeline. */
  readonly whereIs: (...path: string[]) => string;
  readonly batch: { readonly records?: number; readonly intervalMs?: number; readonly holdMs?: number };
  readonly audit: AuditPlan;
}

/** The columns in the order of a canonical row: the key first. */
export function rowColumns({ key, columns }: Pick<Definition, 'key' | 'columns'>): Column[] {
  const first = key.flatMap((name) => columns.filter((column) => column.name === name));
  return [...first, ...columns.filter((column) => !key.includes(column.name))];
}

/** With no key, a row is its own. */
export function keyColumns(definition: Pick<Definition, 'key' | 'columns'>): Column[] {
  return rowColumns(definition).slice(0, definition.key.length || undefined);
}

/** The place in a canonical row of the column by which rows expire, or -1. */
export function agingColumn(definition: Definition): number {
  return rowColumns(definition).findIndex(({ name }) => name === definition.into.agesBy);
}

export function defaultMode(engine: Engine, changelog: ChangelogKind, isKeyed: boolean): Mode {
  return changelog !== 'retract' || (engine === 'postgres' && isKeyed) ? 'upsert' : 'sign';
}
