/**
 * The pair that disagrees names the cause.
 *
 *     source ── job | rejected ── changelog ── sink ── table
 */
import type { Definition } from '../changelog/pipeline.js';
import { areEqual, liveRows, NOTHING, type Counts } from '../changelog/row.js';
import { fillUnsent, hasUnsent } from '../changelog/unsent.js';
import type { Finding } from '../store/ledger/audit-log.js';
import type { Gauge } from './tolerance.js';

export interface Difference {
  readonly kind: Finding['kind'];
  readonly expected: Counts;
  readonly actual: Counts;
  /** Set where some of the columns that differ may be within their tolerance: the others. */
  readonly columns?: readonly string[];
  /** The actual rows are a correction's, not the changelog's. */
  readonly isCorrected?: boolean;
}

export function total(counts: Counts): number {
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}

function difference(expected: Counts, actual: Counts): Difference {
  const [wanted, found] = [liveRows(expected), liveRows(actual)];
  const isShort = [...found].every(([row, count]) => count <= (wanted.get(row) ?? 0));
  const isOver = [...wanted].every(([row, count]) => count <= (found.get(row) ?? 0));
  return { kind: isShort === isOver ? 'different' : isShort ? 'missing' : 'extra', expected, actual };
}

/** Where the record with a key's unchanged value was gone before the fold could read it, the table's word is taken for that value. */
export function withUnsentFrom(table: Counts, changelog: Counts): Counts {
  const [[row], [stored]] = [[...changelog.keys()], [...table.keys()]];
  return changelog.size === 1 && hasUnsent(row) ? new Map([[fillUnsent(row, stored ?? ''), 1]]) : changelog;
}

/** A sign table has every count, those below zero too. An upsert table shows any one of a key's live rows. */
export function sinkDifference({ into }: Definition, changelog: Counts, table: Counts): Difference | undefined {
  if (into.mode === 'sign') return areEqual(changelog, table) ? undefined : difference(changelog, table);
  const live = liveRows(changelog);
  const isRight = total(table) === Math.min(live.size, 1) && [...table.keys()].every((row) => live.has(row));
  return isRight ? undefined : difference(live, table);
}

/** What the job's result is held to. */
export interface Standard {
  readonly isKeyed: boolean;
  /** With part of the history missing, a retraction of nothing is what one would expect. */
  readonly isHistoryWhole: boolean;
  readonly gauge?: Gauge;
}

export function sourceDifference({ gauge }: Standard, rows: Counts, source: Counts): Difference | undefined {
  if (areEqual(source, rows)) return undefined;
  if (!gauge || total(source) !== 1 || total(rows) !== 1) return difference(source, rows);
  const columns = gauge([...source.keys()][0], [...rows.keys()][0]);
  return columns.length > 0 ? { ...difference(source, rows), columns } : undefined;
}

export function jobDifference(standard: Standard, changelog: Counts, source: Counts | undefined): Difference | undefined {
  const live = liveRows(changelog);
  const expected = source ?? NOTHING;
  if (standard.isKeyed && total(live) > 1) return { kind: 'conflict', expected, actual: changelog };
  if (standard.isHistoryWhole && live.size < changelog.size) return { kind: 'unmatched_retraction', expected, actual: changelog };
  return source && sourceDifference(standard, live, source);
}
