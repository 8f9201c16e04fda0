/** Nothing in a Kafka Streams record names its serde, so it is told from what all the keys, or all the values, have in common. */
import { isUtf8 } from 'node:buffer';
import type { Serde } from '../format.js';
import { parseJson } from './json.js';

const TIME_BYTES = 8;
/** Window times from 2001 to 2100. */
const [FIRST_MS, LAST_MS] = [1e12, 4.1e12];

export const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.some((byte) => byte < 9 || (byte > 13 && byte < 27));

/** Read as floats, counts are absurdly small, or NaN. */
const isEverydayFloat = (value: number): boolean => value === 0 || (Math.abs(value) > 1e-9 && Math.abs(value) < 1e15);

export function serdeOf(all: readonly Buffer[]): Serde {
  const areAll = (length: number): boolean => all.every((bytes) => bytes.length === length);
  const areFloats = (values: number[]): boolean => values.every(isEverydayFloat) && values.some((value) => value !== 0);
  if (all.every(isText)) return all.every((bytes) => parseJson(bytes)?.kind === 'object') ? 'json' : 'string';
  if (areAll(8)) return areFloats(all.map((bytes) => bytes.readDoubleBE())) ? 'double' : 'long';
  if (areAll(4)) return areFloats(all.map((bytes) => bytes.readFloatBE())) ? 'float' : 'integer';
  if (areAll(2)) return 'short';
  return areAll(1) && all.every(([byte]) => byte <= 1) ? 'boolean' : 'bytes';
}

export interface KeyLayout {
  readonly key: Serde;
  readonly windowed?: 'time' | 'session';
  /** The keys without their windows. */
  readonly inner: readonly Buffer[];
}

export function keyLayoutOf(keys: readonly Buffer[]): KeyLayout {
  const endsInTimes = (count: number): boolean =>
    keys.every((key) => {
      const ms = key.length > count * TIME_BYTES ? Number(key.readBigInt64BE(key.length - count * TIME_BYTES)) : 0;
      return ms >= FIRST_MS && ms <= LAST_MS;
    });
  const times = keys.length === 0 || !endsInTimes(1) ? 0 : endsInTimes(2) ? 2 : 1;
  const inner = keys.map((key) => key.subarray(0, key.length - times * TIME_BYTES));
  return { key: serdeOf(inner), inner, ...(times > 0 && { windowed: times === 1 ? 'time' : 'session' }) };
}
