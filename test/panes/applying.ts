/** Batches that end exactly where a test says, through the connector's plan and into its table. */
import { Changes, type Merges } from '../../changelog/changes.js';
import { createDecoder } from '../../changelog/decode.js';
import { prepare } from '../../connector/prepare.js';
import { amend } from '../../store/ledger/commit.js';
import type { Sql } from '../../store/postgres/postgres.js';
import { message, pack, POSTGRES } from '../changelog/decoding.js';
import type { InProcess } from '../product/in-process.js';
import { keyJson, valueOf, type Pane } from './model.js';

export async function applier({ context, pipeline }: InProcess, name: string) {
  const { signal } = new AbortController();
  const postgres = await context.stores.ledger();
  const { entry, apply, empty, courier } = await prepare(context.stores, pipeline(name), context.log, signal);
  const decode = createDecoder(entry.definition, POSTGRES);

  function stage(panes: readonly Pane[]) {
    const [changes, messages] = [new Changes(), pack(panes.map((pane) => message(valueOf(pane), keyJson(pane))))];
    panes.forEach((_, i) => {
      const letter = decode(messages, i, changes);
      if (letter) throw new Error(letter.reason);
    });
    return apply({ changes, partitions: () => Int32Array.from(panes, (pane) => pane.partition) });
  }

  async function commit<T>(write: (sql: Sql, batch: number) => Promise<T>): Promise<T> {
    const { result, batch } = await amend(postgres, entry, async (sql, batch) => ({ result: await write(sql, batch), batch }));
    while (await courier?.deliverNext(signal, batch));
    return result;
  }

  return {
    entry,
    stage,
    commit,
    apply: async (panes: readonly Pane[]): Promise<Merges> => commit(await stage(panes)),
    empty: () => commit(empty),
  };
}
