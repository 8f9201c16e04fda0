/** Gives the rows of a batch the values that their producer left out as unchanged. */
import type { Records } from '../changelog/changes.js';
import type { DeadLetter } from '../changelog/dead-letter.js';
import { donorKeys, fillChanges } from '../changelog/unsent.js';
import { readAmendments } from '../store/ledger/commit.js';
import type { Batch } from './batch.js';
import type { Job } from './consume.js';

export interface Completed {
  readonly records: Records;
  /** The records whose keys have no row. */
  readonly stranded: readonly DeadLetter[];
  /** The commit holds only while the pipeline's count of them is this. */
  readonly amendments?: number;
}

/**
 * The batches before this one must have been committed. The rows are read with no lock: a key's records are in one partition, so
 * whoever else changes it either moves that partition's position or makes an amendment, and the commit checks both.
 */
export async function completeRows(job: Job, batch: Batch): Promise<Completed> {
  const { changes, partials, truncate } = batch;
  const { postgres, entry, worker, giveUp } = job;
  const widths = { key: entry.definition.key.length, first: entry.firstWidth };
  const amendments = await worker.retry(() => readAmendments(postgres, entry), giveUp);
  await job.delivery?.caughtUp();
  const stored = truncate ? [] : await worker.retry(() => job.rowsOf(donorKeys(changes, partials)), giveUp);
  const filled = fillChanges(changes, partials, widths, stored, 'drop');
  function partitions(): Int32Array {
    const all = batch.partitions();
    for (const { first, end } of filled.stranded) all.fill(-1, first, end);
    return all.filter((partition) => partition >= 0);
  }
  return { records: { changes: filled.changes, partitions }, stranded: filled.stranded.map(({ letter }) => letter), amendments };
}
