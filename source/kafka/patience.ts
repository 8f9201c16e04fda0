import { Refusal } from '../../runtime/faults.js';
import { pause } from '../../runtime/retry.js';
import { Replaced } from '../source.js';
import { Unreadable } from './batches.js';
import type { Cluster } from './cluster.js';
import { NotReady } from './error-codes.js';

const PATIENCE_MS = 1500;
/** A topic that is known to have existed gets longer, since a false refusal would stop a running pipeline. */
const LOST_TOPIC_PATIENCE_MS = 6000;
/** Time alone will not do: one pause of this process would use it all up. */
const LEAST_LOOKS = 5;

export class MissingTopic extends Refusal {
  constructor(
    message: string,
    readonly hasExisted: boolean,
  ) {
    super(message);
  }
}

function patienceFor(error: unknown): number {
  if (error instanceof MissingTopic) return error.hasExisted ? LOST_TOPIC_PATIENCE_MS : PATIENCE_MS;
  return error instanceof Replaced || error instanceof NotReady || error instanceof Unreadable ? PATIENCE_MS : 0;
}

/**
 * Brokers learn of a new topic, partition or leader one by one. So an answer that may only be stale has to last for a
 * moment, and is put to other brokers, before it is believed.
 */
export async function patiently<T>(cluster: Cluster, signal: AbortSignal, look: () => Promise<T>): Promise<T> {
  // For each kind of answer, so that a verdict does not inherit the time spent waiting for a leader.
  const seen = new Map<unknown, { since: number; looks: number }>();
  for (let waitMs = 20; ; waitMs = Math.min(2 * waitMs, 250)) {
    try {
      return await look();
    } catch (error) {
      const kind = error instanceof Error ? error.constructor : undefined;
      const { since, looks } = seen.get(kind) ?? { since: performance.now(), looks: 1 };
      const patienceMs = patienceFor(error);
      if (patienceMs === 0 || (looks >= LEAST_LOOKS && performance.now() - since >= patienceMs)) throw error;
      seen.set(kind, { since, looks: looks + 1 });
    }
    cluster.askAnother();
    await pause(waitMs, signal);
    signal.throwIfAborted();
  }
}
