/** Turns deltas and merging sessions into upserts. Their state is read under the lock, and moves in the batch's transaction. */
import { Changes, keyRows, type Merges, type Records } from '../changelog/changes.js';
import { totalling } from '../changelog/delta.js';
import { applyFirings, firingsOf, type Prior } from '../changelog/firings.js';
import { liveSessions, sessionReader } from '../changelog/merging.js';
import { net } from '../changelog/net.js';
import { keyOf } from '../changelog/row.js';
import { readKeyRows } from '../store/ledger/key-rows.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { sessionsNear, writeSessions } from '../store/ledger/sessions.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Sink } from '../store/table.js';

/** Like a `Sink`, for a batch that is not netted yet. It may overwrite the weights. */
export type Apply = (records: Records) => Promise<(sql: Sql, batch: number) => Promise<Merges>>;

/** `sink` takes upserts, and under `delta` it keeps each key's row in the ledger. */
export function firingRule(entry: Entry, sink: Sink): Apply {
  const { definition } = entry;
  const keyWidth = definition.key.length;
  const total = definition.changelog === 'delta' ? totalling(definition) : undefined;
  const spansOf = sessionReader(definition);

  async function readSums(sql: Sql, keys: readonly string[]): Promise<Prior['sums']> {
    if (!total) return undefined;
    const rows = await readKeyRows(sql, entry, keyRows(keys, keyWidth));
    return { total, rows: new Map(rows.map((row) => [keyOf(row, keyWidth), row])) };
  }

  return (records) => {
    const firings = firingsOf(records);
    const keys = new Set(firings.map(({ key }) => key));
    const own = spansOf(keys);
    const near = own.size > 0 ? sessionsNear(entry, own.values()) : undefined;

    return Promise.resolve(async (sql, batch) => {
      const stored = await near?.(sql);
      const others = [...(stored?.keys() ?? [])].filter((key) => !keys.has(key));
      const spans = new Map([...own, ...spansOf(others)]);
      const sessions = stored && liveSessions(spans, stored);
      const { rows, merges } = applyFirings(firings, { sessions, sums: await readSums(sql, [...keys, ...others]) });
      if (sessions) await writeSessions(sql, entry, sessions.changed(), spans);

      const changes = new Changes(rows.size);
      for (const [key, row] of rows) changes.pushText(row ?? key, keyWidth, row === undefined ? -1 : 1);
      const write = await sink(net(changes, 'upsert'));
      await write(sql, batch);
      return merges;
    });
  };
}
