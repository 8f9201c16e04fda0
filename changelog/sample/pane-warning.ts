/** Firings that are taken for another kind leave wrong totals, and no dead letter. */
import { counted } from '../../runtime/words.js';
import { isSession, windowReader } from '../window.js';
import type { Judged } from './format-fault.js';
import { panesOf, refiringsOf } from './panes.js';
import { HINTS, isTombstone, type Sampled, type Trial } from './sample.js';

export function paneWarning(
  records: readonly Sampled[],
  { changes }: Trial,
  { definition, window, whereIs }: Judged,
): string | undefined {
  const { changelog, format, merging } = definition;
  if (changelog === 'retract' || format.type === 'kafka-streams' || (changelog === 'upsert' && !window)) return undefined;
  const refirings = refiringsOf(changes, window && isSession(window) ? windowReader(definition, window) : undefined);

  const merged = refirings.filter(({ earlier, later }) => earlier.key !== later.key).length;
  if (!merging && merged >= HINTS && !records.some(isTombstone) && changes.every(({ weight }) => weight > 0)) {
    const sign = `${counted(merged, 'firing')} contain an earlier window, which nothing removes`;
    return `These look like sessions that merge: ${sign}. If so, set window.merging: true (${whereIs('window')}), and reset the pipeline.`;
  }

  const panes = panesOf(refirings, definition);
  if (!panes || panes.firings < HINTS || (panes.kind === 'discarding') === (changelog === 'delta')) return undefined;
  const [seen, harm, fix] =
    changelog === 'delta'
      ? ['a whole result', 'the earlier ones are counted again', 'upsert with no sum']
      : ['only what is new', 'the earlier ones are lost', 'delta with sum: [COLUMN, ...]'];
  const setting = `set changelog: ${fix} (${whereIs('changelog')}), and reset the pipeline`;
  return `A firing seems to hold ${seen}: ${panes.sign}. Under ${changelog} ${harm}. If so, ${setting}.`;
}
