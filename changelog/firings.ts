/**
 * The rule for records whose effect depends on what came before them: deltas, and sessions that merge. It goes record by record,
 * so that it does not matter where batches end.
 */
import type { Merge, Merges, Records } from './changes.js';
import type { Total } from './delta.js';
import type { Sessions } from './merging.js';

export interface Firing {
  /** Its index in the batch. */
  readonly record: number;
  readonly key: string;
  /** Undefined for a tombstone. */
  readonly row: string | undefined;
  readonly partition: number;
}

/** The state before a batch, as far as the batch can bear on it. */
export interface Prior {
  /** Under `delta`: how rows add up, and the row of each key that has one. */
  readonly sums?: { readonly total: Total; readonly rows: ReadonlyMap<string, string> };
  /** Under `merging`. They are changed. */
  readonly sessions?: Sessions;
}

export interface Fired {
  /** The keys to write, each with its row, or with undefined to remove it. */
  readonly rows: ReadonlyMap<string, string | undefined>;
  readonly merges: Merges;
}

/** In memory of their own. */
export function firingsOf(records: Records): Firing[] {
  const { changes } = records;
  const partitions = records.partitions();
  const firings: Firing[] = [];
  for (let record = 0; record < changes.count; record++) {
    const weight = changes.weights[record];
    const row = weight > 0 ? changes.rowText(record) : undefined;
    if (weight !== 0) firings.push({ record, key: changes.keyText(record), row, partition: partitions[record] });
  }
  return firings;
}

export function applyFirings(firings: readonly Firing[], { sums, sessions }: Prior): Fired {
  const rows = new Map<string, string | undefined>();
  const steps: Merge[] = [];
  const rowOf = (key: string): string | undefined => (rows.has(key) ? rows.get(key) : sums?.rows.get(key));

  for (const { record, key, row, partition } of firings) {
    if (row === undefined) {
      sessions?.remove(key);
      rows.set(key, undefined);
      continue;
    }
    const host = sessions?.hostOf(key, partition);
    if (host !== undefined) {
      if (sums) rows.set(host, sums.total(rowOf(host) ?? host, [row]));
      steps.push({ record, key, taker: host });
      continue;
    }
    const taken = sessions?.fire(key, partition) ?? [];
    const earlier = sums && [key, ...taken].map(rowOf).filter((it) => it !== undefined);
    rows.set(key, earlier ? sums.total(row, earlier) : row);
    for (const other of taken) {
      rows.set(other, undefined);
      steps.push({ record, key: other, taker: key });
    }
  }
  const takers = new Map(steps.filter(({ key }) => !sessions?.isLive(key)).map(({ key, taker }) => [key, taker]));
  return { rows, merges: Object.assign(takers, { steps }) };
}
