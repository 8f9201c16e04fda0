import { createHash } from 'node:crypto';

export const BUNDLE = 'trueup.js';

/**
 * The name of the file that holds V8's compiled form of this source. V8 itself compares only the source's length and its own
 * version, so it would run stale code for an edited bundle, and may crash on what another platform compiled.
 */
export function cacheNameOf(source: Buffer): string {
  const hash = createHash('sha256').update(source).digest('hex').slice(0, 16);
  return `${process.version}-${process.platform}-${process.arch}-${hash}.cache`;
}
