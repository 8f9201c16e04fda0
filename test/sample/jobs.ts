/** Simulated jobs, and samples of what they write. */
import type { Sample } from '../../changelog/sample/sample.js';
import { message, pack } from '../changelog/decoding.js';
import type { Row } from '../product/project.js';

export interface Step {
  row: Row;
  adds: boolean;
}

/** A count for each key, as GROUP BY writes it. A negative event removes its key. */
export function counting(events: readonly number[]): Step[] {
  const counts = new Map<number, number>();
  return events.flatMap((event) => {
    const k = event < 0 ? ~event : event;
    const n = counts.get(k);
    const steps = n === undefined ? [] : [{ row: { k: `k${k}`, n }, adds: false }];
    if (event < 0) counts.delete(k);
    else counts.set(k, (n ?? 0) + 1);
    return event < 0 ? steps : [...steps, { row: { k: `k${k}`, n: (n ?? 0) + 1 }, adds: true }];
  });
}

export const range = (count: number): number[] => Array.from({ length: count }, (_, i) => i);

/** `events` events, spread over `keys` keys. */
export const job = (keys: number, events: number): Step[] => counting(range(events).map((i) => (i * i + (i >> 2) + i) % keys));

export const debezium = ({ row, adds }: Step): string =>
  JSON.stringify(adds ? { before: null, after: row, op: 'c' } : { before: row, after: null, op: 'd' });
export const flagged = ({ row, adds }: Step): string => JSON.stringify({ flag: adds, ...row });

export type Written = string | Buffer | { key?: string | Buffer; value: string | Buffer | null; partition?: number };

export function sampleOf(written: readonly Written[], isWhole = true): Sample {
  const all = written.map((it) => (typeof it === 'string' || Buffer.isBuffer(it) ? { value: it } : it));
  const packed = pack(
    all.map(({ key, value }: { key?: string | Buffer; value: string | Buffer | null }) => message(value, key ?? null)),
  );
  const messages = { ...packed, partitions: Int32Array.from(all, (it) => ('partition' in it ? (it.partition ?? 0) : 0)) };
  return { records: all.map((_, i) => ({ messages, i })), isWhole };
}

export function long(...values: number[]): Buffer {
  const bytes = Buffer.alloc(values.length * 8);
  values.forEach((value, i) => bytes.writeBigInt64BE(BigInt(value), i * 8));
  return bytes;
}
