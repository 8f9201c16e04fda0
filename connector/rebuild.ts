/** Fills a shadow from the input while the workers go on, and then gives it the pipeline's place. */
import { redefine } from '../changelog/evolve.js';
import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { Replaced, type Source } from '../source/source.js';
import { countDeadLetters } from '../store/ledger/dead-letters.js';
import { storeDefinition } from '../store/ledger/definitions.js';
import { findEntry, shadowName, type Entry } from '../store/ledger/pipelines.js';
import { readOrigins, readPositions } from '../store/ledger/positions.js';
import type { Place } from '../store/ledger/rebuilds.js';
import { Rejection } from '../store/rejection.js';
import { createShadow, dropShadow } from '../store/swap-shadow.js';
import { openSwapIn, settledEntry } from '../store/swap.js';
import type { Address } from '../store/table.js';
import { locate, openTable } from '../store/tables.js';
import { viewEdgesOf } from '../store/windows-view.js';
import { prepare } from './prepare.js';
import { checkLosses, checkPlace, checkViewNames, writerOf } from './rebuild-review.js';
import { beginningOf, type Point } from './rebuild-start.js';
import { swap } from './rebuild-swap.js';
import { runPipeline } from './run.js';
import type { Worker } from './worker.js';

/** The workers wait during the last round of catching up, so it comes after a round that took less than this. */
const SHORT_ROUND_MS = 1000;
const MOST_ROUNDS = 10;

export interface Order {
  readonly point?: Point;
  readonly isForced: boolean;
  /** Runs the swap while no audit or repair does. */
  alone<T>(work: () => Promise<T>): Promise<T>;
}

export interface Rebuilt {
  readonly address: Address;
  readonly origins: Positions;
  readonly deadLetters: number;
  /** Sentences about what is left to the user. */
  readonly notes: readonly string[];
}

/** A shadow reads every partition itself, and stays out of the workers' group. */
function outsideGroup(source: Source, { retry }: Worker): Source {
  const revoked = new AbortController().signal;
  const share: Source['share'] = () => ({
    assignment: async (signal) => ({
      partitions: [...(await retry(() => source.survey(new Map()), signal)).partitions.keys()],
      revoked,
    }),
    mirror: () => undefined,
    leave: () => Promise.resolve(),
  });
  return { ...source, share };
}

/** Whether the shadow's table and its input are still as it left them. */
async function canGoOn({ stores }: Worker, shadow: Entry, source: Source): Promise<boolean> {
  if (shadow.identity === null) return false;
  try {
    await (await openTable(stores, shadow)).verify(shadow);
    const positions = await readPositions(await stores.ledger(), shadow);
    const { partitions, compaction } = await source.survey(positions);
    // A tombstone may have come and gone meanwhile.
    if (Date.now() - (shadow.committedAt?.getTime() ?? Date.now()) > (compaction?.tombstoneRetentionMs ?? Infinity)) return false;
    return [...partitions].every(([partition, { start }]) => start.offset <= (positions.get(partition)?.offset ?? 0));
  } catch (error) {
    if (error instanceof Replaced || (error instanceof Refusal && !(error instanceof Rejection))) return false;
    throw error;
  }
}

/** Gives no shadow if this very rebuild had got as far as its swap, which is now finished. */
async function begin(
  worker: Worker,
  pipeline: Pipeline,
  source: Source,
  order: Order,
  log: Log,
): Promise<{ place: Place; shadow?: Entry }> {
  const { stores } = worker;
  const { name, from } = pipeline;
  const postgres = await stores.ledger();
  const found = await findEntry(postgres, name);
  const old = found?.swap ? await settledEntry(stores, name) : found;
  const definition = old ? redefine(old.definition, pipeline.definition) : pipeline.definition;
  const place = { address: await locate(stores, definition.into), definition };
  const request = JSON.stringify([from, order.point ?? null, place.address, storeDefinition(definition), viewEdgesOf(pipeline)]);
  if (found?.swap && found.rebuildRequest === request) return { place };

  await checkPlace(stores, postgres, name, place, old, order.isForced);
  await (await openSwapIn(stores, place)).check();
  if (pipeline.window) await checkViewNames(stores, postgres, name, place);
  const unfinished = await findEntry(postgres, shadowName(name));
  if (unfinished?.rebuildRequest === request && (await canGoOn(worker, unfinished, source))) {
    log.info('Going on with the unfinished rebuild.');
    return { place, shadow: unfinished };
  }
  const beginning = await beginningOf(postgres, pipeline, source, { point: order.point, old, log });
  if (unfinished) log.info('Dropping the unfinished rebuild, which had other settings or cannot go on.');
  try {
    const shadow = await createShadow(stores, name, { ...place, before: writerOf(place.address, old) }, request, beginning);
    await checkLosses(stores, place, shadow, old, order.isForced);
    return { place, shadow };
  } catch (error) {
    if (error instanceof Refusal) await dropShadow(stores, name);
    throw error;
  }
}

/** It waits out outages. If the worker is stopped first, it rejects with the reason of the worker's signal. */
export async function rebuild(worker: Worker, pipeline: Pipeline, source: Source, order: Order): Promise<Rebuilt> {
  const { stores, stopping } = worker;
  const { name } = pipeline;
  const log = worker.log.child({ pipeline: name });
  const retry = <T>(attempt: () => Promise<T>): Promise<T> => worker.retry(attempt, stopping);
  const { place, shadow } = await retry(() => begin(worker, pipeline, source, order, log));
  let notes: string[] = [];

  if (shadow) {
    // The shadow's first offsets are in the ledger already.
    const from = pipeline.from.kind === 'topic' ? { ...pipeline.from, start: 'earliest' as const } : pipeline.from;
    const own = { ...pipeline, name: shadow.name, from, definition: shadow.definition };
    const input = outsideGroup(source, worker);
    const fill = async (): Promise<number> => (await runPipeline(worker, own, input, true)).records;
    await fill();
    notes = await order.alone(async () => {
      for (let round = 0; round < MOST_ROUNDS; round++) {
        const began = performance.now();
        if ((await fill()) === 0 || performance.now() - began < SHORT_ROUND_MS) break;
      }
      stopping.throwIfAborted();
      return swap(worker, pipeline, { place, shadow, isForced: order.isForced, fill });
    });
  }

  if (pipeline.window) await retry(() => prepare(stores, pipeline, log, stopping));
  return retry(async () => {
    const [postgres, entry] = [await stores.ledger(), await settledEntry(stores, name)];
    const [origins, deadLetters] = [await readOrigins(postgres, entry), await countDeadLetters(postgres, entry)];
    return { address: entry.address, origins, deadLetters, notes };
  });
}
