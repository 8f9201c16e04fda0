/** What one worker has done for one pipeline. It is kept only if something serves it as metrics. */
import type { DeadLetter } from '../changelog/dead-letter.js';
import type { Batch } from './batch.js';
import type { Delivery } from './delivery.js';

/** Most are half of a usual window's size, so that a quantile, which is a guess within its bucket, falls on the right side of that. */
export const LAG_EDGES_SECONDS: readonly number[] = [
  0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 150, 300, 450, 900, 1800, 3600, 10_800, 43_200, 86_400, 604_800,
];

export interface Meter {
  state: 'starting' | 'running' | 'stopped';
  records: number;
  adds: number;
  retractions: number;
  /** The retractions whose lag was above the edge before and at most this one. The last has those above all. */
  readonly lagCounts: number[];
  lagSumSeconds: number;
}

export function createMeter(): Meter {
  const lagCounts = [...LAG_EDGES_SECONDS, Infinity].map(() => 0);
  return { state: 'starting', records: 0, adds: 0, retractions: 0, lagCounts, lagSumSeconds: 0 };
}

/** `counts[i]` retractions had the record time `timesMs[i]`. */
function noteVisible(meter: Meter, timesMs: readonly number[], counts: readonly number[]): void {
  const now = Date.now();
  for (let i = 0; i < timesMs.length; i++) {
    const seconds = Math.max(now - timesMs[i], 0) / 1000;
    let bucket = 0;
    while (bucket < LAG_EDGES_SECONDS.length && seconds > LAG_EDGES_SECONDS[bucket]) bucket++;
    meter.lagCounts[bucket] += counts[i];
    meter.lagSumSeconds += seconds * counts[i];
  }
}

/** The rows of the `stranded` messages have become dead letters. */
function weightsOf({ changes, partials }: Batch, stranded: readonly DeadLetter[]): Int32Array {
  if (stranded.length === 0) return changes.weights;
  const [weights, letters] = [changes.weights.slice(), new Set(stranded)];
  for (const { first, end, letter } of partials) if (letters.has(letter)) weights.fill(0, first, end);
  return weights;
}

/** Counts a batch while it still has its changes. The result takes its number, once it has committed. */
export function stageCounts(
  meter: Meter,
  batch: Batch,
  stranded: readonly DeadLetter[],
  delivery?: Pick<Delivery, 'whenVisible'>,
): (number: number) => void {
  const { records } = batch;
  const weights = weightsOf(batch, stranded);
  const [timesMs, counts]: number[][] = [[], []];
  let [adds, retractions] = [0, 0];
  for (const { first, bounds, times } of batch.taken) {
    for (let m = 0, i = first; m + 1 < bounds.length; m++) {
      let retracted = 0;
      for (const end = first + bounds[m + 1]; i < end; i++) {
        if (weights[i] > 0) adds += weights[i];
        else retracted -= weights[i];
      }
      retractions += retracted;
      if (retracted === 0 || !times || times[m] <= 0) continue;
      if (timesMs.at(-1) === times[m]) {
        counts[counts.length - 1] += retracted;
      } else {
        timesMs.push(times[m]);
        counts.push(retracted);
      }
    }
  }
  const onVisible = noteVisible.bind(undefined, meter, timesMs, counts);
  return (number) => {
    meter.records += records;
    meter.adds += adds;
    meter.retractions += retractions;
    if (!delivery) onVisible();
    else if (timesMs.length > 0) delivery.whenVisible(number, onVisible);
  };
}
