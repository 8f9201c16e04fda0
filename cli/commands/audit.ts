import { auditPipeline } from '../../auditor/audit.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { messageOf } from '../../runtime/faults.js';
import { readRuns } from '../../store/ledger/audit-log.js';
import { inTurn, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { print } from '../output.js';
import { describeRun, isJudged, runJson } from '../reports.js';

const STATUSES = { match: EXIT.done, drift: EXIT.drift, inconclusive: EXIT.inconclusive };

async function auditOne(context: Context, pipeline: Pipeline, isJson: boolean): Promise<Exit> {
  const { stores } = context;
  const number = await auditPipeline(context, pipeline);
  const [run] = await readRuns(await stores.ledger(), [pipeline.name], 1, number);
  if (!isJudged(run)) throw new Error(`Run ${number} of the audit log has no verdict.`);
  const next = run.verdict === 'drift' ? [`  See "trueup findings ${pipeline.name}".`] : [];
  await print(isJson ? JSON.stringify(runJson(run)) : [...describeRun(run), ...next]);
  return STATUSES[run.verdict];
}

export function audit(context: Context, names: readonly string[], isJson: boolean): Promise<Exit> {
  return inTurn(context, names, (pipeline) =>
    auditOne(context, pipeline, isJson).catch(async (error: unknown) => {
      if (isJson) await print(JSON.stringify({ pipeline: pipeline.name, verdict: 'error', reason: messageOf(error) }));
      throw error;
    }),
  );
}
