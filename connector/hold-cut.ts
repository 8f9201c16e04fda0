/** Where a batch may end in a partition, so that no retraction is parted from the add that replaces its row. */
import type { Changes } from '../changelog/changes.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { TAB } from '../changelog/row.js';
import { isSession } from '../changelog/window.js';

/** How many messages before the first possible cut are searched for retractions whose adds come after it. */
const CONTEXT_MESSAGES = 1000;

/** What makes an add the partner of a retraction. */
export interface Pairing {
  /** With no key, an add is the partner of the latest retraction that has none. */
  readonly isKeyed: boolean;
  /** The key's cells that partners differ in: a session's edges. */
  readonly movingCells: readonly number[];
  /** Whether an add from another partition is looked for, since the table would show it beside the row that it replaces. */
  readonly crossesPartitions: boolean;
}

export function pairingOf({ definition: { key, changelog, into }, window }: Pick<Pipeline, 'definition' | 'window'>): Pairing {
  const edges = isSession(window) ? [window?.start, window?.end] : [];
  const isKeyed = key.length > 0;
  return {
    isKeyed,
    movingCells: key.flatMap((name, c) => (edges.includes(name) ? [c] : [])),
    crossesPartitions: isKeyed && edges.length === 0 && changelog === 'retract' && into.mode === 'sign',
  };
}

/** A hash that partners share. A collision can only move a batch's end, which no result depends on. */
export function pairHash({ isKeyed, movingCells }: Pairing, { bytes: { u8 }, starts, keyEnds }: Changes, i: number): number {
  if (!isKeyed) return 0;
  let hash = 0x811c9dc5 | 0;
  let isMoving = movingCells.includes(0);
  for (let at = starts[i], cell = 0; at < keyEnds[i]; at++) {
    if (!isMoving) hash = Math.imul(hash ^ u8[at], 0x01000193);
    if (u8[at] === TAB) isMoving = movingCells.includes(++cell);
  }
  return hash >> 1;
}

export interface Cut {
  /** How many of the messages may be committed. */
  readonly count: number;
  /** The hashes of the retractions that wait for a partner. */
  readonly waiting: readonly number[];
}

/**
 * Finds the last cut that parts the fewest pairs, which is none unless updates overlap without end. Message m has the changes
 * from `first + bounds[m]` to `first + bounds[m + 1]`. Those before `least` may wait no longer, and nor need the retractions in `met`.
 */
export function findCut(
  changes: Changes,
  first: number,
  bounds: Int32Array,
  least: number,
  pairing: Pairing,
  met?: ReadonlySet<number>,
): Cut {
  const { weights } = changes;
  let retraction = first + bounds[least];
  while (retraction < changes.count && weights[retraction] >= 0) retraction++;
  if (retraction === changes.count) return { count: bounds.length - 1, waiting: [] };

  const from = Math.max(0, least - CONTEXT_MESSAGES);
  const length = bounds.length - 1 - from;
  // These count messages from `from`. A step is how many more pairs are parted after a message than before it.
  const steps = new Int32Array(length);
  const nextAdds = new Int32Array(length);
  const unpaired = new Map<number, number[]>();

  for (let m = 0, adjacent = 0, afterAdd = 0; m < length; m++) {
    const start = first + bounds[from + m];
    const end = first + bounds[from + m + 1];
    let add = start;
    while (add < end && weights[add] < 0) add++;
    if (add < end) {
      steps[m] = -adjacent;
      adjacent = 0;
      while (afterAdd <= m) nextAdds[afterAdd++] = m;
      for (; add < end && unpaired.size > 0; add++) {
        const hash = pairHash(pairing, changes, add);
        const partners = weights[add] > 0 ? unpaired.get(hash) : undefined;
        if (!partners) continue;
        steps[m] -= partners.splice(pairing.isKeyed ? 0 : -1).length;
        if (partners.length === 0) unpaired.delete(hash);
      }
      continue;
    }
    steps[m] = end - start;
    for (let i = start; i < end; i++) {
      const isBeforeAdd = i + 1 < changes.count && weights[i + 1] > 0;
      // The usual pair, which needs no hash.
      if (isBeforeAdd && (pairing.isKeyed ? changes.haveEqualKeys(i, i + 1) : unpaired.size === 0)) {
        adjacent++;
        continue;
      }
      const hash = pairHash(pairing, changes, i);
      const others = unpaired.get(hash);
      if (others) others.push(m);
      else unpaired.set(hash, [m]);
    }
  }

  const waiting: number[] = [];
  for (const [hash, retractions] of unpaired) {
    for (const m of retractions) {
      if (met?.has(hash)) steps[m]--;
      else if (from + m >= least) waiting.push(hash);
      // It still stays with the add that comes next, which is its partner if the update changed the key.
      else steps[Math.max(m, nextAdds[m])]--;
    }
  }

  let count = from + length;
  for (let cut = count, parted = waiting.length, fewest = parted; cut > least && fewest > 0;) {
    parted -= steps[--cut - from];
    if (parted < fewest) [count, fewest] = [cut, parted];
  }
  return { count, waiting };
}
