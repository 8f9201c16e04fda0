/** The rows that an audit covers, by their times. */
import type { Scope } from './audit-plan.js';
import { rowColumns, type Column, type Definition, type Retention } from './pipeline.js';
import { NULL_CELL, type Counts } from './row.js';

const DAY_MS = 86_400_000;
const YEAR_ONE_MS = -62_135_596_800_000;

/** From `fromMs` up to, and without, `toMs`. */
export interface Period {
  readonly fromMs: number;
  readonly toMs: number;
}

/** The rows whose date or time is no earlier than the cell `from`, and earlier than the cell `before`. Times sort as their cells do. */
export interface Bound {
  /** In a canonical row. */
  readonly place: number;
  readonly from: string;
  readonly before?: string;
  readonly keepsNull: boolean;
}

/** The first cell of a DATE or TIMESTAMP column that is no earlier than this moment. A time with no zone is taken as UTC. */
function cellAt({ type }: Column, ms: number): string {
  const iso = (at: number): string => new Date(Math.max(at, YEAR_ONE_MS)).toISOString();
  if (type.kind === 'date') return iso(Math.ceil(ms / DAY_MS) * DAY_MS).slice(0, 10);
  return iso(ms)
    .replace('T', ' ')
    .replace(/\.?0*Z$/, '');
}

/** What `:from` and `:to` stand for: whole windows, and whole days where the column is a DATE. */
export function periodOf(definition: Definition, { column, lastMs, settleMs, window }: Scope, nowMs: number): Period {
  const isDate = definition.columns.some(({ name, type }) => name === column && type.kind === 'date');
  const stepMs = window?.sizeMs ?? (isDate ? DAY_MS : 1000);
  const toMs = Math.floor((nowMs - settleMs) / stepMs) * stepMs;
  return { fromMs: toMs - Math.ceil(lastMs / stepMs) * stepMs, toMs };
}

/** A window is in scope if all of it is in the period, so one that hops or is set off by a zone is never seen in part. */
export function scopeBound(definition: Definition, { column, window }: Scope, { fromMs, toMs }: Period): Bound {
  const columns = rowColumns(definition);
  const place = columns.findIndex(({ name }) => name === column);
  const [first, last] = !window
    ? [fromMs, toMs - 1]
    : window.edge === 'start'
      ? [fromMs, toMs - window.sizeMs]
      : [fromMs + window.sizeMs, toMs];
  return { place, from: cellAt(columns[place], first), before: cellAt(columns[place], last + 1), keepsNull: false };
}

/** The rows that the user's TTL must have left. A column that the table has yet to gain is NULL in them all, and NULL never expires. */
export function retentionBounds(definition: Definition, retention: Retention | undefined, nowMs: number): Bound[] {
  const columns = rowColumns(definition);
  const place = columns.findIndex(({ name }) => name === retention?.column);
  if (!retention || place < 0) return [];
  return [{ place, from: cellAt(columns[place], nowMs - retention.keepMs), keepsNull: true }];
}

/** The same object, if all its rows are within the bounds. */
export function within(counts: Counts, bounds: readonly Bound[]): Counts {
  if (bounds.length === 0) return counts;
  const kept = [...counts].filter(([row]) =>
    bounds.every(({ place, from, before, keepsNull }) => {
      const cell = row.split('\t', place + 1)[place] ?? NULL_CELL;
      return cell === NULL_CELL ? keepsNull : cell >= from && (before === undefined || cell < before);
    }),
  );
  return kept.length === counts.size ? counts : new Map(kept);
}
