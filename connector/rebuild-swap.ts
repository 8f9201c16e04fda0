/** The moment at which a shadow takes the pipeline's place, under the pipeline's lock. */
import { isDeepStrictEqual } from 'node:util';
import type { Pipeline } from '../changelog/pipeline.js';
import { counted } from '../runtime/words.js';
import { logRepair } from '../store/ledger/audit-repairs.js';
import { countCorrections } from '../store/ledger/corrections.js';
import { readViewEdges } from '../store/ledger/event-time.js';
import { lockPipeline, whileAlive } from '../store/ledger/lock.js';
import { findEntry, setIdentity, withEntry, type Entry } from '../store/ledger/pipelines.js';
import { readOrigins } from '../store/ledger/positions.js';
import { isBehind, promote, type Place } from '../store/ledger/rebuilds.js';
import { takeNamedLock } from '../store/postgres/named-lock.js';
import type { Transaction } from '../store/postgres/postgres.js';
import { shadowGone } from '../store/refusals.js';
import { openSwapIn, settle } from '../store/swap.js';
import { showAddress } from '../store/table.js';
import { openTable } from '../store/tables.js';
import { openWindowsView } from '../store/windows.js';
import { checkLosses, checkPlace, checkResult, writerOf } from './rebuild-review.js';
import type { Worker } from './worker.js';

interface Terms {
  readonly place: Place;
  readonly shadow: Entry;
  readonly isForced: boolean;
  /** Takes the shadow to the input's end, on connections of its own. */
  readonly fill: () => Promise<unknown>;
}

/** Gives what the user should hear of. */
export async function swap({ stores, retry, stopping }: Worker, pipeline: Pipeline, terms: Terms): Promise<string[]> {
  const { name } = pipeline;
  const { place, isForced, fill } = terms;
  const { address, definition } = place;
  const postgres = await stores.ledger();
  const swapIn = await openSwapIn(stores, place);
  let notes: string[] = [];

  async function inLedger(sql: Transaction, old?: Entry): Promise<void> {
    // The answer to an earlier try's commit was lost.
    if (old?.uid === terms.shadow.uid) return;
    // Readers must not see the table go back. PGlite has no other workers, and no other connection.
    if (old && !postgres.isEmbedded && (await isBehind(sql, terms.shadow, old))) await whileAlive(postgres, sql, fill);
    await takeNamedLock(sql, `trueup table ${showAddress(address)}`);
    await lockPipeline(sql, terms.shadow.name);
    const shadow = await findEntry(sql, terms.shadow.name);
    if (shadow?.uid !== terms.shadow.uid) throw shadowGone();

    await checkPlace(stores, sql, name, place, old, isForced);
    const count = (): ReturnType<typeof swapIn.count> => swapIn.count(sql, shadow);
    const { rows, unmatched } = await (address.engine === 'postgres' ? count() : whileAlive(postgres, sql, count));
    if (!isForced) await checkResult(stores, sql, pipeline, { shadow, present: old ?? place, rows, unmatched });
    const before = writerOf(address, old);
    const left =
      old?.identity && !before
        ? [
            `The old table ${showAddress(old.address)} in ${old.address.engine} is no longer written. Drop it when nothing reads it.`,
          ]
        : [];
    const corrections = old ? await countCorrections(sql, old) : 0;
    const lifted = corrections > 0 ? [`Dropped ${counted(corrections, 'correction')} with the old rows.`] : [];
    notes = [...(await checkLosses(stores, place, shadow, old, isForced)), ...left, ...lifted];

    const origins = [...(await readOrigins(sql, shadow))].map(([partition, { offset }]) => [partition, offset] as const);
    await logRepair(sql, name, { kind: 'rebuild', rows, offsets: Object.fromEntries(origins) });
    const { table } = shadow.address;
    if (address.engine === 'clickhouse')
      return promote(sql, name, shadow, { ...place, swap: { table, former: (old ?? shadow).uid } });
    const edges = await readViewEdges(sql, address);
    await promote(sql, name, shadow, { address, definition });
    const hasNewEdges = !isDeepStrictEqual(edges, await readViewEdges(sql, address));
    const entry = { ...shadow, ...place, name };
    if (!pipeline.window) await (await openTable(stores, entry)).revised.drop(sql);
    await setIdentity(sql, entry, await swapIn.swapIn(sql, entry, table, before));
    if (pipeline.window) await (await openWindowsView(stores, entry)).refill(sql, hasNewEdges);
  }

  await retry(() => withEntry(postgres, name, inLedger), stopping);
  if (address.engine === 'clickhouse') await retry(() => settle(stores, name), stopping);
  return notes;
}
