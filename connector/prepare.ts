import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import { countCorrections } from '../store/ledger/corrections.js';
import { configuredName, type Entry } from '../store/ledger/pipelines.js';
import { register } from '../store/ledger/register.js';
import { wantsOverlay } from '../store/overlay.js';
import type { Stores } from '../store/stores.js';
import type { Table } from '../store/table.js';
import { openTable } from '../store/tables.js';
import { openWindowsView } from '../store/windows.js';
import { plan, type Plan } from './plan.js';
import { trackWindows, type Windows } from './windows.js';

export interface Prepared extends Plan {
  readonly entry: Entry;
  readonly table: Table;
  readonly windows?: Windows;
}

/** Readies a pipeline for writing: creates what is missing, and refuses whatever would make the table wrong. */
export async function prepare(stores: Stores, pipeline: Pipeline, log: Log, signal: AbortSignal): Promise<Prepared> {
  const entry = await register(stores, pipeline);
  const table = await openTable(stores, entry);
  await table.verify(entry);
  await table.checkLayout(entry);
  const planned = await plan(stores, entry, log);
  const { window } = pipeline;
  const isShadow = entry.name !== configuredName(entry.name);
  if ((wantsOverlay(pipeline) && !isShadow) || (await countCorrections(await stores.ledger(), entry)) > 0)
    await planned.corrections.offer();
  const view = window || entry.hasWindow ? await openWindowsView(stores, entry) : undefined;
  await view?.offer(pipeline);
  // What was committed is owed to the table, whatever has become of the input or of the process that committed it.
  while (await planned.courier?.deliverNext(signal, entry.batch));
  await planned.corrections.deliver(signal, entry.batch);
  await view?.deliver();
  return { entry, table, ...planned, windows: window && view && trackWindows(pipeline, window, entry, view, log) };
}
