/** Makes, lifts and delivers a pipeline's corrections. The ledger has them, and its overlay follows. */
import { joined, type Extent } from '../changelog/extent.js';
import { misfitOf } from '../changelog/fit.js';
import { agingColumn } from '../changelog/pipeline.js';
import { hashOfText } from '../changelog/row-hash.js';
import { dropTrailingNulls, liveRows, NULL_CELL, type Counts } from '../changelog/row.js';
import type { Refusal } from '../runtime/faults.js';
import { pause } from '../runtime/retry.js';
import { gone } from './ledger/commit.js';
import * as ledger from './ledger/corrections.js';
import { withEntry, type Entry } from './ledger/pipelines.js';
import { CORRECTED_SUFFIX, OVERLAY_SUFFIX, type Presence } from './overlay.js';
import type { Sql } from './postgres/postgres.js';
import { nameTaken, refuseUnsafe, type Who } from './refusals.js';
import type { Stores } from './stores.js';
import { limitsOf, openTable } from './tables.js';

const HOLD_POLL_MS = 50;

/** Keys and rows are canonical, with or without their last NULLs. */
export interface Correction {
  readonly key: string;
  /** The changelog's rows for the key. */
  readonly basis: Counts;
  /** What the key should have, which may be no row. Undefined removes its correction. */
  readonly rows: Counts | undefined;
  /** Of a session. All of a unit must be written at once. */
  readonly unit?: Extent;
}

/** `sql` is a batch's transaction. A method that takes none must be called outside any. */
export interface Corrections {
  /** Makes the overlay and its view, if either is missing. */
  offer(): Promise<void>;
  /** Before a repair: like `offer`, and it rids the overlay of rows that trueup did not write. */
  create(): Promise<void>;
  /** Why the columns cannot hold it. Such a correction must not be written. */
  unfit(correction: Correction): string | undefined;
  write(sql: Sql, batch: number, corrections: readonly Correction[]): Promise<void>;
  /** True if it lifted any. */
  lift(sql: Sql, batch: number, which: ledger.Lifting): Promise<boolean>;
  /**
   * Brings ClickHouse's overlay up to the batch `through`, as far as the table has those batches' blocks.
   * True if some must wait for theirs.
   */
  deliver(signal: AbortSignal, through?: number): Promise<boolean>;
}

export function takenNames(who: Who, { table, view }: Presence): Refusal[] {
  return [...(table === 'other' ? [OVERLAY_SUFFIX] : []), ...(view === 'other' ? [CORRECTED_SUFFIX] : [])].map((suffix) =>
    nameTaken(who, suffix),
  );
}

/** What the ledger knows these keys or rows by. */
export function hashesOf({ definition }: Entry, texts: readonly string[]): string[] {
  return texts.map((text) => hashOfText(dropTrailingNulls(text, definition.key.length)));
}

function recordOf(entry: Entry, corrections: readonly Correction[]): ledger.Recorded[] {
  const { definition } = entry;
  const canonical = (row: string): string => dropTrailingNulls(row, definition.key.length);
  const bases = corrections.map(({ basis }) => [...liveRows(basis).keys()]);
  const [keyHashes, basisHashes] = [corrections.map(({ key }) => key), bases.map(([row = '']) => row)].map((it) =>
    hashesOf(entry, it),
  );
  const agePlace = agingColumn(definition);

  return corrections.map(({ key, rows, unit }, i) => {
    const live = rows && [...liveRows(rows)].map(([row, count]) => [canonical(row), count] as const);
    // NULL sorts after every time, and never expires.
    const ages = live && agePlace >= 0 ? [...bases[i], ...live.map(([row]) => row)] : [];
    return {
      key: keyHashes[i],
      basis: bases[i].length > 0 ? basisHashes[i] : null,
      rows: live ? (live.length > 0 ? live : [[canonical(key), -1]]) : null,
      age: ages.map((row) => row.split('\t')[agePlace] ?? NULL_CELL).sort()[ages.length - 1] ?? null,
      unit: unit?.end ? unit : { group: keyHashes[i], start: '', end: '' },
    };
  });
}

