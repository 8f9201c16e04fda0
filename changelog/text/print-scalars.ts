/** The values that Java's toString spells otherwise than Flink's JSON does. */
import type { ScalarType } from '../column-type.js';

const PERIOD = /^P(?=.)(?:(-?\d{1,10})Y)?(?:(-?\d{1,10})M)?(?:0D)?$/;
const DURATION = /^PT(?=.)(?:(-?\d{1,16})H)?(?:(-?\d\d?)M)?(?:(-?\d\d?)(?:\.(\d{1,3}))?S)?$/;

export function printedScalar(text: string, type: ScalarType): string {
  if (type.kind !== 'interval') return text;
  const parts = (type.unit === 'months' ? PERIOD : DURATION).exec(text);
  if (!parts) return text;
  const [, first = '0', second = '0', seconds = '0', fraction = ''] = parts;
  if (type.unit === 'months') return String(BigInt(first) * 12n + BigInt(second));
  return String((BigInt(first) * 60n + BigInt(second)) * 60_000n + BigInt(seconds + fraction.padEnd(3, '0')));
}
