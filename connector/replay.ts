/**
 * Gives dead letters another try under the present configuration. Each page of them is one batch, which closes its letters in the
 * transaction that writes their rows, and adds those to the auditor's fold.
 */
import { Changes, type Merges } from '../changelog/changes.js';
import { hasFirings } from '../changelog/key-state.js';
import type { Messages, Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import type { Source } from '../source/source.js';
import { amend } from '../store/ledger/commit.js';
import { countCorrections } from '../store/ledger/corrections.js';
import {
  closeLetters,
  holdLetters,
  openLetters,
  readLetters,
  restateLetters,
  type StoredLetter,
} from '../store/ledger/dead-letters.js';
import { lastRecords, notedLetters } from '../store/ledger/fold-keys.js';
import { addToFold } from '../store/ledger/fold.js';
import { addIgnoredFields } from '../store/ledger/ignored-fields.js';
import { requireEntry, type Entry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Stores } from '../store/stores.js';
import { createIntake } from './intake.js';
import { stageLifts } from './lift.js';
import { prepare } from './prepare.js';
import { sortFirings } from './replay-firings.js';
import { sortLetters, tryLetters, type Sorted, type Tried } from './replay-rule.js';

export interface Replayed {
  replayed: number;
  superseded: number;
  /** Those that stay open. */
  open: number;
}

/** Brings the fold up to these positions, in transactions that `transact` gives. */
export type CatchUp = (entry: Entry, transact: <T>(work: (sql: Sql) => Promise<T>) => Promise<T>, to: Positions) => Promise<void>;

export interface Replay {
  readonly stores: Stores;
  readonly source: Source;
  readonly catchUp: CatchUp;
  readonly log: Log;
}

function asMessages(letters: readonly StoredLetter[]): Messages {
  const parts = letters.flatMap(({ key, value }) => [key, value]);
  let end = 0;
  return {
    bytes: Buffer.concat(parts.filter((part) => part !== null)),
    count: letters.length,
    spans: Int32Array.from(parts.flatMap((part) => (part ? [end, (end += part.length)] : [-1, -1]))),
    partitions: Int32Array.from(letters, (it) => it.partition),
    offsets: Float64Array.from(letters, (it) => it.offset),
    timestamps: Float64Array.from(letters, (it) => it.timestamp),
  };
}

async function sort(sql: Sql, entry: Entry, changes: Changes, tried: readonly Tried[], page: readonly number[]): Promise<Sorted> {
  const { definition, firstWidth } = entry;
  const noted = await notedLetters(sql, entry, page);
  if (hasFirings(definition)) return sortFirings(sql, entry, changes, tried, noted);
  const keys = Array.from({ length: changes.count }, (_, i) => changes.keyText(i));
  const last = definition.changelog === 'upsert' && keys.length > 0 ? await lastRecords(sql, entry, keys) : undefined;
  return sortLetters(changes, tried, { key: definition.key.length, first: firstWidth }, { noted, last });
}

/** No audit of the pipeline may run meanwhile. Without `ids`, it takes every letter that is open when it begins. */
export async function replay(
  { stores, source, catchUp, log }: Replay,
  pipeline: Pipeline,
  ids?: readonly number[],
): Promise<Replayed> {
  const postgres = await stores.ledger();
  await requireEntry(postgres, pipeline.name);
  const { signal } = new AbortController();
  const { entry, apply, courier, corrections } = await prepare(stores, pipeline, log, signal);
  const intake = createIntake(pipeline, entry, log);
  const total = { replayed: 0, superseded: 0, open: 0 };

  const pages = await openLetters(postgres, entry, ids);
  for (const page of pages) {
    const letters = await readLetters(postgres, entry, page);
    const bare = asMessages(letters);
    const messages = (await source.annotate?.(bare)) ?? bare;
    const changes = new Changes();
    const tried = tryLetters(letters, messages, intake.newDecoder(), changes);
    const needsFold = entry.definition.changelog !== 'retract' && changes.count > 0;
    // Most of the reading is done before the lock is taken.
    if (needsFold)
      await catchUp(entry, (work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));

    const done = await amend(postgres, entry, async (sql, batch) => {
      if (needsFold) await catchUp(entry, (work) => work(sql), await readPositions(sql, entry));
      const open = await holdLetters(sql, entry, page);
      const left = tried.filter(({ letter }) => open.has(letter.id));
      const sorted = await sort(sql, entry, changes, left, page);

      await closeLetters(sql, entry, sorted.replayed, 'replayed');
      await closeLetters(sql, entry, sorted.superseded, 'superseded');
      await restateLetters(sql, sorted.open);
      await addIgnoredFields(sql, entry, intake.unsavedFields());
      await addToFold(sql, entry, sorted.forFold);
      const inForce = await countCorrections(sql, entry);
      const lift = inForce > 0 && stageLifts({ corrections, entry, pipeline }, sorted.changes, () => merges);
      // Wherever partitions matter, the fold has been given every change.
      const write = await apply({ changes: sorted.changes, partitions: () => Int32Array.from(sorted.forFold.partitions) });
      const merges: Merges = await write(sql, batch);
      if (lift) await lift(sql, batch, inForce);
      return { ...sorted, batch };
    });
    total.replayed += done.replayed.length;
    total.superseded += done.superseded.length;
    // Some may only have lacked room in this batch for their copies.
    if (changes.copyBytes > 0 && done.open.length > 0 && done.replayed.length > 0) pages.push(done.open.map(({ id }) => id));
    else total.open += done.open.length;
    while (await courier?.deliverNext(signal, done.batch));
    await corrections.deliver(signal, done.batch);
  }
  return total;
}
