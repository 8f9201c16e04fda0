/** Applies a keyed retract changelog to a table that has one row for each key. changelog/resolve.ts has the rule itself. */
import { allRows, Changes, indexes, keyRows, where, type Rows } from '../changelog/changes.js';
import { groupByKey, settle, type KeyedEffect } from '../changelog/resolve.js';
import { addCount, keyOf, type Counts } from '../changelog/row.js';
import { HASH_WORDS, hashRows } from '../changelog/row-hash.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { putSideRows, takeSideRows, type SideRow } from '../store/ledger/side-rows.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Swaps } from '../store/postgres/swaps.js';
import type { Write } from '../store/table.js';

type RowSink = (rows: Rows) => Promise<Write>;

function countsOf(byKey: Map<string, Counts>, key: string): Counts {
  const counts = byKey.get(key) ?? new Map<string, number>();
  byKey.set(key, counts);
  return counts;
}

/** Marks the batch's keys that have side rows. A key whose hash only begins alike is marked too, which does no harm. */
function markKeysOf(sideRows: readonly SideRow[], keyWidth: number, { keys, keyHashes }: KeyedEffect, marks: Uint8Array): void {
  const { changes: rows } = keyRows(
    sideRows.map(({ row }) => keyOf(row, keyWidth)),
    keyWidth,
  );
  const firstWords = new Set(hashRows(rows, 'key').filter((_, at) => at % HASH_WORDS === 0));
  keys.forEach((i, k) => (marks[k] |= Number(firstWords.has(keyHashes[i * HASH_WORDS]))));
}

function unmarked({ keys }: KeyedEffect, marks: Uint8Array): Int32Array {
  return where(indexes(keys.length), (k) => marks[k] === 0);
}

export function retractRule(entry: Entry, swaps: Swaps, sink: RowSink): RowSink {
  const keyWidth = entry.definition.key.length;

  /** The slow path: reads the marked keys' state, adds the batch to it, and writes it back. */
  async function settleKeys(sql: Sql, batch: number, effect: KeyedEffect, marks: Uint8Array, sideRows: SideRow[]): Promise<void> {
    const { changes, picks, keys, keyOfPick } = effect;
    const effects = new Map<string, Counts>();
    picks.forEach((i, p) => {
      if (marks[keyOfPick[p]]) addCount(countsOf(effects, changes.keyText(i)), changes.rowText(i), changes.weights[i]);
    });
    const sides = new Map<string, Counts>();
    for (const { row, count } of sideRows) addCount(countsOf(sides, keyOf(row, keyWidth)), row, count);
    const shownRows = await swaps.shown(sql, { changes, picks: keys.filter((_, k) => marks[k]) });
    const shown = new Map(shownRows.map((row) => [keyOf(row, keyWidth), row]));

    const writes = new Changes();
    for (const [key, counts] of effects) {
      const next = settle({ shown: shown.get(key), side: countsOf(sides, key) }, counts);
      sides.set(key, next.side);
      if (next.shown !== shown.get(key)) writes.pushText(next.shown ?? key, keyWidth, next.shown === undefined ? -1 : 1);
    }
    const write = await sink(allRows(writes));
    await write(sql, batch);

    const kept = [...sides.values()].flatMap((counts) => [...counts]);
    const keptRows = new Changes();
    for (const [row] of kept) keptRows.pushText(row, keyWidth, 1);
    const keptCounts = kept.map(([, count]) => count);
    await putSideRows(sql, entry, keptRows, keptCounts);
  }

  return (netted) => {
    const effect = groupByKey(netted);
    const hopeful = swaps.stage(effect, unmarked(effect, effect.tangled));
    return Promise.resolve(async (sql, batch) => {
      const marks = effect.tangled.slice();
      const sideRows = await takeSideRows(sql, entry, effect);
      if (sideRows.length > 0) markKeysOf(sideRows, keyWidth, effect, marks);
      const swap = sideRows.length > 0 ? swaps.stage(effect, unmarked(effect, marks)) : hopeful;
      for (const misfit of await swap(sql)) marks[misfit] = 1;
      if (sideRows.length > 0 || marks.includes(1)) await settleKeys(sql, batch, effect, marks, sideRows);
    });
  };
}
