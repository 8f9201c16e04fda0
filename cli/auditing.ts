/** An audit, and what follows from it. */
import { auditPipeline } from '../auditor/audit.js';
import type { Auditor } from '../auditor/auditor.js';
import { tellWebhook } from '../auditor/webhook.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { messageOf } from '../runtime/faults.js';
import { isJudged, readRuns, type AuditResult, type AuditRun } from '../store/ledger/audit-log.js';
import { describeRun, runJson } from './reports.js';

const ESCAPES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** A server's error may quote a value, and a pattern may name one. Neither is for a chat room. */
function withoutValues(run: AuditRun): AuditRun {
  if (isJudged(run)) return { ...run, patterns: run.patterns.filter((it) => !it.includes(': only where ')) };
  return { ...run, reason: `The audit failed. "trueup log ${run.pipeline}" says why.` };
}

/** Chat services read angle brackets as links and mentions. */
function chatText(run: AuditRun, previous: string | null): string {
  const lines = isJudged(run) ? describeRun(run) : [`${run.pipeline}: error. ${run.reason}`];
  return [`trueup: ${lines.join('\n')}`, ...(previous ? [`The verdict before was ${previous}.`] : [])]
    .join('\n')
    .replace(/[&<>]/g, (character) => ESCAPES[character]);
}

/** With no number, it tells of the audit that has just failed, if that got as far as the audit log. Never rejects. */
async function tell(auditor: Auditor, { name, audit: { webhook } }: Pipeline, number?: number): Promise<void> {
  // An audit that was stopped says nothing of the table.
  if (webhook === undefined || (number === undefined && auditor.signal?.aborted)) return;
  try {
    const run = (await readRuns(await auditor.stores.ledger(), [name], 1, number)).map(withoutValues).at(0);
    if (!run || (number === undefined && run.verdict !== 'error')) return;
    await tellWebhook(auditor, webhook, run, (previous) => ({
      ...runJson(run),
      previous_verdict: previous,
      text: chatText(run, previous),
    }));
  } catch (error) {
    auditor.log.warn({ pipeline: name }, `Could not call the webhook: ${messageOf(error)}. The next audit will try again.`);
  }
}

/** Audits, calls the webhook if the verdict has changed, and gives the run's number. */
export async function auditAndTell(auditor: Auditor, pipeline: Pipeline): Promise<number> {
  let run: number | undefined;
  try {
    return (run = await auditPipeline(auditor, pipeline));
  } finally {
    await tell(auditor, pipeline, run);
  }
}

/** Like `auditAndTell`, but gives the run as the audit log has it. */
export async function auditNow(auditor: Auditor, pipeline: Pipeline): Promise<AuditRun & AuditResult> {
  const number = await auditAndTell(auditor, pipeline);
  const [run] = await readRuns(await auditor.stores.ledger(), [pipeline.name], 1, number);
  if (!isJudged(run)) throw new Error(`Run ${number} of the audit log has no verdict.`);
  return run;
}
