/** How late a pipeline's events came, whether or not the job has a side output. */
import { latenessEdges } from '../changelog/lateness.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { countByLateness, type EventCounts } from '../store/events-late.js';
import { settledEntry } from '../store/swap.js';
import type { Auditor } from './auditor.js';
import { feedsOf } from './events-input.js';
import { loadEvents } from './events.js';
import { withFold } from './fold.js';
import { gridOf } from './late-log.js';

/** Loads the events and the side output, and counts both by the edge of their bucket. Undefined if no events with times are configured. */
export async function measureLateness(auditor: Auditor, pipeline: Pipeline): Promise<EventCounts | undefined> {
  const { stores, log } = auditor;
  const { source } = pipeline.audit;
  if (!source || !('events' in source) || feedsOf(pipeline, source.events).all.time === undefined) return undefined;
  return withFold(await stores.ledger(), pipeline.name, log, async () => {
    const entry = await settledEntry(stores, pipeline.name);
    const loads = await loadEvents(auditor, pipeline, source.events, entry);
    return countByLateness(stores, loads, latenessEdges(pipeline.window?.latenessMs ?? 0), await gridOf(stores, pipeline, entry));
  });
}
