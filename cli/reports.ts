/** A run of the audit log in words and in JSON, for the commands that show it. */
import type { Period } from '../changelog/bounds.js';
import { counted } from '../runtime/words.js';
import {
  FINDING_CAUSES,
  isJudged,
  type AuditResult,
  type AuditRun,
  type Finding,
  type LeftOpen,
} from '../store/ledger/audit-log.js';
import { harmless } from './output.js';

export const MEANINGS: Record<Finding['cause'], string> = {
  sink: 'where the table differs from the changelog',
  rejected: 'where a record is among the dead letters',
  job: "where the job's changelog is wrong",
  late: 'where events came too late for the job',
  unsettled: 'still changing when the audit ended, and not known to be right or wrong',
};

export function countOf(run: AuditResult, cause: Finding['cause']): number {
  return cause === 'unsettled' ? run.unsettled : run.causes[cause];
}

function scopeOf({ fromMs, toMs }: Period): { from: string; to: string } {
  return { from: new Date(fromMs).toISOString(), to: new Date(toMs).toISOString() };
}

const eventTimeOf = (open?: LeftOpen | null): string | null =>
  typeof open?.eventTimeMs === 'number' ? new Date(open.eventTimeMs).toISOString() : null;

function describeOpen(open: LeftOpen): string {
  const time = eventTimeOf(open);
  const left = ` Left alone: ${counted(open.keys, 'key')} on which the source differs, in windows that may still change.`;
  return `${time === null ? 'There is no event time yet' : `Event time is ${time}`}.${open.keys > 0 ? left : ''}`;
}

export function runJson(run: AuditRun): object {
  const { pipeline, verdict, reason, startedAt, finishedAt } = run;
  const always = { pipeline, verdict, reason, run: run.run, started_at: startedAt, finished_at: finishedAt };
  if (!isJudged(run)) return always;
  const { causes, unsettled, corrections, patterns, period, batch, positions, tableRows, sourceRows, deadLetters } = run;
  return {
    ...{ ...always, causes, unsettled, corrections, patterns, scope: period && scopeOf(period) },
    ...{ open_keys: run.open?.keys ?? null, event_time: eventTimeOf(run.open) },
    ...{ table_rows: tableRows, source_rows: sourceRows, dead_letters: deadLetters, batch, positions },
  };
}

/** Each without its cause. */
export function patternsOf({ patterns }: AuditResult, cause: Finding['cause']): string[] {
  return patterns.filter((it) => it.startsWith(`${cause}: `)).map((it) => it.slice(cause.length + 2));
}

export function describeComparison({ tableRows, sourceRows, period }: AuditResult): string {
  const against = sourceRows === null ? 'the changelog' : `the changelog and ${counted(sourceRows, 'row')} of the source`;
  const scope = period && scopeOf(period);
  return `Compared ${counted(tableRows, 'row')} with ${against}${scope ? `, from ${scope.from} to ${scope.to}` : ''}.`;
}

export function describeCorrections(count: number): string {
  return `${counted(count, 'correction')} in force. The _live view is wrong there, so read the _corrected view.`;
}

/** What qualifies the verdict. */
export function notesOn({ open, corrections, reason }: AuditResult): string[] {
  return [open && describeOpen(open), corrections > 0 && describeCorrections(corrections), reason].flatMap((it) => it || []);
}

export function describeRun(run: AuditRun & AuditResult): string[] {
  return [
    `${run.pipeline}: ${run.verdict}. ${describeComparison(run)}`,
    ...FINDING_CAUSES.filter((cause) => countOf(run, cause) > 0).flatMap((cause) => [
      `  ${cause}: ${counted(countOf(run, cause), 'key')}, ${MEANINGS[cause]}.`,
      ...patternsOf(run, cause).map((it) => `    Pattern: ${it}.`),
    ]),
    ...notesOn(run).map((it) => `  ${it}`),
  ].map(harmless);
}
