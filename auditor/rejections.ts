import type { KeyPattern } from '../changelog/formats/images.js';
import { sessionReader } from '../changelog/merging.js';
import type { Definition } from '../changelog/pipeline.js';
import { contains, type Span } from '../changelog/window.js';

/** Tells which keys the dead letters would have changed. */
export interface Rejections {
  explain(key: string): boolean;
  /** The letters' keys that have explained nothing so far. */
  unused(): KeyPattern[];
}

/** A rejected firing would have replaced the sessions within it. Under `delta` its sums would have gone on to those around it too. */
function mergesOf(patterns: readonly KeyPattern[], definition: Definition): (key: string) => boolean {
  const spansOf = sessionReader(definition);
  const byGroup = new Map<string, Span[]>();
  for (const span of spansOf(patterns.flatMap((cells) => (cells.includes(null) ? [] : cells.join('\t')))).values()) {
    const spans = byGroup.get(span.group) ?? [];
    byGroup.set(span.group, spans);
    spans.push(span);
  }
  const isDelta = definition.changelog === 'delta';
  return (key) => {
    const own = spansOf([key]).get(key);
    return Boolean(own && byGroup.get(own.group)?.some((it) => contains(it, own) || (isDelta && contains(own, it))));
  };
}

export function indexRejections(patterns: readonly KeyPattern[], definition: Definition): Rejections {
  const wouldMerge = definition.merging && patterns.length > 0 ? mergesOf(patterns, definition) : () => false;
  // Patterns are grouped by which of their cells are known, so a key is looked up once for each group.
  const groups = new Map<string, { known: number[]; byCells: Map<string, KeyPattern> }>();
  for (const pattern of patterns) {
    const known = pattern.flatMap((cell, c) => (cell === null ? [] : [c]));
    const group = groups.get(known.join()) ?? { known, byCells: new Map<string, KeyPattern>() };
    groups.set(known.join(), group);
    group.byCells.set(known.map((c) => pattern[c]).join('\t'), pattern);
  }
  const used = new Set<KeyPattern>();
  return {
    explain(key) {
      const cells = key.split('\t');
      const found = [...groups.values()].flatMap(({ known, byCells }) => {
        const pattern = byCells.get(known.map((c) => cells[c]).join('\t'));
        return pattern ? [pattern] : [];
      });
      for (const pattern of found) used.add(pattern);
      return found.length > 0 || wouldMerge(key);
    },
    unused: () => [...groups.values()].flatMap(({ byCells }) => [...byCells.values()]).filter((pattern) => !used.has(pattern)),
  };
}
