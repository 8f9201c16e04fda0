import { allRows, Changes, type Rows } from '../changelog/changes.js';
import type { Layout } from '../changelog/layout.js';
import { rowColumns, type Column, type Pipeline } from '../changelog/pipeline.js';
import { NULL_CELL } from '../changelog/row.js';
import type { Owed } from './ledger/corrections.js';
import type { Entry } from './ledger/pipelines.js';
import type { Sql } from './postgres/postgres.js';
import type { Problem } from './problems.js';

export const OVERLAY_SUFFIX = '_overlay';
export const CORRECTED_SUFFIX = '_corrected';

/** What an overlay's table and its view have after the name of the pipeline's table. */
export interface Suffixes {
  readonly table: string;
  readonly view: string;
}

export const CORRECTIONS: Suffixes = { table: OVERLAY_SUFFIX, view: CORRECTED_SUFFIX };

/** Any other pipeline is given one only if it has corrections. */
export const wantsOverlay = ({ audit, window }: Pipeline): boolean => audit.source !== undefined || window !== undefined;

/** What bears a name. A user's own table or view may have it by chance. */
export type Occupant = 'own' | 'other' | null;

export interface Presence {
  readonly table: Occupant;
  readonly view: Occupant;
}

/**
 * A copy of what the ledger says of some keys, beside a pipeline's table, and a view that lays it over the live rows. For
 * corrections that is `_corrected`: the live rows whose key is not in the copy, and the copy's rows. `sql` is as in `Table`.
 */
export interface Overlay {
  look(sql: Sql): Promise<Presence>;
  privileges(): Promise<Problem[]>;
  /** Makes both, or fits them to the columns of `_live`. Neither name may be another's. */
  make(sql: Sql): Promise<void>;
  /** Sets these keys' rows. In ClickHouse it is safe to repeat, late or out of order. */
  put(sql: Sql, entry: Entry, page: readonly Owed[]): Promise<void>;
  /** Removes the rows that the ledger knows nothing of, which no `put` would replace. */
  sweep(sql: Sql, entry: Entry): Promise<void>;
  /** These touch only what is there and is trueup's. The first is `make`, after a change of columns. */
  refit(sql: Sql): Promise<void>;
  empty(sql: Sql): Promise<void>;
  drop(sql: Sql): Promise<void>;
}

/** What tells one kind of overlay from another. */
export interface OverlayKind {
  readonly suffixes: Suffixes;
  /** The statement that makes or replaces its view, or undefined if the pipeline has no more use for it. */
  readonly createView: (sql: Sql) => Promise<string | undefined>;
  /** Another overlay, whose view reads this one's table. It is fitted, emptied and dropped with it. */
  readonly dependent?: Overlay;
}

/** For a table that is being claimed. An overlay that is there already was made from `check --ddl`, or outlived another table. */
export async function adoptOverlay(sql: Sql, overlay: Overlay): Promise<void> {
  if ((await overlay.look(sql)).table !== 'own') return;
  await overlay.empty(sql);
  await overlay.refit(sql);
}

/**
 * An overlay's own columns: the key's hash, the row's number among the key's, the batch that wrote it, and its copies.
 * A count of -1 says that the key has no row, and one of 0 that this row is gone.
 */
export const OWN_COLUMNS: readonly Column[] = [
  { name: '_trueup_key', type: { kind: 'string', nullable: false } },
  { name: '_trueup_place', type: { kind: 'integer', bits: 32, nullable: false } },
  { name: '_trueup_batch', type: { kind: 'integer', bits: 64, nullable: false } },
  { name: '_trueup_count', type: { kind: 'integer', bits: 64, nullable: false } },
];

export function overlayColumns(layout: Layout): Column[] {
  return [...OWN_COLUMNS, ...rowColumns(layout)];
}

/** In the order of `overlayColumns`. */
export function overlayRows(page: readonly Owed[], includesGone: boolean): Rows {
  const changes = new Changes();
  for (const { key, rows, places, batch } of page) {
    for (let place = 0; place < places; place++) {
      const [row, count] = rows?.[place] ?? [NULL_CELL, 0];
      if (count !== 0 || includesGone) changes.pushText([key, place, batch, count, row].join('\t'), 0, 1);
    }
  }
  return allRows(changes);
}
