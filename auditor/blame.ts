/**
 * The pair that disagrees names the cause.
 *
 *     source ── job | rejected ── changelog ── sink ── table
 */
import type { Definition } from '../changelog/pipeline.js';
import { areEqual, liveRows, NOTHING, type Counts } from '../changelog/row.js';
import { fillUnsent, hasUnsent } from '../changelog/unsent.js';
import type { Finding } from '../store/ledger/audit-log.js';

export interface Difference {
  readonly kind: Finding['kind'];
  readonly expected: Counts;
  readonly actual: Counts;
}

function total(counts: Counts): number {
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

/** With part of the history missing, a retraction of nothing is what one would expect. */
export function jobDifference(
  { key }: Definition,
  changelog: Counts,
  source: Counts | undefined,
  isHistoryWhole: boolean,
): Difference | undefined {
  const live = liveRows(changelog);
  const expected = source ?? NOTHING;
  if (key.length > 0 && total(live) > 1) return { kind: 'conflict', expected, actual: changelog };
  if (isHistoryWhole && live.size < changelog.size) return { kind: 'unmatched_retraction', expected, actual: changelog };
  return source && !areEqual(source, live) ? difference(source, live) : undefined;
}
