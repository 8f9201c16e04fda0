/**
 * Puts a batch roughly in the order of its table's index, so that each row finds the index's pages in the processor's cache. That
 * saves Postgres a fifth of its time. Each key comes to the same in any order.
 */
import { copyRows } from '../../changelog/changes.js';
import type { Effect } from '../../changelog/net.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { HASH_WORDS } from '../../changelog/row-hash.js';

const MINUS = 0x2d;
const RANK_BYTES = 6;
const EXACT_BITS = 52;

function hashRanks({ picks, hashes }: Effect): Float64Array {
  const ranks = new Float64Array(picks.length);
  for (let p = 0; p < picks.length; p++) ranks[p] = hashes[picks[p] * HASH_WORDS] >>> 0;
  return ranks;
}

/** The whole part of the key's first cell. */
function numberRanks({ changes, picks }: Effect): Float64Array {
  const { starts, keyEnds } = changes;
  const { u8 } = changes.bytes;
  const ranks = new Float64Array(picks.length);
  for (let p = 0; p < picks.length; p++) {
    const isNegative = u8[starts[picks[p]]] === MINUS;
    let rank = 0;
    for (let at = starts[picks[p]] + Number(isNegative); at < keyEnds[picks[p]] && (u8[at] - 0x30) >>> 0 < 10; at++) {
      rank = rank * 10 + (u8[at] & 15);
    }
    ranks[p] = isNegative ? -rank : rank;
  }
  return ranks;
}

/** The first bytes in which the keys differ. */
function textRanks({ changes, picks }: Effect): Float64Array {
  const { starts, keyEnds } = changes;
  const { u8 } = changes.bytes;
  const first = starts[picks[0]];
  let shared = keyEnds[picks[0]] - first;
  for (let p = 1; p < picks.length && shared > 0; p++) {
    let same = 0;
    while (same < shared && u8[starts[picks[p]] + same] === u8[first + same]) same++;
    shared = same;
  }
  const ranks = new Float64Array(picks.length);
  for (let p = 0; p < picks.length; p++) {
    const start = starts[picks[p]] + shared;
    for (let at = start; at < start + RANK_BYTES; at++) ranks[p] = ranks[p] * 256 + (at < keyEnds[picks[p]] ? u8[at] : 0);
  }
  return ranks;
}

/** Each rank gives its last bits to its place, so that the engine's own sort of doubles does the work, with no callback. */
function sortedBy(picks: Int32Array, ranks: Float64Array): Int32Array {
  let [least, most] = [Infinity, -Infinity];
  for (let p = 0; p < ranks.length; p++) {
    least = Math.min(least, ranks[p]);
    most = Math.max(most, ranks[p]);
  }
  if (!(most > least)) return picks;
  const places = 2 ** (32 - Math.clz32(picks.length));
  const scale = 2 ** EXACT_BITS / places / (most - least);
  for (let p = 0; p < ranks.length; p++) ranks[p] = Math.floor((ranks[p] - least) * scale) * places + p;
  ranks.sort();
  const sorted = new Int32Array(picks.length);
  for (let p = 0; p < picks.length; p++) sorted[p] = picks[ranks[p] - Math.floor(ranks[p] / places) * places];
  return sorted;
}

/** Copies the rows, so that the passes which follow do not jump about in memory, and so that they outlast their batch's. */
function gathered({ changes, hashes: fromHashes }: Effect, picks: Int32Array): Effect {
  const hashes = new Int32Array(picks.length * HASH_WORDS);
  for (let p = 0; p < picks.length; p++) {
    for (let w = 0; w < HASH_WORDS; w++) hashes[p * HASH_WORDS + w] = fromHashes[picks[p] * HASH_WORDS + w];
  }
  return { ...copyRows({ changes, picks }), hashes };
}

export function inIndexOrder(effect: Effect, definition: Definition): Effect {
  const { kind } = rowColumns(definition)[0].type;
  const ranksOf =
    definition.into.mode === 'sign' ? hashRanks : kind === 'integer' || kind === 'decimal' ? numberRanks : textRanks;
  return gathered(effect, sortedBy(effect.picks, ranksOf(effect)));
}
