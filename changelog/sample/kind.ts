/** The signs that a keyed stream is of another kind than it is taken for. Both functions take changes that were read as `retract`. */
import { addCount, type Counts } from '../row.js';
import type { Change } from './sample.js';

function countsOf(keys: Map<string, Counts>, key: string): Counts {
  const counts = keys.get(key) ?? new Map<string, number>();
  keys.set(key, counts);
  return counts;
}

export interface UpsertSigns {
  /** Rows that stay live beside another of their key. */
  readonly surplus: number;
  /** Retractions that no row equals. */
  readonly unmatched: number;
  /** Those of them that are only a key, or whose key has a live row. */
  readonly partial: number;
  readonly retractions: number;
}

/** They are sums, so disorder leaves none of them. */
export function upsertSigns(changes: readonly Change[]): UpsertSigns {
  const keys = new Map<string, Counts>();
  for (const { row, key, weight } of changes) addCount(countsOf(keys, key), row, weight);
  let [surplus, unmatched, partial] = [0, 0, 0];
  for (const [key, counts] of keys) {
    const live = [...counts.values()].reduce((sum, count) => sum + Math.max(count, 0), 0);
    surplus += Math.max(live - 1, 0);
    for (const [row, count] of counts) {
      if (count > 0) continue;
      unmatched -= count;
      if (live > 0 || row === key) partial -= count;
    }
  }
  return { surplus, unmatched, partial, retractions: changes.filter(({ weight }) => weight < 0).length };
}

export interface RetractSigns {
  /** Retractions of a whole row that would remove another row of its key, or whose order is left to chance. */
  readonly harmful: number;
  /** Updates that came as the retraction of a whole row, and then an add. */
  readonly pairs: number;
}

export function retractSigns(changes: readonly Change[]): RetractSigns {
  const keys = new Map<string, Counts>();
  const latest = new Map<string, Change>();
  const addedIn = new Map<string, number>();
  let [harmful, pairs] = [0, 0];
  for (const change of changes) {
    const { row, key, weight, partition, isAlone } = change;
    const [counts, last] = [countsOf(keys, key), latest.get(key)];
    const count = counts.get(row) ?? 0;
    if (weight > 0) {
      if (last && last.weight < 0 && last.isAlone && last.row !== key && counts.size === 0) pairs++;
      addedIn.set(row, partition);
      latest.set(key, change);
    } else if (last?.row === row || !isAlone) {
      latest.set(key, change);
    }
    const isWholeRow = weight < 0 && isAlone && row !== key && count > 0;
    if (isWholeRow && ((last && last.weight > 0 && last.row !== row) || addedIn.get(row) !== partition)) harmful++;
    addCount(counts, row, weight);
  }
  return { harmful, pairs };
}