export async function openCorrections(stores: Stores, entry: Entry): Promise<Corrections> {
  const { definition, address } = entry;
  const postgres = await stores.ledger();
  const { overlay } = await openTable(stores, entry);
  const isLocal = address.engine === 'postgres';
  let misfits: Record<'row' | 'key', ReturnType<typeof misfitOf>> | undefined;

  /** An overlay that was dropped must not stop the pipeline. It is filled again when it is made. */
  async function pay(sql: Sql, through: number): Promise<boolean> {
    if ((await overlay.look(sql)).table !== 'own') return false;
    await ledger.payOwed(sql, entry, through, (page) => overlay.put(sql, entry, page));
    return true;
  }

  async function offer(): Promise<void> {
    const { table, view } = await overlay.look(postgres);
    if (table === 'own' && view === 'own') return;
    // ClickHouse's table outlives a transaction that fails, so the debt is committed first.
    if (!isLocal && !table) await ledger.oweAll(postgres, entry);
    await withEntry(postgres, entry.name, async (sql, locked) => {
      if (locked?.uid !== entry.uid) throw gone();
      // Whoever changed the columns has the right to make the view.
      if (locked.revision !== entry.revision) return;
      const presence = await overlay.look(sql);
      const [taken] = takenNames(entry, presence);
      if (taken) throw taken;
      if (presence.table && presence.view) return;
      await overlay.make(sql);
      if (!isLocal || presence.table) return;
      await ledger.oweAll(sql, entry);
      await pay(sql, locked.batch);
    });
  }

  return {
    offer,
    async create() {
      // A correction that could not be delivered or copied would stop every worker and audit.
      if (!isLocal) refuseUnsafe(address, await overlay.privileges());
      await offer();
      if (isLocal) await postgres.transaction({ isPatient: true }, (sql) => overlay.sweep(sql, entry));
      else await overlay.sweep(postgres, entry);
    },

    unfit({ key, rows }) {
      const keyOnly = definition.columns.filter(({ name }) => definition.key.length === 0 || definition.key.includes(name));
      const { row: ofRow, key: ofKey } = (misfits ??= {
        row: misfitOf(definition, limitsOf(definition.into)),
        key: misfitOf({ ...definition, columns: keyOnly }, limitsOf(definition.into)),
      });
      if (!rows) return undefined;
      const live = [...liveRows(rows).keys()];
      return live.length > 0 ? live.map(ofRow).find(Boolean) : ofKey(key);
    },

    async write(sql, batch, corrections) {
      if (corrections.length === 0) return;
      const units = joined(corrections.flatMap(({ unit }) => (unit?.end ? [unit] : [])));
      const earlier = units.length > 0 ? await ledger.unitsAround(sql, entry, units) : [];
      await ledger.recordCorrections(sql, entry, batch, recordOf(entry, corrections));
      if (earlier.length > 0) await ledger.joinUnits(sql, entry, batch, joined([...units, ...earlier]));
      if (isLocal) await pay(sql, batch);
    },

    async lift(sql, batch, which) {
      const hasLifted = await ledger.liftCorrections(sql, entry, batch, which);
      if (hasLifted && isLocal) await pay(sql, batch);
      return hasLifted;
    },

    async deliver(signal, through = Infinity) {
      while (!isLocal) {
        const debt = await ledger.readDebt(postgres, entry);
        if (!debt || debt.last === null) break;
        const due = Math.min(debt.last, debt.landed, through);
        const allowed = Math.min(due, debt.heldAt ?? due);
        if (!(await pay(postgres, allowed))) break;
        if (allowed === due) return debt.last > due;
        await pause(HOLD_POLL_MS, signal);
        signal.throwIfAborted();
      }
      return false;
    },
  };
}
