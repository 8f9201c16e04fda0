import fc from 'fast-check';
import { seed } from '../changelog/seed.js';
import { sessionFirings, type Pane, type Rule } from '../panes/model.js';

export const draw = <T>(any: fc.Arbitrary<T>): T => fc.sample(any, { seed, numRuns: 1 })[0];

export const exactly = <T>(item: fc.Arbitrary<T>, length: number) => fc.array(item, { minLength: length, maxLength: length });

/** What a job with sessions writes for so many events. Each firing has a note of its own. */
export function realFirings(rule: Rule, count: number): Pane[] {
  const event = fc.record({ k: fc.constantFrom('a', 'b', 'c'), at: fc.noBias(fc.nat(count * 4)) });
  return sessionFirings(rule, draw(exactly(event, count))).map((it, i) => ({ ...it, values: { ...it.values!, note: `#${i}` } }));
}

export function chunked<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, c) => items.slice(c * size, (c + 1) * size));
}
