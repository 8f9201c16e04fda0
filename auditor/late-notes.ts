/** Where an audit cannot tell late events from faults of the job, it says so. */
import type { Pipeline } from '../changelog/pipeline.js';
import { isSession } from '../changelog/window.js';
import { counted } from '../runtime/words.js';

const CANNOT_TELL = 'late events cannot be told from faults of the job';

function limitOf({ window, audit: { source } }: Pipeline): string | undefined {
  if (!window || !source) return undefined;
  if (!('events' in source && source.events.late)) {
    const settings = 'events' in source ? 'audit.late' : "audit.late, and the job's input in audit.source.events";
    return `With no side output, ${CANNOT_TELL}, and both count as job. If the job has one, name it in ${settings}.`;
  }
  if (isSession(window))
    return `Some ${CANNOT_TELL}: a session that has expired cannot merge, so an event that the job accepted may leave apart what the query joins.`;
  if (window.sizeMs === undefined || (window.slideMs ?? Infinity) >= window.sizeMs) return undefined;
  return `Some ${CANNOT_TELL}: an event that is too late for only some of its hopping windows does not reach the side output.`;
}

/** Sentences for the reason of an audit that put `jobKeys` down to the job, and found no equal row for `strays` late events. */
export function lateNotes(pipeline: Pipeline, jobKeys: number, strays: number): string[] {
  const stray =
    `The events have no equal row for ${counted(strays, 'late event')}. ` +
    'The side output must hold each event unchanged, and audit.source.events all that the job read.';
  return [jobKeys > 0 ? limitOf(pipeline) : undefined, strays > 0 ? stray : undefined].filter((it) => it !== undefined);
}
