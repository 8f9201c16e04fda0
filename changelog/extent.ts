/** Where sessions lie. Those of one group that overlap or touch, transitively, are a unit, which is corrected and lifted as a whole. */
import type { Definition } from './pipeline.js';
import { hashOfText } from './row-hash.js';
import { compareTexts } from './row.js';
import { windowReader, type Edges, type Span } from './window.js';

/** `group` is a hash, in hex. Both edges belong to it: a session of Kafka Streams ends at its last event. */
export type Extent = Pick<Span, 'group' | 'start' | 'end'>;

/**
 * With no key, nothing says which columns name the group, so all rows are of one. A key with no proper window is a group of its own, with
 * empty edges.
 */
export function extentReader(definition: Definition, edges: Edges): (key: string) => Extent {
  const spanOf = windowReader(definition, edges);
  return (key) => {
    const span = spanOf(key);
    if (!span || span.end < span.start) return { group: hashOfText(`\n${key}`), start: '', end: '' };
    return { group: hashOfText(definition.key.length > 0 ? span.group : ''), start: span.start, end: span.end };
  };
}

/** The extents of the units that these make. */
export function joined(extents: readonly Extent[]): Extent[] {
  const units: { group: string; start: string; end: string }[] = [];
  for (const { group, start, end } of extents.toSorted(
    (a, b) => compareTexts(a.group, b.group) || compareTexts(a.start, b.start),
  )) {
    const last = units.at(-1);
    if (last?.group !== group || last.end < start) units.push({ group, start, end });
    else if (last.end < end) last.end = end;
  }
  return units;
}
