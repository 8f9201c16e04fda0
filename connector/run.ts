/** The life of one pipeline in one process. */
import type { Pipeline } from '../changelog/pipeline.js';
import { childOf, endsWithin } from '../runtime/abort.js';
import { Bell } from '../runtime/bell.js';
import { messageOf, Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { trackProgress } from '../runtime/progress.js';
import type { Source } from '../source/source.js';
import { gone, Superseded } from '../store/ledger/commit.js';
import { countDeadLetters } from '../store/ledger/dead-letters.js';
import { setHalted } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import { showAddress } from '../store/table.js';
import { consume, type Job } from './consume.js';
import { startDelivery } from './delivery.js';
import { goalOf, type Goal } from './goal.js';
import { passOverIdle, watchIdle } from './idle.js';
import { explainInputFault, findStanding, type Standing } from './partitions.js';
import { prepare, type Prepared } from './prepare.js';
import { successorOf, whenRebuilt } from './rebuild-follow.js';
import { warnAtStart } from './warnings.js';
import type { Worker } from './worker.js';

const GOAL_POLL_MS = 250;
const CATCH_UP_PROGRESS_MS = 3000;
const FOLLOW_PROGRESS_MS = 30_000;
const LAST_DELIVERY_MS = 30_000;
const LAST_WORD_MS = 2000;

export interface Outcome {
  /** Those that this process read. */
  readonly records: number;
  /** Those that any worker rejected meanwhile. */
  readonly deadLetters: number;
}

type Setup = Pick<Job, 'postgres'> & Prepared & { readonly standing: Standing };

async function setUp({ stores, stopping }: Worker, pipeline: Pipeline, source: Source, log: Log): Promise<Setup> {
  const postgres = await stores.ledger();
  const prepared = await prepare(stores, pipeline, log, stopping);
  const standing = await findStanding(postgres, prepared.entry, pipeline, source);
  await setHalted(postgres, pipeline.name, null);
  return { postgres, standing, ...prepared };
}

async function apply(
  worker: Worker,
  pipeline: Pipeline,
  source: Source,
  setup: Setup,
  isOnce: boolean,
  log: Log,
): Promise<Outcome> {
  const { retry } = worker;
  const { postgres, entry, courier, standing } = setup;
  warnAtStart(entry, source, standing, log);
  if (!isOnce) log.info(`Following ${source.name} into ${showAddress(entry.address)}.`);

  // The first fault of any part ends them all, and is the one that is reported.
  const giveUp = childOf(worker.abandoned);
  const stop = childOf(worker.stopping, giveUp.signal);
  const onFault = (error: unknown): void => (error === stop.signal.reason ? undefined : giveUp.abort(error));
  const delivery =
    courier && startDelivery(courier, postgres, entry, { retry, signal: giveUp.signal, onFault, view: setup.windows?.view });
  const progress = trackProgress(log, 'Applied', isOnce ? CATCH_UP_PROGRESS_MS : FOLLOW_PROGRESS_MS);
  const committed = new Bell();
  const goal = isOnce ? goalOf(standing) : undefined;
  let done = goal?.share(standing.positions);

  /** The goal is the ledger's to reach, whichever workers take it there. */
  async function watch(goal: Goal): Promise<void> {
    while (done !== 1) {
      await committed.wait(GOAL_POLL_MS, stop.signal);
      stop.signal.throwIfAborted();
      done = goal.share(await retry(() => readPositions(postgres, entry), stop.signal));
    }
    stop.abort();
  }

  /** The batches before the fault still go to the table, unless a server is away. */
  async function onReadingFault(error: unknown): Promise<void> {
    if (error === stop.signal.reason) return;
    stop.abort();
    if (delivery && !giveUp.signal.aborted) await endsWithin(delivery.drain(), LAST_DELIVERY_MS);
    giveUp.abort(error);
  }

  function onCommit(records: number): void {
    progress.advance(records, done);
    committed.ring();
  }

  const job = { ...setup, worker, pipeline, source, delivery, goal, log, onCommit, stop: stop.signal, giveUp: giveUp.signal };

  async function finish(): Promise<void> {
    if (done === 1) await retry(() => passOverIdle(job, true), giveUp.signal);
    await delivery?.drain();
  }

  try {
    if (done !== 1) {
      void whenRebuilt(postgres, entry, stop.signal, () => onFault(gone()));
      const share = source.share(entry.uid);
      const idling = watchIdle(job, stop.signal).catch(onFault);
      await Promise.all([consume(job, share).catch(onReadingFault), goal && watch(goal).catch(onFault), idling]);
      await Promise.all([share.leave(), giveUp.signal.aborted || finish().catch(onFault)]);
    } else {
      await finish();
    }
    giveUp.signal.throwIfAborted();
    if (goal && done !== 1) worker.stopping.throwIfAborted();
    return {
      records: progress.records,
      deadLetters: await retry(() => countDeadLetters(postgres, entry, entry.batch), giveUp.signal),
    };
  } finally {
    giveUp.abort();
    await delivery?.ended;
  }
}

/** Notes why the pipeline has stopped, unless the reason is this worker's alone. */
async function halt({ stores, stopping }: Worker, { name }: Pipeline, error: unknown): Promise<never> {
  if (error instanceof Refusal ? !(error instanceof Superseded) : !stopping.aborted) {
    const noting = stores.ledger().then((postgres) => setHalted(postgres, name, messageOf(error)));
    await endsWithin(noting, LAST_WORD_MS);
  }
  throw error;
}

/**
 * Applies a pipeline's changelog until the worker is stopped, or with `isOnce` up to the input's current end. It waits out
 * outages. If it is stopped before it could finish, it rejects with the reason of the worker's signal.
 */
export async function runPipeline(worker: Worker, pipeline: Pipeline, source: Source, isOnce: boolean): Promise<Outcome> {
  const log = worker.log.child({ pipeline: pipeline.name });
  let uid: string | undefined;
  for (;;) {
    try {
      const setup = await worker.retry(() => setUp(worker, pipeline, source, log), worker.stopping);
      uid = setup.entry.uid;
      const meter = worker.meters?.get(pipeline.name);
      if (meter) meter.state = 'running';
      return await apply(worker, pipeline, source, setup, isOnce, log);
    } catch (fault) {
      const error = explainInputFault(fault, pipeline, source);
      // A swap can show as almost any refusal.
      const next = error instanceof Refusal ? await successorOf(worker.stores, pipeline, uid).catch(() => undefined) : undefined;
      if (next && uid !== undefined) {
        if (!next.fits)
          throw new Superseded('The pipeline was rebuilt with another configuration. Restart this worker with that one.');
        log.info('The pipeline was rebuilt. Going on with its new table.');
      }
      if (!next?.fits) return halt(worker, pipeline, error);
      uid = next.uid;
    }
  }
}
