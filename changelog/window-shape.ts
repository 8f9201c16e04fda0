/** Whether windows have the size and the slide that were configured. With others, they would be final at the wrong time. */
import { spellSpan } from '../runtime/words.js';
import type { Pane } from './panes.js';
import type { Window } from './window.js';

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];

/** Some jobs give a window's last millisecond for its end, and daylight saving changes a day's length. */
const slackOf = (lengthMs: number): number => (lengthMs >= DAY_MS ? HOUR_MS : 0) + 1;

/** What speaks against the settings, with the fix. `knownMs` is the start of any earlier window. */
export function shapeFault({ sizeMs, slideMs }: Window, panes: readonly Pane[], knownMs?: number): string | undefined {
  if (sizeMs === undefined) return undefined;
  const stepMs = slideMs ?? sizeMs;
  for (const { startMs, endMs } of panes) {
    if (endMs === null) continue;
    if (Math.abs(endMs - startMs - sizeMs) > slackOf(sizeMs))
      return `A window is ${spellSpan(endMs - startMs)} long, and window.size is ${spellSpan(sizeMs)}. Correct that`;
    const apartMs = Math.abs(startMs - (knownMs ??= startMs));
    if (Math.min(apartMs % stepMs, stepMs - (apartMs % stepMs)) <= slackOf(stepMs)) continue;
    const fix = slideMs === undefined ? 'Correct window.size, or for hopping windows set window.slide' : 'Correct window.slide';
    return `Two windows start ${spellSpan(apartMs)} apart, which is no multiple of ${spellSpan(stepMs)}. ${fix}`;
  }
  return undefined;
}
