/** Takes the table as right, and makes it the fold. It is one transaction, so a crash leaves the old fold. */
import { hasKeyRows, hasSideRows } from '../changelog/key-state.js';
import { sessionReader } from '../changelog/merging.js';
import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { dropTrailingNulls, keyOf } from '../changelog/row.js';
import { withCut, type Cut } from '../store/cut.js';
import { logRepair } from '../store/ledger/audit-repairs.js';
import { FoldInput, NO_PARTITION } from '../store/ledger/fold-input.js';
import { moveFold, readFoldPositions } from '../store/ledger/fold-positions.js';
import { ledgerRows, noteOpenLetters } from '../store/ledger/fold-seed.js';
import { addToFold, forgetFold, openFold } from '../store/ledger/fold.js';
import { requireEntry, type Entry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import { sessionsNear } from '../store/ledger/sessions.js';
import { spoilUnits } from '../store/ledger/units.js';
import type { Sql } from '../store/postgres/postgres.js';
import { BUCKET_BITS } from '../store/relation.js';
import { settledEntry } from '../store/swap.js';
import { openTable } from '../store/tables.js';
import type { Auditor } from './auditor.js';
import { withFold } from './fold.js';

/** No record has so early a time, so every one outranks a seed. */
const SEED_TIME = Number.MIN_SAFE_INTEGER;
const MOST_WEIGHT = 2 ** 30;

type Pages = AsyncIterable<readonly { readonly row: string; readonly count: number }[]>;

async function seed(sql: Sql, entry: Entry, pages: Pages, signal?: AbortSignal): Promise<number> {
  const { key, changelog, merging } = entry.definition;
  const spansOf = sessionReader(entry.definition);
  let rows = 0;
  for await (const page of pages) {
    signal?.throwIfAborted();
    const input = new FoldInput();
    // What a later firing within a session does depends on that session's partition, which only the connector still knows.
    const partitions =
      merging && (await sessionsNear(entry, spansOf(page.map(({ row }) => keyOf(row, key.length))).values())(sql));
    for (const { row, count } of page) {
      rows += Math.max(count, 0);
      for (let left = Math.abs(count); left > 0; left -= MOST_WEIGHT)
        input.changes.pushText(dropTrailingNulls(row, key.length), key.length, Math.sign(count) * Math.min(left, MOST_WEIGHT));
      if (changelog !== 'retract') input.place(partitions?.get(keyOf(row, key.length)) ?? NO_PARTITION, 0, SEED_TIME, 0, false);
    }
    await addToFold(sql, entry, input, { isSeed: true });
  }
  return rows;
}

async function startAt(sql: Sql, entry: Entry, positions: Positions): Promise<void> {
  await spoilUnits(sql, entry);
  await forgetFold(sql, entry);
  await openFold(sql, entry);
  for (const [partition, { offset }] of await readFoldPositions(sql, entry)) {
    const to = positions.get(partition);
    if (to) await moveFold(sql, entry, partition, { from: offset, to }, 0);
  }
}

/** Gives the number of live rows that the fold begins with. */
export async function restartFold({ stores, log, signal }: Auditor, { name }: Pipeline): Promise<{ rows: number }> {
  const postgres = await stores.ledger();
  return withFold(postgres, name, log, async () => {
    const entry = await settledEntry(stores, name);
    const { definition } = entry;
    await (await openTable(stores, entry)).verify(entry);

    async function restart(cut: Cut, sql: Sql): Promise<{ rows: number }> {
      // The ledger's copy of each key's row is what later records are applied to, and only it is of one moment with the side rows.
      const isCopied = hasKeyRows(definition);
      const { batch } = isCopied ? await requireEntry(sql, name) : cut;
      await startAt(sql, entry, isCopied ? await readPositions(sql, entry) : cut.positions);
      const buckets = Array.from({ length: 2 ** BUCKET_BITS }, (_, bucket) => bucket);
      let rows = await seed(sql, entry, isCopied ? ledgerRows(sql, entry, 'key_rows') : cut.table.rows(buckets), signal);
      if (hasSideRows(definition)) rows += await seed(sql, entry, ledgerRows(sql, entry, 'side_rows'), signal);
      // Under any other rule nobody knows any more what came after a letter, so it is never replayed.
      if (definition.changelog === 'retract') await noteOpenLetters(sql, entry, batch);
      await logRepair(sql, name, { kind: 'restart_fold', rows });
      return { rows };
    }
    return withCut(stores, entry, log, restart);
  });
}
