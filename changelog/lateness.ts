/**
 * The buckets in which lateness is counted. Something is as late as event time was past its window's end when it came,
 * and an allowed lateness keeps what is less late than itself. So a bucket leaves out its upper edge, and each edge is
 * a setting that would have kept the whole bucket. Counts are stored by that edge, which stays true if more are added.
 */
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

/** The edge of the last bucket, which takes all the rest. */
export const UNBOUNDED_MS = Number.MAX_SAFE_INTEGER;

/** The first bucket holds what came before its window's end. */
export const LATENESS_EDGES_MS: readonly number[] = [
  0,
  ...[1, 2, 5, 10, 15, 20, 30, 45].map((it) => it * SECOND),
  ...[1, 2, 3, 5, 10, 15, 20, 30, 45].map((it) => it * MINUTE),
  ...[1, 2, 3, 6, 12].map((it) => it * HOUR),
  ...[1, 2, 3, 7, 14, 28].map((it) => it * DAY),
  UNBOUNDED_MS,
];

/** With the pipeline's own lateness among them, so that no bucket has both what that keeps and what it does not. */
export function latenessEdges(allowedMs: number): number[] {
  return [...new Set([...LATENESS_EDGES_MS, allowedMs])].sort((a, b) => a - b);
}

/** The upper edge of the bucket for something that came so long after its window's end. */
export function latenessBucket(lateMs: number, allowedMs = 0): number {
  const edge = LATENESS_EDGES_MS.find((it) => lateMs < it) ?? UNBOUNDED_MS;
  return lateMs < allowedMs ? Math.min(edge, allowedMs) : edge;
}
