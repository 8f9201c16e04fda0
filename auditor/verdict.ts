import { counted } from '../runtime/words.js';
import { CAUSES, type Verdict } from '../store/ledger/audit-log.js';
import type { Comparison } from './compare.js';

/** Why a difference may be nobody's fault. Each is a clause that ends in what to do. */
export interface Doubts {
  /** The fold may be wrong, so neither the sink nor the job can be blamed. */
  readonly fold?: string;
  /** The fold is right, but is not the whole of the job's result. */
  readonly job?: string;
}

/** Takes out of the tally whatever the doubts cover. A table that equals its source is right, whatever the fold says. */
export function judge(comparison: Comparison, doubts: Doubts): { verdict: Verdict; reason: string | null } {
  const { tally, tableEqualsSource, deadLetters, unnamedKeys, unsureKeys } = comparison;
  const doubt = doubts.fold ?? doubts.job;
  const withdrawn = Math.max(doubts.fold ? tally.withdraw('sink') : 0, doubt ? tally.withdraw('job') : 0);
  // A table may lack the very rows that the fold lacks, so their agreeing proves nothing.
  const isUnsure = (withdrawn > 0 || doubts.fold !== undefined) && !tableEqualsSource;

  const hasUnsureKeys = unsureKeys > 0 && !isUnsure && !tableEqualsSource;

  const reasons = [
    hasUnsureKeys &&
      `${counted(unsureKeys, 'key')} could not be checked in full: the records with their values were compacted away before an audit read them. ` +
        'Set audit.source, which can still show a match, or have the producer write those rows again.',
    isUnsure && `${withdrawn > 0 ? `${counted(withdrawn, 'key')} may be wrong` : 'No key was seen to be wrong'}, but ${doubt}.`,
    deadLetters > 0 && `The pipeline has ${counted(deadLetters, 'dead letter')}.`,
    unnamedKeys > 0 &&
      tally.counts.job > 0 &&
      'Not all of their keys are known, so they may explain what is put down to the job.',
  ].filter(Boolean);
  const hasDrift = deadLetters > 0 || CAUSES.some((cause) => tally.counts[cause] > 0);
  return {
    verdict: hasDrift ? 'drift' : isUnsure || hasUnsureKeys ? 'inconclusive' : 'match',
    reason: reasons.join(' ') || null,
  };
}
