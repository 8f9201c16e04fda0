/** How late a batch's revisions came. */
import { latenessBucket } from './lateness.js';

/** A change to a window that was final. */
export interface Overrun {
  readonly lateMs: number;
  /** By its own partition's time it was not. */
  readonly wasPassedOver: boolean;
}

export interface LatenessTally {
  /** The counts, by the upper edge of their bucket. */
  readonly buckets: Map<number, number>;
  tooLate: number;
  worst?: Overrun;
  /** As in `revise`. */
  readonly onChange: (revisions: number, endMs: number | null, startMs: number | undefined) => void;
}

/**
 * It goes by the time of the record's own partition, which does not depend on where batches end. That is behind the
 * pipeline's `eventTimeMs` only if the partition was passed over as idle.
 */
export function tallyLateness(latenessMs: number, eventTimeMs: number | null): LatenessTally {
  const tally: LatenessTally = {
    buckets: new Map(),
    tooLate: 0,
    onChange(revisions, endMs, startMs) {
      const [ownMs, shownMs] = [startMs, eventTimeMs].map((ms) => (ms ?? -Infinity) - (endMs ?? Infinity));
      // A job may write its first firings in any order. They matter only where readers have seen the window as final.
      const lateMs = revisions > 0 ? Math.max(ownMs, shownMs) : shownMs;
      if (lateMs >= latenessMs) {
        tally.tooLate += revisions;
        if (lateMs > (tally.worst?.lateMs ?? -1)) tally.worst = { lateMs, wasPassedOver: ownMs < latenessMs };
      }
      if (revisions === 0) return;
      const bucket = latenessBucket(lateMs, latenessMs);
      tally.buckets.set(bucket, (tally.buckets.get(bucket) ?? 0) + revisions);
    },
  };
  return tally;
}
