import type { Pipeline } from '../../changelog/pipeline.js';
import { runPipeline, type Outcome } from '../../connector/run.js';
import type { Worker } from '../../connector/worker.js';
import { childOf, unlessAborted } from '../../runtime/abort.js';
import { messageOf, Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { openQueues, type Queues } from '../../store/queue/queues.js';
import { attempt, choose, type Context } from '../context.js';
import { worstOf, type Exit } from '../exit.js';
import { catchingSignals, type Shutdown } from '../shutdown.js';

/** Gives no outcome if it was following, and was stopped while it waited for a server. */
export async function runOne(context: Context, worker: Worker, pipeline: Pipeline, isOnce: boolean): Promise<Outcome | void> {
  const log = context.log.child({ pipeline: pipeline.name });
  try {
    const running = runPipeline(worker, pipeline, await context.source(pipeline), isOnce);
    const { records, deadLetters } = await unlessAborted(running, worker.abandoned);
    log.info({ records }, `${isOnce ? 'Up to date' : 'Stopped'} after ${counted(records, 'record')}.`);
    if (isOnce && deadLetters > 0) {
      log.warn(
        { dead_letters: deadLetters },
        `This run made ${counted(deadLetters, 'dead letter')}. See "trueup dead-letters ${pipeline.name}".`,
      );
    }
    return { records, deadLetters };
  } catch (error) {
    const meter = worker.meters?.get(pipeline.name);
    if (meter && !worker.stopping.aborted) meter.state = 'stopped';
    if (error instanceof Refusal || !worker.stopping.aborted) throw error;
    if (isOnce) throw new Refusal("Stopped before the input's end. Nothing is lost: run it again to go on.");
    log.info('Stopped while waiting. The next run goes on from the last commit.');
  }
}

/** Most runs have no schedule, old or new. They make one query here, and load nothing of BullMQ. */
async function sweep(context: Context, queues: Queues, pipelines: readonly Pipeline[], signal: AbortSignal): Promise<void> {
  const { config, log, retry } = context;
  const unscheduled = pipelines.filter(({ audit }) => !audit.schedule).map(({ name }) => name);
  const configured = config.pipelines.map(({ name }) => name);
  try {
    const sweeping = retry(() => queues.sweep(unscheduled, configured), signal);
    for (const pipeline of await unlessAborted(sweeping, signal)) log.info({ pipeline }, 'Removed the schedule of its audits.');
  } catch (error) {
    // No audit is run for it here either way, and a ledger that cannot be used is reported by every pipeline.
    log.debug(`Did not look for old schedules: ${messageOf(error)}`);
  }
}

export interface RunOptions {
  readonly once?: boolean;
  readonly only?: 'connector' | 'auditor';
  /** Called with the server's URL once it listens. */
  readonly onServing?: (url: string) => void;
}

/** Runs until its pipelines have ended, or `signals` stop it. */
export async function work(
  context: Context,
  names: readonly string[],
  { once = false, only, onServing }: RunOptions,
  signals: Shutdown,
): Promise<Exit> {
  const { config, stores, log, retry } = context;
  const pipelines = choose(config, names);
  const isAuditor = !once && only !== 'connector';
  const scheduled = pipelines.filter(({ audit }) => isAuditor && audit.schedule);
  if (only === 'auditor' && scheduled.length === 0) {
    throw new Refusal('An auditor would have nothing to do. Give a pipeline audit.every or audit.cron, and leave --once out.');
  }
  const connected = only === 'auditor' ? [] : pipelines;
  const queues = openQueues(stores, config.redis);
  const http = once ? undefined : config.http;
  const server =
    http && (await (await import('../http/serve.js')).serve(context, http, { pipelines, connected }, signals.stopping));
  const worker = { stores, log, retry, pipelineCount: pipelines.length, meters: server?.meters, ...signals };
  const ended = childOf(signals.stopping);
  const audit = async (): Promise<Exit> =>
    (await import('../scheduled.js')).runSchedules(context, queues, scheduled, { ...signals, stopping: ended.signal });
  const sweeping = isAuditor && sweep(context, queues, pipelines, ended.signal);
  try {
    if (server) onServing?.(server.url);
    const connectors = connected.map((it) => attempt(context, it, async () => void (await runOne(context, worker, it, once))));
    // Audits must not keep a worker alive whose pipelines have all halted, or its supervisor would never hear of that.
    if (connectors.length > 0) void Promise.allSettled(connectors).then(() => ended.abort());
    return worstOf(await Promise.all([...connectors, ...(scheduled.length > 0 ? [audit()] : [])]));
  } finally {
    ended.abort();
    await server?.close();
    await sweeping;
    await queues.close();
  }
}

export function run(context: Context, names: readonly string[], options: RunOptions): Promise<Exit> {
  return catchingSignals(context.log, (shutdown) => work(context, names, options, shutdown));
}
