/** What becomes of one suspect as the changelog and the source move on. */
import { within, type Bound } from '../changelog/bounds.js';
import type { ChangelogKind } from '../changelog/pipeline.js';
import { addCount, areEqual, NOTHING, type Counts } from '../changelog/row.js';
import { fillUnsent } from '../changelog/unsent.js';
import type { Suspect } from '../store/ledger/suspects.js';
import { jobDifference, sourceDifference, type Difference, type Standard } from './blame.js';

export interface Terms extends Standard {
  readonly kind: ChangelogKind;
  /** As of now: rows go on expiring while an audit runs. */
  bounds(): readonly Bound[];
}

type Side = Pick<Suspect, 'changelog' | 'correction'>;

/** A corrected key is held to the source by its corrected value. */
export function faultOf(terms: Standard, bounds: readonly Bound[], side: Side, source?: Counts): Difference | undefined {
  const expected = source && within(source, bounds);
  if (!side.correction) return jobDifference(terms, within(side.changelog, bounds), expected);
  const difference = expected && sourceDifference(terms, within(side.correction, bounds), expected);
  return difference && { ...difference, isCorrected: true };
}

/** Whether it has a value that the source has shown during the audit. With no source, whether it is one that a job could mean. */
export function agrees(terms: Standard, bounds: readonly Bound[], suspect: Suspect): boolean {
  const shown = suspect.shown.length > 0 ? suspect.shown : [undefined];
  return shown.some((source) => !faultOf(terms, bounds, suspect, source));
}

/**
 * Applies one change of its key, which under `delta` has the new total. A record that only repeats an upsert is no move, and lifts no
 * correction. A delta always is one, even if it adds nothing.
 */
export function take({ kind }: Terms, suspect: Suspect, row: string, weight: number): void {
  const before = suspect.changelog;
  if (kind === 'retract') addCount(before, row, weight);
  else {
    const [stored = ''] = before.keys();
    suspect.changelog = weight > 0 ? new Map([[fillUnsent(row, stored), 1]]) : NOTHING;
    if (kind === 'upsert' && areEqual(before, suspect.changelog)) return;
  }
  suspect.hasMoved = true;
  suspect.correction = undefined;
}

/** Notes what the source shows now, and says whether that is news. A float sum that wavers within its tolerance has not moved. */
export function show(terms: Standard, bounds: readonly Bound[], suspect: Suspect, source: Counts): boolean {
  if (!sourceDifference(terms, within(source, bounds), within(suspect.shown.at(-1) ?? NOTHING, bounds))) return false;
  suspect.shown.push(source);
  return (suspect.hasMoved = true);
}
