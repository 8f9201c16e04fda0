/** Looks for a key in a stream's rows. A wrong key hides rows and a missing one does not, so it takes evidence. */
import { addCount, NULL_CELL, type Counts } from '../row.js';
import { EVIDENCE, HINTS, type Change } from './sample.js';

const MAX_KEY_COLUMNS = 4;
const MAX_CANDIDATES = 14;

/** Places of cells in a row. */
export type Places = readonly number[];

export interface History {
  /** Read with no key, so that a row's cells are in the columns' order. */
  readonly changes: readonly Change[];
  readonly cells: readonly (readonly string[])[];
  /** The rows that are live at the end, once for each copy up to two. */
  readonly live: readonly (readonly string[])[];
  readonly retractions: number;
}

/** Unlike user_id, which may be that of something else. */
export const isOwnId = (name: string): boolean => /^(?:event_?)?(?:id|uuid)$/i.test(name);
export const isIdName = (name: string): boolean =>
  /^(?:id|uuid|key|pk)$|_(?:id|uuid|key)$/i.test(name) || /[a-z]I[dD]$/.test(name);

export const keyAt = (cells: readonly string[], places: Places): string => places.map((c) => cells[c] ?? NULL_CELL).join('\t');

/** Where a sample stops short, the retractions of its last rows may lie beyond it in another partition. Those are not live. */
export function historyOf(changes: readonly Change[], isWhole: boolean): History {
  const left = new Map<number, number>();
  for (const { partition } of changes) left.set(partition, (left.get(partition) ?? 0) + 0.8);
  const counts: Counts = new Map();
  for (const { row, weight, partition } of changes) {
    const room = (left.get(partition) ?? 0) - 1;
    left.set(partition, room);
    if (weight < 0 || room >= 0 || isWhole || left.size === 1) addCount(counts, row, weight);
  }
  const live = [...counts].flatMap(([row, count]) => [row, row].slice(0, Math.max(count, 0))).map((row) => row.split('\t'));
  return {
    changes,
    live,
    cells: changes.map(({ row }) => row.split('\t')),
    retractions: changes.filter(({ weight }) => weight < 0).length,
  };
}

export function isUnique({ live }: History, places: Places): boolean {
  const seen = new Set<string>();
  return live.every((cells) => seen.size < seen.add(keyAt(cells, places)).size);
}

/** How often a key is added while it has a row, if every retraction is of its key's latest row. Otherwise zero. */
export function replacements({ changes, cells }: History, places: Places): number {
  const latest = new Map<string, string>();
  let count = 0;
  for (const [i, { row, weight }] of changes.entries()) {
    const key = keyAt(cells[i], places);
    if (weight > 0 && latest.has(key)) count++;
    if (weight < 0 && (latest.get(key) ?? row) !== row) return 0;
    if (weight > 0) latest.set(key, row);
    else latest.delete(key);
  }
  return count;
}

/** How many values a key took, and how often it had two rows at once. */
function careerOf({ changes, cells }: History, places: Places): { values: number; clashes: number } {
  const counts = new Map<string, number>();
  let clashes = 0;
  changes.forEach(({ weight }, i) => {
    const key = keyAt(cells[i], places);
    const count = (counts.get(key) ?? 0) + weight;
    counts.set(key, count);
    if (count > 1) clashes++;
  });
  return { values: counts.size, clashes };
}

function subsets(items: Places, size: number): Places[] {
  return size === 0 ? [[]] : items.flatMap((item, i) => subsets(items.slice(i + 1), size - 1).map((rest) => [item, ...rest]));
}

export interface FoundKey {
  readonly places: Places;
  /** Whether the stream replaces the key's row with no retraction. */
  readonly isUpsert: boolean;
}

/**
 * Of the smallest sets of `candidates` that no two live rows share, the one that updates change least. A total or a latest time
 * is often unique too, but every update gives it a new value.
 */
export function findKey(history: History, names: readonly string[], candidates: Places): FoundKey | undefined {
  const { changes, live, retractions } = history;
  const areIds = (places: Places): boolean => places.every((c) => isIdName(names[c]));
  const pool = [...candidates]
    .sort((a, b) => Number(areIds([b])) - Number(areIds([a])))
    .slice(0, MAX_CANDIDATES)
    .sort((a, b) => a - b);
  const unique: Places[] = [];
  for (let size = 1; size <= MAX_KEY_COLUMNS; size++) {
    const fresh = subsets(pool, size).filter((places) => !unique.some((smaller) => smaller.every((c) => places.includes(c))));
    unique.push(...fresh.filter((places) => isUnique(history, places)));
  }

  const rows = new Set(changes.map(({ row }) => row)).size;
  const retracted = new Set(changes.filter(({ weight }) => weight < 0).map(({ row }) => row)).size;
  const ranked = unique.slice(0, 64).flatMap((places) => {
    const { values, clashes } = careerOf(history, places);
    const isSteady = retracted >= HINTS && (rows - values) * 4 >= retracted;
    const isNamed = areIds(places) && (retractions > 0 || live.length >= 200 || isOwnId(names[places[0]]));
    // Disorder makes clashes too, but among a few rows any column may end up unique.
    const isSound = clashes === 0 || live.length >= EVIDENCE;
    return isSound && (isSteady || isNamed) ? [{ places, values, isSteady, isNamed }] : [];
  });
  ranked.sort((a, b) => a.values - b.values || Number(b.isNamed) - Number(a.isNamed));
  const best = ranked.at(0);

  // Flink's upsert materializer writes an update as an add alone. With a column that the update changed, the key is then unique.
  const upserted = [1, 2, 3]
    .map((size) => candidates.slice(0, size))
    .find((places) => retractions >= HINTS && places.length < names.length && replacements(history, places) >= HINTS);
  if (upserted && !best?.isSteady) return { places: upserted, isUpsert: true };
  return best && { places: best.places, isUpsert: false };
}
