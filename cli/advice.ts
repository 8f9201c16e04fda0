/** What to do about an audit's findings. */
import type { AuditRun, Finding } from '../store/ledger/audit-log.js';
import type { LoggedRepair } from '../store/ledger/audit-repairs.js';

export function advice(name: string): Record<Finding['cause'], string> {
  const correct = `Meanwhile "trueup repair ${name}" shows the corrections that a source allows.`;
  return {
    sink: `Run "trueup repair ${name}" to see the fix, and look for whatever else writes to the table.`,
    rejected: `See "trueup dead-letters ${name}", and replay or discard them.`,
    job: `Look at the job. ${correct}`,
    late: `Let the job accept later events: see "trueup lateness ${name}". ${correct}`,
    unsettled: 'Audit again. If the same keys stay unsettled, raise audit.patience or look at the job.',
  };
}

/** A sentence, if the pipeline's latest repair may have made the run's findings stale. */
export function repairedSince(run: AuditRun, repair?: LoggedRepair): string[] {
  const isRepaired = repair && repair.refusal === null && repair.started_at > run.startedAt;
  return isRepaired ? [`There has been a ${repair.kind.replace('_', ' of the ')} since. See "trueup log --repairs".`] : [];
}
