import type { Retention } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { countDeadLetters, rejectedKeys } from '../store/ledger/dead-letters.js';
import { hasMissedRecords } from '../store/ledger/fold-keys.js';
import { bucketsWithAnomalies, foldRelation } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import { jobDifference, NOTHING, sinkDifference, withUnsentFrom } from './blame.js';
import { countRows, differingBuckets, sideBySide } from './diff.js';
import { indexRejections } from './rejections.js';
import { keptRows, keptSince } from './retention.js';
import { Tally } from './tally.js';

export interface Sides {
  readonly table: Relation;
  readonly source?: Relation;
  /** Whether the pipeline began at its input's very first record. */
  readonly isHistoryWhole: boolean;
  readonly retention?: Retention;
}

export interface Comparison {
  readonly tally: Tally;
  readonly tableRows: number;
  readonly sourceRows: number | null;
  readonly tableEqualsSource: boolean;
  readonly deadLetters: number;
  /** Keys of theirs that could not be read, or were too many to look up. */
  readonly unnamedKeys: number;
  /** Keys that the fold does not know in full, since the record that would tell was gone before it came to it. */
  readonly unsureKeys: number;
}

/** Compaction keeps a key's last record. Where that is a dead letter, the one that made the key's row may be gone unread. */
async function lostKeys(sql: Sql, entry: Entry): Promise<(key: string) => boolean> {
  if (!(await hasMissedRecords(sql, entry))) return () => false;
  const { patterns, unnamed } = await rejectedKeys(sql, entry, true);
  const rejections = indexRejections(patterns);
  return (key) => unnamed > 0 || rejections.explain(key);
}

/** Compares the table with the fold, and the fold with the source. `sql` is the cut's transaction. */
export async function compare(sql: Sql, entry: Entry, { table, source, isHistoryWhole, retention }: Sides): Promise<Comparison> {
  const { definition } = entry;
  const fold = foldRelation(sql, entry);
  const atStart = keptSince(definition, retention);
  const [ofTable, ofFold, ofSource] = await Promise.all([
    table.digests(atStart),
    fold.digests(atStart),
    source?.digests(atStart),
  ]);
  const anomalies = await bucketsWithAnomalies(sql, entry);
  const unequal = differingBuckets(ofTable, ofFold);
  const suspects = [...unequal, ...(ofSource ? differingBuckets(ofSource, ofFold) : []), ...anomalies];

  const { patterns, unnamed } = await rejectedKeys(sql, entry);
  const rejections = indexRejections(patterns);
  const tally = new Tally(definition);
  const mayBeLost = await lostKeys(sql, entry);
  let isExcused = false;
  let unsureKeys = 0;
  for await (const sides of sideBySide([table, fold, ...(source ? [source] : [])], suspects, definition.key.length)) {
    // Rows go on expiring while the audit runs.
    const since = keptSince(definition, retention);
    for (const key of new Set(sides.flatMap((keys) => [...keys.keys()]))) {
      const all = sides.map((keys) => keys.get(key) ?? NOTHING);
      const [inTable, folded, inSource] = all.map((counts) => keptRows(counts, since));
      const inFold = withUnsentFrom(inTable, folded);
      isExcused ||= inTable !== all[0] || folded !== all[1];
      // Of a key's live rows an upsert table has one, and that may be the one that has expired.
      const mayBeGone =
        folded !== all[1] &&
        definition.into.mode === 'upsert' &&
        [...all[1]].some(([row, count]) => count > 0 && !folded.has(row));
      const sink = mayBeGone && inTable.size === 0 ? undefined : sinkDifference(definition, inFold, inTable);
      const isLost = sink !== undefined && mayBeLost(key);
      if (sink && !isLost) tally.add('sink', key.split('\t'), sink);
      else if (isLost || inFold !== folded) unsureKeys++;
      const job = jobDifference(definition, inFold, inSource, isHistoryWhole);
      if (job) tally.add(rejections.explain(key) ? 'rejected' : 'job', key.split('\t'), job);
    }
  }
  if (tally.counts.sink === 0 && !isExcused && unsureKeys === 0 && unequal.some((bucket) => !anomalies.includes(bucket))) {
    throw new Refusal(
      'The table differs from the changelog, but in no row as it is read. Look in it for text that is not UTF-8.',
    );
  }

  // A dead letter puts its key in doubt even where nothing shows that the key is wrong.
  for (const pattern of rejections.unused())
    tally.add('rejected', pattern, { kind: 'dead_letter', expected: NOTHING, actual: NOTHING });
  tally.counts.rejected += unnamed;

  return {
    tally,
    tableRows: countRows(ofTable),
    sourceRows: ofSource ? countRows(ofSource) : null,
    tableEqualsSource: ofSource !== undefined && differingBuckets(ofTable, ofSource).length === 0,
    deadLetters: await countDeadLetters(sql, entry),
    unnamedKeys: unnamed,
    unsureKeys,
  };
}
