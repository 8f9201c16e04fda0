/** What the figures leave out, and how to get it. */
import type { Pipeline } from '../../changelog/pipeline.js';
import { isSession, type Window } from '../../changelog/window.js';
import { counted, spellSpan } from '../../runtime/words.js';
import { countIf, type Counts } from './summary.js';

function aboutEvents({ audit: { source } }: Pipeline, window: Window, { events, sideOutput }: Counts): string[] {
  if (!events) {
    const fix =
      source && 'events' in source
        ? "Set audit.source.events.time to the column with an event's time."
        : "Set audit.source.events to the job's input, and audit.late to its side output if it has one.";
    return [`A changelog has no trace of what the job dropped, so it cannot show what a longer lateness would keep. ${fix}`];
  }
  const hopping = window.slideMs !== undefined && window.sizeMs !== undefined ? window.sizeMs - window.slideMs : 0;
  return [
    `These are estimates. An event is measured from ${isSession(window) ? 'its own time' : "its window's end"} to the newest event before it. ` +
      `That is more than the job finds, by its watermark's delay${isSession(window) ? ' and in Flink by the gap' : ''}, so fewer may be too late than is shown.`,
    ...(hopping > 0 ? [`That is for the last of an event's windows. To keep it in them all, add ${spellSpan(hopping)}.`] : []),
    ...(sideOutput ? [] : ['Only a side output shows which events the job did drop. If it has one, set audit.late.']),
  ];
}

function aboutSideOutput({ latenessMs }: Window, { sideOutput }: Counts): string[] {
  if (!sideOutput) return [];
  const { counts, noEstimate } = sideOutput;
  const early = countIf(counts, (edge) => edge <= latenessMs);
  return [
    noEstimate > 0 &&
      `The side output has ${counted(noEstimate, 'event')} with no estimate, for want of a time or of an equal row in ` +
        'audit.source.events. No lateness is taken to keep those.',
    early > 0 &&
      `The side output has ${counted(early, 'event')} that a lateness of ${spellSpan(latenessMs)} should have kept. ` +
        "Check that window.size and window.lateness are the job's own, and that audit.late is its side output.",
  ].filter((it) => it !== false);
}

function aboutRevisions({ sizeMs, latenessMs }: Window, { revisions }: Counts): string[] {
  if (revisions.size === 0) return [];
  const beyond = countIf(revisions, (edge) => edge > latenessMs);
  return [
    'A changelog has no watermark, so a revision is measured to the start of the newest window before it. ' +
      'If the job fires no window before its end, every revision was late, ' +
      `and ${sizeMs === undefined ? 'by more than is shown' : `each time that is shown is ${spellSpan(sizeMs)} or more too low`}.`,
    beyond > 0 &&
      `${counted(beyond, 'revision')} came later than window.lateness allows. Set that to the job's allowed lateness.`,
  ].filter((it) => it !== false);
}

export function notesOn(pipeline: Pipeline, window: Window, counts: Counts): string[] {
  return [...aboutEvents(pipeline, window, counts), ...aboutSideOutput(window, counts), ...aboutRevisions(window, counts)];
}
