import { setMaxListeners } from 'node:events';
import type { Log } from '../runtime/log.js';

/** How long a batch in hand may wait for a server. With the closing of connections it is inside Docker's ten seconds. */
const GRACE_MS = 5000;
const SIGNALS = ['SIGTERM', 'SIGINT'] as const;

export interface Shutdown {
  readonly stopping: AbortSignal;
  /** Aborts after the grace period, or at a second signal. */
  readonly abandoned: AbortSignal;
}

export interface Stop extends Shutdown {
  /** A second call ends the grace period. */
  readonly begin: () => void;
}

export function gracefulStop(): Stop {
  const [stopping, abandoned] = [new AbortController(), new AbortController()];
  setMaxListeners(0, stopping.signal, abandoned.signal);
  function begin(): void {
    if (stopping.signal.aborted) return abandoned.abort();
    stopping.abort();
    setTimeout(() => abandoned.abort(), GRACE_MS).unref();
  }
  return { stopping: stopping.signal, abandoned: abandoned.signal, begin };
}

/** The signals get their usual meaning back when `work` ends. */
export async function catchingSignals<T>(log: Log, work: (shutdown: Shutdown) => Promise<T>): Promise<T> {
  const { stopping, abandoned, begin } = gracefulStop();
  function onSignal(signal: NodeJS.Signals): void {
    if (!stopping.aborted) log.info(`${signal}: finishing the batches in hand.`);
    begin();
  }
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    return await work({ stopping, abandoned });
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
