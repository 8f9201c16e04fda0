/** Takes each key's outcome to the tally, and to the list that a repair works from. */
import type { Pipeline } from '../changelog/pipeline.js';
import { NOTHING } from '../changelog/row.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { noteUnsettled, type Suspect } from '../store/ledger/suspects.js';
import { wrongKeyWriter } from '../store/ledger/wrong-keys.js';
import type { Sql } from '../store/postgres/postgres.js';
import { total, type Difference } from './blame.js';
import type { Rejections } from './rejections.js';
import { agrees, faultOf, type Terms } from './suspect.js';
import { Tally } from './tally.js';

export interface Docket {
  readonly tally: Tally;
  /** Keys that may be wrong, and that nobody can be blamed for: those that the fold does not know in full, and the rest. */
  readonly doubted: { unsure: number; other: number };
  blameSink(key: string, difference: Difference): void;
  /** For a changelog that is wrong, by the job's own fault or for want of late events. A correction mends either. */
  blameJob(cause: 'job' | 'late', suspect: Suspect, fault: Difference): void;
  /** Rules on suspects that are waited for no longer. */
  close(sql: Sql, suspects: readonly Suspect[], isInDoubt: boolean, rejections?: Rejections): Promise<void>;
  flush(sql: Sql, isLast?: boolean): Promise<void>;
}

export function openDocket({ audit: { scope } }: Pipeline, entry: Entry, run: number, terms: Terms): Docket {
  const { key } = entry.definition;
  const tally = new Tally(entry.definition);
  const wrongKeys = wrongKeyWriter(entry, run);
  const doubted = { unsure: 0, other: 0 };
  /** A key that the source does not show may only have moved out of scope. */
  const mayLeaveScope = scope !== undefined && key.length > 0 && !key.includes(scope.column);

  function blameJob(cause: 'job' | 'late', { key, changelog, shown }: Suspect, fault: Difference): void {
    tally.add(cause, key.split('\t'), fault);
    const copies = total(fault.expected);
    const isKnown = shown.length > 0 && !(terms.isKeyed && copies > 1) && !(mayLeaveScope && copies === 0);
    if (isKnown) wrongKeys.add(cause, { key, changelog, source: fault.expected });
  }

  return {
    tally,
    doubted,
    blameJob,
    flush: (sql, isLast) => wrongKeys.flush(sql, isLast),

    blameSink(key, difference) {
      tally.add('sink', key.split('\t'), difference);
      wrongKeys.add('sink', { key, changelog: NOTHING, source: NOTHING });
    },

    async close(sql, suspects, isInDoubt, rejections) {
      const bounds = terms.bounds();
      const unsettled: Suspect[] = [];
      for (const suspect of suspects) {
        const fault = faultOf(terms, bounds, suspect, suspect.shown.at(-1));
        if (!fault || (suspect.hasMoved && agrees(terms, bounds, suspect))) continue;
        if (rejections?.explain(suspect.key)) tally.add('rejected', suspect.key.split('\t'), fault);
        else if (suspect.hasMoved && !isInDoubt) {
          tally.add('unsettled', suspect.key.split('\t'), fault);
          unsettled.push(suspect);
        } else if (suspect.isUnsure) doubted.unsure++;
        else if (isInDoubt || !terms.isHistoryWhole) doubted.other++;
        else blameJob('job', suspect, fault);
      }
      await noteUnsettled(sql, entry, run, unsettled);
      await wrongKeys.flush(sql);
    },
  };
}
