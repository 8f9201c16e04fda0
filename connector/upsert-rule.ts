/** Applies an upsert changelog to a table of signs. A record does not say which row it replaces, so the ledger remembers. */
import { copyRows, where } from '../changelog/changes.js';
import { net } from '../changelog/net.js';
import { readKeyRows, writeKeyRows } from '../store/ledger/key-rows.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sink } from '../store/table.js';

export function upsertRule(entry: Entry, sink: Sink): Sink {
  return (effect) => {
    const rows = copyRows(effect);
    const added = where(rows.picks, (i) => rows.changes.weights[i] > 0);
    return Promise.resolve(async (sql, batch) => {
      const { changes } = copyRows({ changes: rows.changes, picks: added });
      for (const replaced of await readKeyRows(sql, entry, rows)) changes.pushText(replaced, entry.definition.key.length, -1);
      await writeKeyRows(sql, entry, rows);
      const write = await sink(net(changes, 'retract'));
      await write(sql, batch);
    });
  };
}
