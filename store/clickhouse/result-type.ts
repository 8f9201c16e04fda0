/** Reads a type as ClickHouse spells it. */
import type { Family, ResultColumn } from '../source-columns.js';

const FAMILIES: readonly (readonly [RegExp, Family])[] = [
  [/^Bool/, 'boolean'],
  [/^(Fixed)?String/, 'bytes'],
  [/^(U?Int\d|Decimal)/, 'exact'],
  [/^Float/, 'float'],
  [/^DateTime/, 'either-time'],
  [/^Date/, 'date'],
  [/^Time/, 'time'],
  [/^IntervalMonth/, 'months'],
  [/^IntervalMillisecond/, 'millis'],
  [/^Array/, 'array'],
  [/^Map/, 'map'],
  [/^Tuple/, 'row'],
];

function argumentsOf(type: string): string[] {
  const found = [''];
  let depth = 0;
  for (const [token] of type.slice(type.indexOf('(') + 1, -1).matchAll(/`(?:[^`\\]|\\.)*`|'(?:[^'\\]|\\.)*'|[^`'(),]+|./gs)) {
    depth += token === '(' ? 1 : token === ')' ? -1 : 0;
    if (token === ',' && depth === 0) found.push('');
    else found[found.length - 1] += token;
  }
  return found.map((text) => text.trim());
}

/** The one type in a Variant that has no other. */
export function variantOf(type: string): string | undefined {
  const choices = type.startsWith('Variant(') ? argumentsOf(type) : [];
  return choices.length === 1 ? choices[0] : undefined;
}

function part(text: string): ResultColumn {
  const named = /^(?:(\w+)|`((?:[^`\\]|\\.)*)`)\s+/.exec(text);
  return resultColumn(named ? (named.at(1) ?? named[2].replace(/\\(.)/g, '$1')) : '', text.slice(named?.[0].length));
}

export function resultColumn(name: string, type: string): ResultColumn {
  const inner = /^(LowCardinality|Nullable|SimpleAggregateFunction)\(/.test(type) ? argumentsOf(type).at(-1) : variantOf(type);
  if (inner !== undefined) return { ...resultColumn(name, inner), type };
  const family = FAMILIES.find(([pattern]) => pattern.test(type))?.[1] ?? 'other';
  return { name, type, family, parts: ['array', 'map', 'row'].includes(family) ? argumentsOf(type).map(part) : [] };
}
