import { measureLateness } from '../../auditor/late-counts.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { revisionsByLateness } from '../../store/ledger/revisions.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { chart } from '../lateness/chart.js';
import { notesOn } from '../lateness/notes.js';
import { summarize, type Summary } from '../lateness/summary.js';
import { print } from '../output.js';

/** Reads whatever events are new, as an audit does. */
export async function latenessOf(context: Context, pipeline: Pipeline): Promise<Summary & { notes: string[] }> {
  const { name, window } = pipeline;
  if (!window) {
    throw new Refusal(
      "Lateness is measured from a window's end, and this pipeline has no window. " +
        'If its rows are windows, set window: { start: COLUMN, size: 1m, lateness: 2m } as the job has them.',
    );
  }
  const postgres = await context.stores.ledger();
  const entry = await requireEntry(postgres, name);
  const counts = { ...(await measureLateness(context, pipeline)), revisions: await revisionsByLateness(postgres, entry) };
  return { ...summarize(window.latenessMs, counts), notes: notesOn(pipeline, window, counts) };
}

export function lateness(context: Context, name: string, isJson: boolean): Promise<Exit> {
  return inTurn(context, [name], async (pipeline) => {
    const found = await latenessOf(context, pipeline);
    await print(isJson ? JSON.stringify({ pipeline: name, ...found }) : chart(name, found, found.notes));
  });
}
