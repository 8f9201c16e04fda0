/** Decides what a repair does about each wrong key, by the fold as it stands. */
import { misfitOf } from '../changelog/fit.js';
import { areEqual, NOTHING, type Counts } from '../changelog/row.js';
import { hasUnsent } from '../changelog/unsent.js';
import type { Correction, Corrections } from '../store/corrections.js';
import { foldRowsOf } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Mendable, WrongKey } from '../store/ledger/wrong-keys.js';
import type { Sql } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';
import { lostKeys } from './compare.js';
import { foldDoubt } from './fold.js';

const COMPACTED =
  'the records with their values were compacted away before an audit read them. Have the producer write those rows again';
const MOVED_ON = 'the job has changed them since the audit';

/** For a key of the sink's, the table gets `basis`. */
export interface Fix extends Correction {
  readonly number: number;
}

export interface Ruling {
  readonly fixes: Fix[];
  /** A clause for each key that is left alone. */
  readonly reasons: string[];
}

export type Rule = (sql: Sql, cause: Mendable, keys: readonly (WrongKey & { readonly number: number })[]) => Promise<Ruling>;

export function repairRule(entry: Entry, corrections: Corrections): Rule {
  const misfit = misfitOf(entry.definition, limitsOf(entry.definition.into));

  /** A fold that was restarted from the table may have a foreign row. */
  function whyNotRestored(basis: Counts): string | undefined {
    const why = [...basis.keys()].map(misfit).find(Boolean);
    return why && `the fold has a row that no record could have (${why})`;
  }

  function whyNotCorrected(fix: Fix, { changelog }: WrongKey): string | undefined {
    if (!areEqual(fix.basis, changelog)) return MOVED_ON;
    const why = corrections.unfit(fix);
    return why && `the source has a value that the table cannot hold (${why})`;
  }

  return async (sql, cause, keys) => {
    const doubt = await foldDoubt(sql, entry);
    if (doubt !== undefined) return { fixes: [], reasons: keys.map(() => doubt) };
    const mayBeLost = await lostKeys(sql, entry);
    const texts = keys.map(({ key }) => key);
    const fold = await foldRowsOf(sql, entry, texts);
    const ruling: Ruling = { fixes: [], reasons: [] };
    for (const wrong of keys) {
      const { number, key, source } = wrong;
      const basis = fold.get(key) ?? NOTHING;
      // Not the live rows alone: a retraction of nothing is drift until its key is corrected.
      const fix = { number, key, basis, rows: cause === 'sink' || areEqual(source, basis) ? undefined : source };
      const isUnknown = mayBeLost(key) || [...basis.keys()].some(hasUnsent);
      const reason = isUnknown ? COMPACTED : cause === 'sink' ? whyNotRestored(basis) : whyNotCorrected(fix, wrong);
      if (reason === undefined) ruling.fixes.push(fix);
      else ruling.reasons.push(reason);
    }
    return ruling;
  };
}
