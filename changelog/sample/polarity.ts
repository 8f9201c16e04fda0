/** Which way round a stream's adds and retractions are. */
import type { ChangelogKind } from '../pipeline.js';
import { EVIDENCE, type Change } from './sample.js';

export interface Tally {
  /** Retractions of a row that had not been added, and how many there would be with every sign flipped. */
  readonly orphans: number;
  readonly flippedOrphans: number;
  /** The rows whose summed count is above zero, and below. No order of arrival changes these. */
  readonly above: number;
  readonly below: number;
  /** Pairs of an add and its retraction in one partition, by which came first. */
  readonly forwards: number;
  readonly backwards: number;
}

/** Under `upsert` a removal names only its key, so keys are counted. It may come twice, which does not make it an orphan. */
export function tally(changes: readonly Change[], kind: ChangelogKind): Tally {
  const counts = new Map<string, number>();
  const inPartition = new Map<string, number>();
  const addedFirst = new Set<string>();
  let [orphans, flippedOrphans, forwards, backwards] = [0, 0, 0, 0];
  for (const { row, key, weight, partition } of changes) {
    const name = kind === 'upsert' ? key : row;
    const count = counts.get(name) ?? 0;
    if (kind === 'upsert' && weight > 0 && !counts.has(name)) addedFirst.add(name);
    if (weight < 0 && count <= 0 && addedFirst.has(name)) continue;
    if (weight < 0 && count <= 0) orphans++;
    if (weight > 0 && count >= 0) flippedOrphans++;
    counts.set(name, count + weight);

    const place = `${partition} ${name}`;
    const own = inPartition.get(place) ?? 0;
    if (weight < 0 && own > 0) forwards++;
    if (weight > 0 && own < 0) backwards++;
    inPartition.set(place, own + weight);
  }
  const sums = [...counts.values()];
  const [above, below] = [sums.filter((sum) => sum > 0).length, sums.filter((sum) => sum < 0).length];
  return { orphans, flippedOrphans, above, below, forwards, backwards };
}

/** 'inverted' is what the sums show. 'backwards' is what the order shows, which a reversed stream shows too. */
export type Polarity = 'fine' | 'unclear' | 'backwards' | 'inverted';

export function polarityOf({ orphans, above, below, forwards, backwards }: Tally): Polarity {
  if (orphans < EVIDENCE || above > below * 20) return 'fine';
  if (below > above * 20) return 'inverted';
  return backwards >= EVIDENCE && backwards > forwards * 10 ? 'backwards' : 'unclear';
}
