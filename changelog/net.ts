import { equalBytes } from './bytes.js';
import { indexes, type Changes, type Rows } from './changes.js';
import type { ChangelogKind } from './pipeline.js';
import { HASH_WORDS, hashRows } from './row-hash.js';

/**
 * What a batch comes to. Under `retract` it is the distinct rows whose weights do not cancel, each with the sum as its
 * weight. Under `upsert` it is each key's last row. Deltas and merging sessions are not netted: see firings.ts.
 */
export interface Effect extends Rows {
  /** For every row of `changes`, the hash of what was netted: the row under `retract`, the key under `upsert`. */
  readonly hashes: Int32Array;
}

/** Gives each of the rows the index of the first one that is equal to it, in whole or by key. */
export function firstEquals(changes: Changes, picks: Int32Array, part: 'row' | 'key', hashes: Int32Array): Int32Array {
  const { starts } = changes;
  const { view } = changes.bytes;
  const ends = part === 'row' ? starts.subarray(1) : changes.keyEnds;
  const mask = (1 << (33 - Math.clz32(picks.length))) - 1;
  // Open addressing. A slot holds a row's index plus one.
  const slots = new Int32Array(mask + 1);
  const firsts = new Int32Array(picks.length);
  for (let p = 0; p < picks.length; p++) {
    const i = picks[p];
    const hash = hashes[i * HASH_WORDS];
    const length = ends[i] - starts[i];
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const other = slots[slot] - 1;
      if (other < 0) {
        slots[slot] = i + 1;
        firsts[p] = i;
        break;
      }
      const mayBeEqual = hashes[other * HASH_WORDS] === hash && ends[other] - starts[other] === length;
      if (mayBeEqual && equalBytes(view, starts[i], view, starts[other], length)) {
        firsts[p] = other;
        break;
      }
    }
  }
  return firsts;
}

/** Nets a batch. It overwrites the weights of `changes`. */
export function net(changes: Changes, changelog: ChangelogKind): Effect {
  const { count, weights } = changes;
  const part = changelog === 'retract' ? 'row' : 'key';
  const hashes = hashRows(changes, part);
  const picks = indexes(count);
  const firsts = firstEquals(changes, picks, part, hashes);

  for (let i = 0; i < count; i++) {
    const first = firsts[i];
    if (first === i) continue;
    if (changelog === 'retract') weights[first] += weights[i];
    else picks[first] = i;
  }

  let kept = 0;
  for (let i = 0; i < count; i++) if (firsts[i] === i && weights[picks[i]] !== 0) picks[kept++] = picks[i];
  return { changes, picks: picks.subarray(0, kept), hashes };
}
