/** Which way round a stream's adds and retractions are. */
import type { ChangelogKind } from '../pipeline.js';
import { EVIDENCE, RETRACTIONS, type Change } from './sample.js';

export interface Tally {
  readonly changes: number;
  readonly partitions: number;
  /** The rows whose summed count is above zero, and below. No order of arrival changes these. */
  readonly above: number;
  readonly below: number;
  /** The rest go by the order within a partition, since there is none between two. These retract a row that was not added. */
  readonly orphans: number;
  /** Pairs of an add and its retraction, by which came first. */
  readonly forwards: number;
  readonly backwards: number;
}

/** Under `upsert` a removal names only its key, so keys are counted. It may come twice, which does not make it an orphan. */
export function tally(changes: readonly Change[], kind: ChangelogKind): Tally {
  const counts = new Map<string, number>();
  const inPartition = new Map<string, number>();
  const addedFirst = new Set<string>();
  let [orphans, forwards, backwards] = [0, 0, 0];
  for (const { row, key, weight, partition } of changes) {
    const name = kind === 'upsert' ? key : row;
    const count = counts.get(name) ?? 0;
    if (kind === 'upsert' && weight > 0 && !counts.has(name)) addedFirst.add(name);
    if (weight < 0 && count <= 0 && addedFirst.has(name)) continue;
    counts.set(name, count + weight);

    const place = `${partition} ${name}`;
    const own = inPartition.get(place) ?? 0;
    if (weight < 0 && own <= 0) orphans++;
    if (weight < 0 && own > 0) forwards++;
    if (weight > 0 && own < 0) backwards++;
    inPartition.set(place, own + weight);
  }
  const sums = [...counts.values()];
  const [above, below] = [sums.filter((sum) => sum > 0).length, sums.filter((sum) => sum < 0).length];
  const partitions = new Set(changes.map(({ partition }) => partition)).size;
  return { changes: changes.length, partitions, above, below, orphans, forwards, backwards };
}

/** 'inverted' is what the sums show. 'backwards' is what the order shows, which a reversed stream shows too. */
export type Polarity = 'fine' | 'unclear' | 'backwards' | 'inverted';

export function polarityOf(
  { changes, partitions, above, below, orphans, forwards, backwards }: Tally,
  isWhole: boolean,
): Polarity {
  if (changes < EVIDENCE || orphans < RETRACTIONS) return 'fine';
  const isBackwards = backwards >= RETRACTIONS && backwards > forwards * 10;
  // Partitions are not cut off at the same moment, which alone leaves some rows on one side of zero.
  const areSumsFirm = isWhole || partitions === 1 || Math.max(above, below) * 20 >= changes;
  if (above > below * 20 && areSumsFirm) return 'fine';
  if (below > above * 20 && (areSumsFirm || isBackwards)) return 'inverted';
  return isBackwards ? 'backwards' : 'unclear';
}
