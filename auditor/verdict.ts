import type { AuditPlan } from '../changelog/audit-plan.js';
import type { ChangelogKind } from '../changelog/pipeline.js';
import { counted, grouped } from '../runtime/words.js';
import { CAUSES, type Verdict } from '../store/ledger/audit-log.js';
import type { Comparison } from './compare.js';
import type { Docket } from './docket.js';

/** A key that is unsettled in so many audits running may be one on which the job is always a little off. */
export const MOST_UNSETTLED_AUDITS = 3;

/** Why a difference may be nobody's fault. Each is a clause that ends in what to do. */
export interface Doubts {
  /** The fold may be wrong, so neither the sink nor the job can be blamed. */
  readonly fold?: string;
  /** The fold is right, but is not the whole of the job's result. */
  readonly job?: string;
}

export interface Evidence extends Comparison, Pick<Docket, 'tally' | 'doubted'> {
  readonly kind: ChangelogKind;
  readonly doubts: Doubts;
  /** The keys that have been unsettled in MOST_UNSETTLED_AUDITS running. */
  readonly restless: number;
  readonly isHalted: boolean;
  /** Sentences, if the keys that were left alone as open cannot be taken for merely that, as when the job has died. */
  readonly openDoubt?: string;
  /** Sentences that change no verdict. */
  readonly notes: readonly string[];
}

/** Why the fold does not know some keys in full, and the fix. Both are clauses. */
export function whyUnknown(kind: ChangelogKind): [why: string, fix: string] {
  return kind === 'delta'
    ? [
        'a tombstone in one partition fell between their deltas in another',
        'take the table as right with "trueup audit NAME --restart-fold"',
      ]
    : ['the records with their values were compacted away before an audit read them', 'have the producer write those rows again'];
}

function doubtsIn({ kind, doubted: { unsure, other }, doubts, sourceRows }: Evidence): string[] {
  const mayBeWrong = (keys: number, doubt: string): string =>
    `${keys > 0 ? `${counted(keys, 'key')} may be wrong` : 'No key was seen to be wrong'}, but ${doubt}.`;
  // A table may lack the very rows that the fold lacks, so their agreeing proves nothing. Only a source can vouch for it.
  if (doubts.fold) return unsure + other > 0 || sourceRows === null ? [mayBeWrong(unsure + other, doubts.fold)] : [];
  const [why, fix] = whyUnknown(kind);
  const advice = sourceRows === null ? 'Set audit.source, which can still show a match, or' : 'To check them,';
  return [
    unsure > 0 && `${counted(unsure, 'key')} could not be checked in full: ${why}. ${advice} ${fix}.`,
    other > 0 && mayBeWrong(other, doubts.job ?? ''),
  ].filter((it) => it !== false);
}

function unrestIn({ tally, restless, tableRows, sourceRows }: Evidence, { maxUnsettled }: AuditPlan): string[] {
  const { unsettled } = tally.counts;
  const most = 'keys' in maxUnsettled ? maxUnsettled.keys : Math.floor(maxUnsettled.share * Math.max(tableRows, sourceRows ?? 0));
  const advice = 'Either the job lags by more than audit.patience, or it is wrong about keys that never rest.';
  if (unsettled > most)
    return [
      `${counted(unsettled, 'key')} kept changing and never agreed, and audit.max_unsettled allows ${grouped(most)}. ${advice}`,
    ];
  if (restless === 0) return [];
  return [`${counted(restless, 'key')} kept changing and never agreed in ${MOST_UNSETTLED_AUDITS} audits running. ${advice}`];
}

export function judge(evidence: Evidence, plan: AuditPlan): { verdict: Verdict; reason: string | null } {
  const { tally, deadLetters, unnamedKeys, openDoubt, notes } = evidence;
  const open = [...doubtsIn(evidence), ...unrestIn(evidence, plan), ...(openDoubt ? [openDoubt] : [])];
  const reasons = [
    ...open,
    evidence.isHalted && 'The pipeline has halted, so the table was audited as far as it got. See "trueup status".',
    plan.scope && !evidence.tableRows && !evidence.sourceRows && 'No row was in scope.',
    deadLetters > 0 && `The pipeline has ${counted(deadLetters, 'dead letter')}.`,
    unnamedKeys > 0 &&
      tally.counts.job > 0 &&
      'Not all of their keys are known, so they may explain what is put down to the job.',
    ...notes,
  ].filter(Boolean);
  const hasDrift = deadLetters > 0 || CAUSES.some((cause) => tally.counts[cause] > 0);
  return { verdict: hasDrift ? 'drift' : open.length > 0 ? 'inconclusive' : 'match', reason: reasons.join(' ') || null };
}
