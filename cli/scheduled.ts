/** The scheduled audits of `run`. */
import { setMaxListeners } from 'node:events';
import type { Auditor } from '../auditor/auditor.js';
import { keepSchedule, type Scheduler } from '../auditor/schedule.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { whenAborted } from '../runtime/abort.js';
import { messageOf, Refusal } from '../runtime/faults.js';
import { createSlots } from '../runtime/slots.js';
import type { Queues } from '../store/queue/queues.js';
import { auditNow } from './auditing.js';
import { attempt, type Context } from './context.js';
import { worstOf, type Exit } from './exit.js';
import { logFault } from './log.js';
import { describeRun } from './reports.js';
import type { Shutdown } from './shutdown.js';

/** An audit holds up to three of the ten connections that it shares with the connector. */
const AUDITS_AT_ONCE = 2;

/** Gives whether it found drift. */
async function auditAndLog(auditor: Auditor, pipeline: Pipeline): Promise<boolean> {
  const { name } = pipeline;
  const run = await auditNow(auditor, pipeline);
  const lines = describeRun(run).map((line) => line.trim());
  const level = run.verdict === 'match' ? 'info' : 'warn';
  auditor.log[level]({ pipeline: name, run: run.run, verdict: run.verdict }, lines.join(' ').replace(name, `Audit ${run.run}`));
  return run.verdict === 'drift';
}

async function auditAndRepair(auditor: Auditor, pipeline: Pipeline): Promise<void> {
  const { autoRepair } = pipeline.audit;
  if (!(await auditAndLog(auditor, pipeline)) || !autoRepair) return;
  const { allKeys, repairPipeline } = await import('../auditor/repair.js');
  const { mended } = await repairPipeline(auditor, pipeline, { ...autoRepair, trigger: 'automatic' });
  if (allKeys(mended) > 0) await auditAndLog(auditor, pipeline);
}

async function keepOne(auditor: Auditor, scheduler: Scheduler, pipeline: Pipeline): Promise<void> {
  const { stores, stopping, log } = scheduler;
  let lastFault: string | undefined;
  async function audit(): Promise<void> {
    stopping.throwIfAborted();
    try {
      await auditAndRepair(auditor, pipeline);
      lastFault = undefined;
    } catch (error) {
      stopping.throwIfAborted();
      // While the ledger is away this throws, and the audit is done again. Any other fault is its result.
      await (await stores.ledger()).query('SELECT');
      if (messageOf(error) !== lastFault) logFault(log, error);
      lastFault = messageOf(error);
    }
  }
  await keepSchedule(scheduler, pipeline.name, pipeline.audit.schedule!, audit).catch((error: unknown) => {
    if (!stopping.aborted) throw error;
  });
}

/** Runs until the worker stops. Each pipeline has a schedule. */
export async function runSchedules(
  context: Context,
  queues: Queues,
  pipelines: readonly Pipeline[],
  { stopping, abandoned }: Shutdown,
): Promise<Exit> {
  const { stores, retry } = context;
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  void whenAborted(stopping).then(() =>
    stop.abort(new Refusal('The worker was stopped. The next one will do this audit again.')),
  );
  const auditor = { ...context, signal: stop.signal };
  const shared = { stores, queues, retry, slots: createSlots(AUDITS_AT_ONCE), stopping, abandoned };
  const keep = (pipeline: Pipeline): Promise<void> =>
    keepOne(auditor, { ...shared, log: context.log.child({ pipeline: pipeline.name }) }, pipeline);
  return worstOf(await Promise.all(pipelines.map((it) => attempt(context, it, () => keep(it)))));
}
