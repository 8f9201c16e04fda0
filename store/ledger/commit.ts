import type { DeadLetter } from '../../changelog/dead-letter.js';
import { Refusal } from '../../runtime/faults.js';
import type { Postgres, Sql } from '../postgres/postgres.js';
import type { Write } from '../table.js';
import { insertDeadLetters, supersedeBefore } from './dead-letters.js';
import { addIgnoredFields } from './ignored-fields.js';
import { contend } from './lock.js';
import type { Entry } from './pipelines.js';
import { movePositions, type Move } from './positions.js';

/** Lifts the corrections that a batch ends, of so many in force. True if it lifted any. */
export type Lift = (sql: Sql, batch: number, inForce: number) => Promise<boolean>;

export interface Committed {
  readonly batch: number;
  readonly hadCorrections: boolean;
  readonly hasLifted: boolean;
}

export interface Commit {
  readonly moves: ReadonlyMap<number, Move>;
  readonly deadLetters: readonly DeadLetter[];
  readonly ignoredFields: readonly string[];
  /** Where the source table was truncated. Its write comes first, and the dead letters from before it are superseded. */
  readonly truncate?: Pick<DeadLetter, 'partition' | 'offset'> & { readonly write: Write };
  /** Set if the batch has drawn on stored rows: the count of amendments when they were read. */
  readonly amendments?: number;
  /** Unset if the batch was staged in the belief that there is no correction. It is stale if there is one. */
  readonly lift?: Lift;
  readonly write: Write;
}

/** The ledger's positions are not where the batch begins, so nothing was written. Read them again, and go on from there. */
export class Stale extends Error {
  override readonly name = 'Stale';
}

/** The fault is this worker's alone: the pipeline has moved on, and other workers may be running it. */
export class Superseded extends Refusal {}

/** Takes the pipeline's lock too. */
async function takeNumbers(
  sql: Sql,
  entry: Entry,
  batches: number,
  amendments: number,
): Promise<Record<'batch' | 'amendments' | 'corrections', number>> {
  const [taken] = await sql.query<Record<'batch' | 'amendments' | 'corrections' | 'revision', number>>(
    `UPDATE trueup.pipelines SET batch = batch + $2, amendments = amendments + $3, committed_at = CASE WHEN $3 = 0 THEN now() ELSE committed_at END
     WHERE uid = $1 RETURNING batch, amendments, corrections, revision`,
    [entry.uid, batches, amendments],
  );
  if (!taken) throw gone();
  if (taken.revision === entry.revision) return taken;
  throw new Superseded(
    "Another worker has changed the pipeline's columns or format. Restart this one with the same configuration.",
  );
}

/**
 * Commits a batch: its positions, its dead letters and its rows, or none of them.
 *
 * It is always safe to try again. If an earlier try committed and only its answer was lost, this one waits for the same
 * lock and then finds the positions moved.
 */
export function commit(postgres: Postgres, entry: Entry, batch: Commit): Promise<Committed> {
  const { moves, deadLetters, ignoredFields, truncate, amendments, lift, write } = batch;
  return contend(postgres, entry.name, false, async (sql) => {
    const taken = await takeNumbers(sql, entry, truncate ? 2 : 1, 0);
    const hadCorrections = taken.corrections > 0;
    if (hadCorrections && !lift) throw new Stale();
    if (!(await movePositions(sql, entry, moves)) || taken.amendments !== (amendments ?? taken.amendments)) throw new Stale();
    if (deadLetters.length > 0) await insertDeadLetters(sql, entry, taken.batch, deadLetters);
    if (ignoredFields.length > 0) await addIgnoredFields(sql, entry, ignoredFields);
    if (truncate) {
      await supersedeBefore(sql, entry, truncate);
      await truncate.write(sql, taken.batch - 1);
    }
    await write(sql, taken.batch);
    const hasLifted = hadCorrections && Boolean(await lift?.(sql, taken.batch, taken.corrections));
    return { batch: taken.batch, hadCorrections, hasLifted };
  });
}

/** Commits a batch that comes from no partition. `work` runs under the pipeline's lock, and must write the batch, if only an empty one. */
export function amend<T>(postgres: Postgres, entry: Entry, work: (sql: Sql, batch: number) => Promise<T>): Promise<T> {
  return contend(postgres, entry.name, true, async (sql) => work(sql, (await takeNumbers(sql, entry, 1, 1)).batch));
}

export async function readAmendments(sql: Sql, { uid }: Entry): Promise<number> {
  const [found] = await sql.query<{ amendments: number }>('SELECT amendments FROM trueup.pipelines WHERE uid = $1', [uid]);
  if (!found) throw gone();
  return found.amendments;
}

export function gone(): Refusal {
  return new Superseded('The pipeline has left the ledger: it was reset, or the ledger was replaced. Restart this worker.');
}
