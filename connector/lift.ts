/**
 * Lifts the corrections of the keys that a batch changes. It goes by the records and not by their net effect, so that it does
 * not matter where batches end.
 */
import { retentionBounds } from '../changelog/bounds.js';
import { indexes, where, type Changes, type Merges } from '../changelog/changes.js';
import { extentReader, joined } from '../changelog/extent.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { HASH_WORDS, hashRows, hexOfHash } from '../changelog/row-hash.js';
import { isSession } from '../changelog/window.js';
import type { Corrections } from '../store/corrections.js';
import type { Lift } from '../store/ledger/commit.js';
import { readBases, type Lifting } from '../store/ledger/corrections.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { hashArray } from '../store/postgres/arrays.js';

/** To read a correction costs about as much as to look up this many records. */
const RECORDS_PER_READ = 2;

export interface Lifter {
  readonly corrections: Corrections;
  readonly entry: Entry;
  readonly pipeline: Pick<Pipeline, 'retention' | 'window'>;
}

export function liftAll(corrections: Corrections): Lift {
  return (sql, batch) => corrections.lift(sql, batch, 'all');
}

/**
 * `changes` must not have been netted yet. Their memory may serve again once this has returned. `merges` is asked when the lift runs,
 * after the batch's write.
 */
export function stageLifts({ corrections, entry, pipeline }: Lifter, changes: Changes, merges: () => Merges | undefined): Lift {
  const { definition } = entry;
  const { retention, window } = pipeline;
  const weights = changes.weights.slice(0, changes.count);
  const records = where(indexes(changes.count), (i) => weights[i] !== 0);
  const keys = hashRows(changes, 'key');
  const rows = definition.changelog === 'upsert' ? hashRows(changes, 'row') : undefined;
  // A session that has grown has another key, and the events of those that it overlaps.
  const extentOf = window && isSession(window) ? extentReader(definition, window) : undefined;
  const extents = extentOf ? Array.from(records, (i) => extentOf(changes.keyText(i))) : [];

  return async (sql, batch, inForce) => {
    const among = inForce * RECORDS_PER_READ < records.length ? null : hashArray('uuid', keys, records);
    const bases = new Map((await readBases(sql, entry, among)).map(({ key, basis }) => [key, basis]));
    // Few records get past this, and only those are made into strings.
    const firstWords = new Set([...bases.keys()].map((key) => parseInt(key.slice(0, 8), 16) | 0));
    // Even a repeat may take over a session that has fired since.
    const merged = [...(merges()?.keys() ?? [])];
    const [changed, repeats] = [new Set<string>(), new Set<number>()];
    for (const i of where(records, (i) => firstWords.has(keys[i * HASH_WORDS]))) {
      const key = hexOfHash(keys, i);
      if (rows && bases.get(key) === (weights[i] > 0 ? hexOfHash(rows, i) : null)) repeats.add(i);
      else if (bases.has(key)) changed.add(key);
    }
    const touched = extentOf ? joined([...extents.filter((_, r) => !repeats.has(records[r])), ...merged.map(extentOf)]) : [];
    // The job never retracts a row that a TTL removes.
    const [kept] = retentionBounds(definition, retention, Date.now());
    const liftings: (Lifting | false)[] = [
      changed.size > 0 && { keys: [...changed] },
      touched.length > 0 && { extents: touched },
      kept !== undefined && { olderThan: kept.from },
    ];
    let hasLifted = false;
    for (const which of liftings) if (which && (await corrections.lift(sql, batch, which))) hasLifted = true;
    return hasLifted;
  };
}
