/**
 * Two words for each shelf or bucket: the sum of its rows' counts, and the sum of each row's count times its hash. Both wrap
 * around, so rows can be added and taken away in any order.
 */
export type Digests = BigInt64Array;

export function noDigests(bits: number): Digests {
  return new BigInt64Array(2 << bits);
}

/** Each line has a place, a count and a sum, with tabs between them. */
export function addLines(digests: Digests, lines: readonly string[]): Digests {
  for (const line of lines) {
    const [place, count, sum] = line.split('\t');
    digests[2 * Number(place)] += BigInt(count);
    digests[2 * Number(place) + 1] += BigInt(sum);
  }
  return digests;
}

/** A place whose rows cancel is the same as one that has none. Without `b`, the places that have rows. */
export function differingPlaces(a: Digests, b: Digests = new BigInt64Array(a.length)): number[] {
  const places: number[] = [];
  for (let at = 0; at < a.length; at += 2) if (a[at] !== b[at] || a[at + 1] !== b[at + 1]) places.push(at / 2);
  return places;
}

export function countRows(digests: Digests, places = differingPlaces(digests)): number {
  return places.reduce((sum, place) => sum + Number(digests[2 * place]), 0);
}
