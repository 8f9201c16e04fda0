/** From the counts to what `trueup lateness --json` prints. */
import { latenessEdges, UNBOUNDED_MS } from '../../changelog/lateness.js';
import type { EventCounts } from '../../store/events-late.js';

/** A series is undefined where the pipeline has nothing to count it from. */
export interface Counts extends Partial<EventCounts> {
  readonly revisions: ReadonlyMap<number, number>;
}

const SERIES = ['events', 'side_output', 'revisions'] as const;

export type Series = (typeof SERIES)[number];

type Tally = Readonly<Record<Series, number | null>>;

export interface Bucket extends Tally {
  readonly from_ms: number | null;
  readonly under_ms: number | null;
}

export interface Summary extends Tally {
  readonly lateness_ms: number;
  /** Those that have anything in them. */
  readonly buckets: readonly Bucket[];
  readonly no_estimate: number | null;
  /** Which series `too_late` and `longer` are of. */
  readonly basis: 'side_output' | 'events' | null;
  readonly too_late: number | null;
  readonly longer: readonly { readonly lateness_ms: number; readonly kept: number; readonly share: number }[];
}

export function countIf(counts: ReadonlyMap<number, number>, holds: (edge: number) => boolean): number {
  return [...counts].reduce((sum, [edge, count]) => sum + (holds(edge) ? count : 0), 0);
}

export function summarize(allowedMs: number, { events, sideOutput, revisions }: Counts): Summary {
  const tally = (holds: (edge: number) => boolean, noEstimate = 0): Tally => ({
    events: events ? countIf(events, holds) : null,
    side_output: sideOutput ? countIf(sideOutput.counts, holds) + noEstimate : null,
    revisions: countIf(revisions, holds),
  });
  // Revisions that were counted under an earlier lateness go into the bucket that their edge is now in.
  const edges = latenessEdges(allowedMs);
  const buckets = edges
    .map((edge, i) => ({
      from_ms: i === 0 ? null : edges[i - 1],
      under_ms: edge === UNBOUNDED_MS ? null : edge,
      ...tally((it) => it <= edge && (i === 0 || it > edges[i - 1])),
    }))
    .filter((bucket) => SERIES.some((series) => bucket[series]));

  const totals = tally(() => true, sideOutput?.noEstimate);
  const lost = sideOutput?.counts ?? new Map([...(events ?? [])].filter(([edge]) => edge > allowedMs));
  const tooLate = totals.side_output ?? countIf(lost, () => true);
  const longer = edges
    .filter((edge) => edge > allowedMs && edge < UNBOUNDED_MS)
    .map((edge) => ({ lateness_ms: edge, kept: countIf(lost, (it) => it <= edge) }))
    .filter(({ kept }, i, all) => kept > (i === 0 ? 0 : all[i - 1].kept))
    .map((it) => ({ ...it, share: it.kept / tooLate }));
  const basis = sideOutput ? 'side_output' : events ? 'events' : null;
  return {
    lateness_ms: allowedMs,
    ...totals,
    buckets,
    no_estimate: sideOutput?.noEstimate ?? null,
    basis,
    too_late: basis && tooLate,
    longer,
  };
}
