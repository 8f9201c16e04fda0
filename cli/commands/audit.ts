import type { Pipeline } from '../../changelog/pipeline.js';
import { messageOf, Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { auditNow } from '../auditing.js';
import { inTurn, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { print } from '../output.js';
import { describeRun, runJson } from '../reports.js';

const STATUSES = { match: EXIT.done, drift: EXIT.drift, inconclusive: EXIT.inconclusive };

export interface AuditOptions {
  readonly json?: boolean;
  readonly restartFold?: boolean;
}

async function auditOne(context: Context, pipeline: Pipeline, { json, restartFold }: AuditOptions): Promise<Exit> {
  const { name } = pipeline;
  if (restartFold) {
    const { rows } = await (await import('../../auditor/restart.js')).restartFold(context, pipeline);
    context.log.info({ pipeline: name }, `Restarted the fold from the table's ${counted(rows, 'row')}.`);
  }
  const run = await auditNow(context, pipeline);
  const mend = run.causes.sink + run.causes.job + run.causes.late > 0 ? ` "trueup repair ${name}" shows what it can mend.` : '';
  const next = run.verdict === 'drift' ? [`  See "trueup findings ${name}".${mend}`] : [];
  await print(json ? JSON.stringify(runJson(run)) : [...describeRun(run), ...next]);
  return STATUSES[run.verdict];
}

export async function audit(context: Context, names: readonly string[], options: AuditOptions): Promise<Exit> {
  if (options.restartFold && names.length === 0) {
    throw new Refusal('--restart-fold takes a table as right, so it needs names: "trueup audit NAME --restart-fold".');
  }
  return inTurn(context, names, (pipeline) =>
    auditOne(context, pipeline, options).catch(async (error: unknown) => {
      if (options.json) await print(JSON.stringify({ pipeline: pipeline.name, verdict: 'error', reason: messageOf(error) }));
      throw error;
    }),
  );
}
