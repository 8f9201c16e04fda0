/** Sets keys' whole state, past the connector's rules: the table's rows, and what the ledger keeps so that later records apply. */
import { within, type Bound } from '../changelog/bounds.js';
import { allRows, Changes, keyRows } from '../changelog/changes.js';
import { hasKeyRows, hasSideRows } from '../changelog/key-state.js';
import { sessionReader } from '../changelog/merging.js';
import { settle } from '../changelog/resolve.js';
import { dropTrailingNulls, NOTHING, type Counts } from '../changelog/row.js';
import type { Log } from '../runtime/log.js';
import { createCourier } from './clickhouse/courier.js';
import { demandDeletion } from './clickhouse/mend.js';
import { lastPartitions } from './ledger/fold-keys.js';
import { writeKeyRows } from './ledger/key-rows.js';
import { enqueueMending } from './ledger/outbox.js';
import type { Entry } from './ledger/pipelines.js';
import { writeSessions } from './ledger/sessions.js';
import { dropSideRows, putSideRows } from './ledger/side-rows.js';
import { postgresMender } from './postgres/mend.js';
import type { Sql } from './postgres/postgres.js';
import { moveMarker } from './postgres/table.js';
import type { Stores } from './stores.js';

/** Keys as an audit reads them, each with all its counts in the changelog. */
export type States = ReadonlyMap<string, Counts>;

/** All that a table must have for some keys. The rows are canonical, each with its count. */
export interface Mending {
  readonly keys: readonly string[];
  readonly rows: readonly (readonly [row: string, count: number])[];
}

/**
 * It is given a snapshot and what was wanted in it, and later, under the lock, what is wanted of those keys by then. The result is the
 * other keys that lost a row, because an edit had left it with the hash of one that is wanted.
 */
export type RowMender = (
  snapshot: Sql,
  before: Mending,
) => Promise<(sql: Sql, batch: number, mending: Mending) => Promise<string[]>>;

export interface Mender {
  /** Refuses a user who could commit a page and not deliver it. */
  checkPrivileges(): Promise<void>;
  /** As in a RowMender. `statesOf` gives the states of other keys, less those that cannot be trusted. */
  stage(
    snapshot: Sql,
    before: States,
  ): Promise<(sql: Sql, batch: number, states: States, statesOf: (keys: string[]) => Promise<States>) => Promise<void>>;
  /** Ends every batch of a repair, whatever it has written. */
  seal(sql: Sql, batch: number): Promise<void>;
  deliver(signal: AbortSignal, through: number): Promise<void>;
}

/** Each is a few look-ups under the lock. */
const MOST_DISPLACEMENTS = 200;

/** Rows outside `bounds` have expired. They are not brought back, but the ledger keeps them, as it would have. */
export async function openMender(stores: Stores, entry: Entry, bounds: () => readonly Bound[], log: Log): Promise<Mender> {
  const { definition } = entry;
  const keyWidth = definition.key.length;
  const courier =
    entry.address.engine === 'clickhouse'
      ? createCourier(await stores.clickhouse(), await stores.ledger(), entry, stores.timeouts, log)
      : undefined;
  const enqueuing: RowMender = () => Promise.resolve((sql, batch, it) => enqueueMending(sql, entry, batch, it).then(() => []));
  const rowMender = courier ? enqueuing : postgresMender(entry);

  function split(states: States): Mending & { shown: Changes; side: [string, number][] } {
    const [rows, side]: [string, number][][] = [[], []];
    const [shown, kept] = [new Changes(), bounds()];
    for (const [key, padded] of states) {
      const counts = new Map([...padded].map(([row, count]) => [dropTrailingNulls(row, keyWidth), count]));
      const state = settle({ shown: undefined, side: NOTHING }, counts);
      const inTable = definition.into.mode === 'sign' ? counts : new Map(state.shown === undefined ? [] : [[state.shown, 1]]);
      for (const it of within(inTable, kept)) rows.push(it);
      for (const it of state.side) side.push(it);
      shown.pushText(state.shown ?? key, keyWidth, state.shown === undefined ? -1 : 1);
    }
    return { keys: [...states.keys()], rows, shown, side };
  }

  async function setLedger(sql: Sql, { keys, shown, side }: ReturnType<typeof split>): Promise<void> {
    if (hasKeyRows(definition)) await writeKeyRows(sql, entry, allRows(shown));
    if (definition.merging) {
      const live = await lastPartitions(sql, entry, keys);
      await writeSessions(sql, entry, new Map(keys.map((key) => [key, live.get(key)])), sessionReader(definition)(keys));
    }
    if (!hasSideRows(definition)) return;
    await dropSideRows(sql, entry, keys);
    const [texts, counts] = [side.map(([row]) => row), side.map(([, count]) => count)];
    await putSideRows(sql, entry, keyRows(texts, keyWidth).changes, counts);
  }

  return {
    checkPrivileges: async () => courier && demandDeletion(await stores.clickhouse(), entry.address),
    async stage(snapshot, before) {
      const setRows = await rowMender(snapshot, split(before));
      return async (sql, batch, first, statesOf) => {
        for (let states = first, round = 0; states.size > 0 && round <= MOST_DISPLACEMENTS; round++) {
          const parts = split(states);
          await setLedger(sql, parts);
          const displaced = await setRows(sql, batch, { keys: parts.keys, rows: parts.rows });
          states = displaced.length > 0 ? await statesOf(displaced) : new Map();
        }
      };
    },
    seal: (sql, batch) => (courier ? Promise.resolve() : moveMarker(sql, entry, batch)),
    async deliver(signal, through) {
      while (await courier?.deliverNext(signal, through));
    },
  };
}
