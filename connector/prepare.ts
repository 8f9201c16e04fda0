import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import { countCorrections } from '../store/ledger/corrections.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { register } from '../store/ledger/register.js';
import type { Stores } from '../store/stores.js';
import type { Table } from '../store/table.js';
import { openTable } from '../store/tables.js';
import { plan, type Plan } from './plan.js';

export interface Prepared extends Plan {
  readonly entry: Entry;
  readonly table: Table;
}

/** Readies a pipeline for writing: creates what is missing, and refuses whatever would make the table wrong. */
export async function prepare(stores: Stores, pipeline: Pipeline, log: Log, signal: AbortSignal): Promise<Prepared> {
  const entry = await register(stores, pipeline);
  const table = await openTable(stores, entry);
  await table.verify(entry);
  await table.checkLayout(entry);
  const planned = await plan(stores, entry, log);
  if (pipeline.audit.source || (await countCorrections(await stores.ledger(), entry)) > 0) await planned.corrections.offer();
  // What was committed is owed to the table, whatever has become of the input or of the process that committed it.
  while (await planned.courier?.deliverNext(signal, entry.batch));
  await planned.corrections.deliver(signal, entry.batch);
  return { entry, table, ...planned };
}
