/**
 * Lifts the corrections of the keys that a batch changes. It goes by the records and not by their net effect, so that it does
 * not matter where batches end.
 */
import { retentionBounds } from '../changelog/bounds.js';
import { indexes, where, type Changes } from '../changelog/changes.js';
import type { Retention } from '../changelog/pipeline.js';
import { HASH_WORDS, hashRows, hexOfHash } from '../changelog/row-hash.js';
import type { Corrections } from '../store/corrections.js';
import type { Lift } from '../store/ledger/commit.js';
import { readBases } from '../store/ledger/corrections.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { hashArray } from '../store/postgres/arrays.js';

/** To read a correction costs about as much as to look up this many records. */
const RECORDS_PER_READ = 2;

export function liftAll(corrections: Corrections): Lift {
  return (sql, batch) => corrections.lift(sql, batch, 'all');
}

/** `changes` must not have been netted yet. Their memory may serve again once this has returned. */
export function stageLift(corrections: Corrections, entry: Entry, changes: Changes, retention?: Retention): Lift {
  const weights = changes.weights.slice(0, changes.count);
  const records = where(indexes(changes.count), (i) => weights[i] !== 0);
  const keys = hashRows(changes, 'key');
  const rows = entry.definition.changelog === 'upsert' ? hashRows(changes, 'row') : undefined;

  return async (sql, batch, inForce) => {
    const among = inForce * RECORDS_PER_READ < records.length ? null : hashArray('uuid', keys, records);
    const bases = new Map((await readBases(sql, entry, among)).map(({ key, basis }) => [key, basis]));
    // Few records get past this, and only those are made into strings.
    const firstWords = new Set([...bases.keys()].map((key) => parseInt(key.slice(0, 8), 16) | 0));
    const changed = new Set<string>();
    for (const i of where(records, (i) => firstWords.has(keys[i * HASH_WORDS]))) {
      const key = hexOfHash(keys, i);
      const isRepeat = rows && bases.get(key) === (weights[i] > 0 ? hexOfHash(rows, i) : null);
      if (bases.has(key) && !isRepeat) changed.add(key);
    }
    const hasLifted = changed.size > 0 && (await corrections.lift(sql, batch, { keys: [...changed] }));
    // The job never retracts a row that a TTL removes.
    const [kept] = retentionBounds(entry.definition, retention, Date.now());
    return (kept !== undefined && (await corrections.lift(sql, batch, { olderThan: kept.from }))) || hasLifted;
  };
}
