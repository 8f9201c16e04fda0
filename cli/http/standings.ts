/** Where a worker's pipelines stand now, however often that is asked and whichever servers are away. */
import type { Positions } from '../../changelog/messages.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import type { Meter } from '../../connector/meter.js';
import { messageOf, Outage } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { once } from '../../runtime/once.js';
import { readGauges, type Gauges } from '../../store/ledger/gauges.js';
import type { Context } from '../context.js';
import { lagOf } from '../lag.js';
import { sampler } from './sampler.js';

/** What is not known is undefined. */
export interface Standing {
  readonly pipeline: Pipeline;
  /** Set if this worker applies it. */
  readonly meter?: Meter;
  /** Set if the ledger answered. */
  readonly gauges?: Gauges;
  /** Set if the input answered too. In offsets, which for a file are bytes. */
  readonly lag?: number;
  /** In the ledger, or in this worker. */
  readonly isHalted?: boolean;
}

/** Neither rejects, and each takes a few seconds at most. */
export interface Standings {
  all(): Promise<Standing[]>;
  isLedgerUp(): Promise<boolean>;
}

/** An outage is logged by the pipelines that wait for its end. */
function warnOnce(log: Log, what: string, closed: AbortSignal): (error: unknown) => void {
  let last: string | undefined;
  return (error) => {
    if (error instanceof Outage || closed.aborted || messageOf(error) === last) return;
    log.warn(`Could not read ${what} for the metrics: ${(last = messageOf(error))}`);
  };
}

function lagSampler(
  context: Context,
  pipeline: Pipeline,
  closed: AbortSignal,
): (positions: Positions) => Promise<number | undefined> {
  const source = once(() => context.source(pipeline));
  async function ask(positions: Positions): Promise<number | undefined> {
    // A connection that was opened now would never be closed.
    closed.throwIfAborted();
    // To check a position in a file, all that comes before it is read.
    const lag = lagOf(positions, await (await source()).survey(pipeline.from.kind === 'topic' ? positions : new Map()));
    return lag < 0 ? undefined : lag;
  }
  return sampler(ask, warnOnce(context.log.child({ pipeline: pipeline.name }), 'the input', closed));
}

export function watchStandings(
  context: Context,
  pipelines: readonly Pipeline[],
  meters: ReadonlyMap<string, Meter>,
  closed: AbortSignal,
): Standings {
  const names = pipelines.map(({ name }) => name);
  const ledger = sampler(
    async () => readGauges(await context.stores.ledger(), names),
    warnOnce(context.log, 'the ledger', closed),
  );
  const lags = pipelines.map((pipeline) => lagSampler(context, pipeline, closed));

  async function standingOf(p: number, gauges?: Gauges): Promise<Standing> {
    const [pipeline, meter] = [pipelines[p], meters.get(names[p])];
    const lag = gauges && (await lags[p](gauges.positions));
    return { pipeline, meter, gauges, lag, isHalted: meter?.state === 'stopped' || (gauges && gauges.halted !== null) };
  }

  return {
    async all() {
      const all = await ledger();
      return Promise.all(pipelines.map((_, p) => standingOf(p, all?.[p])));
    },
    isLedgerUp: async () => (await ledger()) !== undefined,
  };
}
