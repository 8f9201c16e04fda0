/** Keeps the view `_windows` up with the ledger. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Refusal } from '../runtime/faults.js';
import { gone } from './ledger/commit.js';
import { forgetWindow, isClockOf, readClock, saveWindow, setShown } from './ledger/event-time.js';
import { configuredName, withEntry, type Entry } from './ledger/pipelines.js';
import { clearDebt, owe, payDebt, readDebt } from './ledger/window-debts.js';
import type { Presence } from './overlay.js';
import type { Sql } from './postgres/postgres.js';
import { nameTaken, type Who } from './refusals.js';
import { Rejection } from './rejection.js';
import type { Stores } from './stores.js';
import { openTable } from './tables.js';
import { viewEdgesOf, WINDOWS } from './windows-view.js';

/** `sql` is a transaction that has the pipeline's lock. A method that takes none must be called outside any. */
export interface WindowsView {
  /** Makes it, brings it in line with the configuration, or drops it where that has no window. The overlay must be there. */
  offer(pipeline: Pipeline): Promise<void>;
  /** Fills it anew from the ledger, if it is there. Unless its edges are new, its table stays, with its owner and grants. */
  refill(sql: Sql, hasNewEdges: boolean): Promise<void>;
  /** Tells it of the horizon, and of the counts that have changed since this batch. Postgres has them at once. */
  owe(sql: Sql, firstBatch: number): Promise<void>;
  /** Gives ClickHouse what is owed, as far as the table has those batches' blocks. True if some must wait for theirs. */
  deliver(): Promise<boolean>;
}

export function takenWindowNames(who: Who, presence: Presence): Refusal[] {
  return (['table', 'view'] as const).flatMap((part) => (presence[part] === 'other' ? [nameTaken(who, WINDOWS[part])] : []));
}

export async function openWindowsView(stores: Stores, entry: Entry): Promise<WindowsView> {
  const postgres = await stores.ledger();
  const { revised } = await openTable(stores, entry);
  const isLocal = entry.address.engine === 'postgres';
  const isThere = async (sql: Sql): Promise<boolean> => (await revised.look(sql)).table === 'own';

  /** A table that was dropped must not stop the pipeline. It is filled again when it is made. */
  async function pay(sql: Sql): Promise<boolean> {
    const { due, isAll } = await readDebt(sql, entry);
    if (!due) return !isAll;
    // A failed statement would end Postgres's transaction. ClickHouse is asked only after one.
    if (!isLocal || (await isThere(sql))) {
      await payDebt(sql, entry, due, (page) => revised.put(sql, entry, page)).catch(async (error: unknown) => {
        if (isLocal || !(error instanceof Rejection) || (await isThere(sql))) throw error;
      });
    }
    await clearDebt(sql, entry, due);
    return !isAll;
  }

  async function oweSince(sql: Sql, firstBatch: number): Promise<void> {
    await owe(sql, entry, firstBatch);
    if (isLocal) await pay(sql);
  }

  async function fill(sql: Sql, remakes = true): Promise<void> {
    await revised.empty(sql);
    if (remakes) await revised.make(sql);
    await setShown(sql, entry, true);
    await oweSince(sql, 0);
  }

  async function locked(work: (sql: Sql, batch: number) => Promise<void>): Promise<void> {
    await withEntry(postgres, entry.name, async (sql, now) => {
      if (now?.uid !== entry.uid) throw gone();
      // Whoever changed the columns has the right to make the view.
      if (now.revision === entry.revision) await work(sql, now.batch);
    });
  }

  return {
    async offer(pipeline) {
      const [edges, latenessMs = 0] = [viewEdgesOf(pipeline), pipeline.window?.latenessMs];
      if (!edges) return locked((sql) => forgetWindow(sql, entry).then(() => revised.drop(sql)));
      // A rebuild's shadow has no readers.
      if (entry.name !== configuredName(entry.name))
        return locked(async (sql) => void (await saveWindow(sql, entry, edges, latenessMs)));
      const [clock, { table, view }] = [await readClock(postgres, entry), await revised.look(postgres)];
      if (clock?.isShown && isClockOf(clock, pipeline.window) && table === 'own' && view === 'own') return;
      // ClickHouse's table outlives a transaction that fails, so it is first committed that it lacks its rows.
      if (clock?.isShown && !table) await locked((sql) => setShown(sql, entry, false));
      await locked(async (sql, batch) => {
        const presence = await revised.look(sql);
        const [taken] = takenWindowNames(entry, presence);
        if (taken) throw taken;
        if (!(await saveWindow(sql, entry, edges, latenessMs)) || !presence.table) return fill(sql);
        if (!presence.view) await revised.make(sql);
        await oweSince(sql, batch);
      });
    },
    refill: async (sql, hasNewEdges) => ((await revised.look(sql)).view === 'own' ? fill(sql, hasNewEdges) : undefined),
    owe: oweSince,
    deliver: async () => !isLocal && pay(postgres),
  };
}
