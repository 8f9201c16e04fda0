/** The times that follow a windowed key. No length says where the key ends, so each layout is told from the others here. */
import { BadRecord } from '../bad-record.js';
import type { ColumnType } from '../column-type.js';
import type { KeyWindow, Serde } from '../format.js';
import { spellTimestamp } from '../reading/spell.js';
import { SERDE_BYTES } from './serdes.js';

type Layout = KeyWindow['kind'] | 'plain' | 'store';

/** A session has its end and then its start. A window store's changelog has a start and a sequence number. */
const SUFFIX_BYTES: Record<Layout, number> = { session: 16, store: 12, time: 8, plain: 0 };
const LONGEST_FIRST = Object.keys(SUFFIX_BYTES) as Layout[];

const FIXES: Record<Layout, string> = {
  plain: 'has a key with no window. Remove format.windowed, or correct format.key',
  time: 'has a key that seems to end in a time window. Set format.windowed: time, or correct format.key',
  session: 'has a key that seems to end in a session window. Set format.windowed: session, or correct format.key',
  store:
    "has a key that seems to end in a window and a sequence number, as in a window store's changelog. " +
    'Read a topic that the job writes with toStream().to(...), or correct format.key',
};

/** Until the year 10889, epoch milliseconds begin with two zero bytes. Text does not hold them. */
const isTimeAt = (bytes: Buffer, at: number): boolean => bytes[at] === 0 && bytes[at + 1] === 0;

function fits(layout: Layout, serde: Serde, bytes: Buffer, start: number, end: number): boolean {
  const at = end - SUFFIX_BYTES[layout];
  if (at < start || at - start !== (SERDE_BYTES[serde] ?? at - start)) return false;
  return layout === 'plain' || (isTimeAt(bytes, at) && (layout !== 'session' || isTimeAt(bytes, at + 8)));
}

function layoutOf(declared: Layout, serde: Serde, bytes: Buffer, start: number, end: number): Layout | undefined {
  if (serde === 'bytes' && fits(declared, serde, bytes, start, end)) {
    // Any bytes may be the key's own. But a start that ends in four zero bytes falls on a whole second once in 17 years.
    const endsInSequence = declared === 'time' && bytes.readInt32BE(end - 4) === 0 && bytes.readInt32BE(end - 8) !== 0;
    return endsInSequence && fits('store', serde, bytes, start, end) ? 'store' : declared;
  }
  // Eight bytes alone are far more often a long than a window of the empty string.
  if (declared === 'plain' && end - start === SUFFIX_BYTES.time) return declared;
  return LONGEST_FIRST.find((layout) => fits(layout, serde, bytes, start, end));
}

/** Where the key itself ends. */
export function keyEnd(window: KeyWindow | undefined, serde: Serde, bytes: Buffer, start: number, end: number): number {
  const declared = window?.kind ?? 'plain';
  const found = layoutOf(declared, serde, bytes, start, end);
  if (found !== undefined && found !== declared) throw new BadRecord(FIXES[found]);
  const at = end - SUFFIX_BYTES[declared];
  if (!window || (at >= start && isTimeAt(bytes, at) && isTimeAt(bytes, end - 8))) return at;
  throw new BadRecord(`has a key that does not end in a ${window.kind} window. Correct format.windowed and format.key`);
}

function timeJson(epochMs: bigint, type: ColumnType): string {
  if (type.kind !== 'timestamp') return String(epochMs);
  const time = spellTimestamp(epochMs, 3);
  if (time === undefined) throw new BadRecord(`has a window at ${epochMs} ms, which is after the year 9999`);
  return `"${time}${type.instant ? 'Z' : ''}"`;
}

/** The start, and the end if it has a column, as JSON. `end` is where a key that `keyEnd` has taken ends with its window. */
export function windowTimes({ kind, sizeMs }: KeyWindow, types: readonly ColumnType[], bytes: Buffer, end: number): string[] {
  const from = bytes.readBigInt64BE(end - 8);
  const to = kind === 'session' ? bytes.readBigInt64BE(end - 16) : from + BigInt(sizeMs ?? 0);
  if (to < from) throw new BadRecord('has a session that ends before it starts. Correct format.windowed and format.key');
  return types.map((type, i) => timeJson(i === 0 ? from : to, type));
}
