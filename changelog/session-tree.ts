/**
 * Which of some sessions are live, and which of those contain each other. Each operation takes logarithmic time, so one group
 * may have a whole batch of firings.
 *
 * The sessions are put in order twice: by start, which gives each its place, and by end, which gives its rank. One contains
 * another if and only if it has an earlier place and a higher rank. A segment tree over the places has the live ones' ranks.
 */
import { indexes } from './changes.js';
import { compareTexts } from './row.js';
import type { Span } from './window.js';

/** A session is known by its index among the spans. */
export interface SessionTree {
  /** Makes it live, with the partition of its last firing, or else not live. */
  set(session: number, partition: number | undefined): void;
  partitionOf(session: number): number | undefined;
  /** The other live sessions that it contains. */
  within(session: number): number[];
  /** The innermost live session that contains it and is not of this partition: the last to start, and then the first to end. */
  around(session: number, partition: number): number | undefined;
}

function inverse(permutation: Int32Array): Int32Array {
  const places = new Int32Array(permutation.length);
  permutation.forEach((item, place) => (places[item] = place));
  return places;
}

/** The spans are distinct, and none is live at first. */
export function sessionTree(spans: readonly Span[]): SessionTree {
  const sorted = (within: (a: Span, b: Span) => number): Int32Array =>
    indexes(spans.length).sort((a, b) => compareTexts(spans[a].group, spans[b].group) || within(spans[a], spans[b]));
  const byStart = sorted((a, b) => compareTexts(a.start, b.start) || compareTexts(b.end, a.end));
  const places = inverse(byStart);
  const ranks = inverse(sorted((a, b) => compareTexts(a.end, b.end) || compareTexts(b.start, a.start)));

  const leaves = 2 ** (32 - Math.clz32(spans.length));
  const filled = (value: number): Int32Array => new Int32Array(2 * leaves).fill(value);
  // Under each node: the lowest rank, the highest, the partition of that, and the highest of any other partition.
  const [lowest, highest, partitions, highestOther] = [filled(leaves), filled(-1), filled(0), filled(-1)];
  const highestBut = (node: number, partition: number): number => (partitions[node] === partition ? highestOther : highest)[node];

  return {
    set(session, partition) {
      let node = leaves + places[session];
      lowest[node] = partition === undefined ? leaves : ranks[session];
      highest[node] = partition === undefined ? -1 : ranks[session];
      partitions[node] = partition ?? 0;
      while ((node >>= 1) > 0) {
        const top = 2 * node + Number(highest[2 * node + 1] > highest[2 * node]);
        lowest[node] = Math.min(lowest[top], lowest[top ^ 1]);
        highest[node] = highest[top];
        partitions[node] = partitions[top];
        highestOther[node] = Math.max(highestOther[top], highestBut(top ^ 1, partitions[top]));
      }
    },
    partitionOf: (session) => (highest[leaves + places[session]] < 0 ? undefined : partitions[leaves + places[session]]),
    within(session) {
      const found: number[] = [];
      function visit(node: number, first: number, size: number): void {
        if (first + size - 1 <= places[session] || lowest[node] >= ranks[session]) return;
        if (size === 1) return void found.push(byStart[first]);
        visit(2 * node, first, size / 2);
        visit(2 * node + 1, first + size / 2, size / 2);
      }
      visit(1, 0, leaves);
      return found;
    },
    around(session, partition) {
      function last(node: number, first: number, size: number): number | undefined {
        if (first >= places[session] || highestBut(node, partition) <= ranks[session]) return undefined;
        return size === 1 ? byStart[first] : (last(2 * node + 1, first + size / 2, size / 2) ?? last(2 * node, first, size / 2));
      }
      return last(1, 0, leaves);
    },
  };
}
