import { endsWithin } from '../../runtime/abort.js';

/** Two of these, the ledger's and then an input's, are within a scrape timeout of 5 s. */
const WAIT_MS = 2000;
const SHARED_MS = 1000;

/**
 * Asks one question at a time, and shares its answer for a moment. It gives undefined if `ask` fails or is slow. A slow answer is
 * dropped when it comes, since it may be of long ago.
 */
export function sampler<T, Args extends unknown[] = []>(
  ask: (...args: Args) => Promise<T>,
  onFault: (error: unknown) => void,
): (...args: Args) => Promise<T | undefined> {
  let sample: Promise<T | undefined>;
  let expiresAt = 0;
  return (...args) => {
    if (performance.now() < expiresAt) return sample;
    expiresAt = Infinity;
    const asking = ask(...args);
    void asking.catch(onFault).finally(() => (expiresAt = performance.now() + SHARED_MS));
    return (sample = endsWithin(asking, WAIT_MS).then((isInTime) => (isInTime ? asking : undefined)));
  };
}
