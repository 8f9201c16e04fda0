/**
 * A block is a batch's effect in the Native format, in one LZ4 frame with checksums. Its columns are the sign and the row's hash
 * for a sign table, or whether the key is deleted for an upsert table, and then the row's own, in a canonical row's order.
 */
import { setImmediate } from 'node:timers/promises';
import { splitColumns } from '../../changelog/cells/split.js';
import { layoutOf } from '../../changelog/layout.js';
import type { Effect } from '../../changelog/net.js';
import { rowColumns, type Definition, type Mode } from '../../changelog/pipeline.js';
import { HASH_WORDS } from '../../changelog/row-hash.js';
import type { BlockInsert } from './clickhouse.js';
import { declaredType } from './columns.js';
import { internalList } from './layout.js';
import { NativeWriter } from './native.js';
import { identifiers } from './quote.js';

// No column of a table has such a name, so a partition key can be computed beside them.
export const BLOCK_SIGN = '_trueup_sign';
export const BLOCK_HASH = '_trueup_hash';
export const blockColumn = (c: number): string => `_trueup_${c}`;

const FRAMING: Record<Mode, readonly (readonly [name: string, type: string])[]> = {
  sign: [
    [BLOCK_SIGN, 'Int8'],
    [BLOCK_HASH, 'UInt128'],
  ],
  upsert: [['_trueup_deleted', 'UInt8']],
};

/** A sign is 1 or -1, so a row goes in as often as its weight says. */
function copiesOf({ changes: { weights }, picks }: Effect): Int32Array {
  let count = 0;
  for (let p = 0; p < picks.length; p++) count += Math.abs(weights[picks[p]]);
  if (count === picks.length) return picks;
  const copies = new Int32Array(count);
  for (let p = 0, at = 0; p < picks.length; p++) copies.fill(picks[p], at, (at += Math.abs(weights[picks[p]])));
  return copies;
}

function writeFlags(out: NativeWriter, weights: Int32Array, rows: Int32Array, ifAdded: number, ifRetracted: number): void {
  const at = out.zeros(1);
  const { view } = out.bytes;
  for (let p = 0; p < rows.length; p++) view.setInt8(at + p, weights[rows[p]] > 0 ? ifAdded : ifRetracted);
}

function writeHashes(out: NativeWriter, hashes: Int32Array, rows: Int32Array): void {
  let at = out.zeros(HASH_WORDS * 4);
  const { view } = out.bytes;
  for (let p = 0; p < rows.length; p++) {
    for (let w = 0; w < HASH_WORDS; w++, at += 4) view.setInt32(at, hashes[rows[p] * HASH_WORDS + w]);
  }
}

/** Calls of the result must not overlap. */
export function blockEncoder(definition: Definition): (effect: Effect) => Promise<Buffer> {
  const columns = rowColumns(definition);
  const { mode } = definition.into;
  const [flag, hash] = FRAMING[mode];
  const out = new NativeWriter();

  return async (effect) => {
    const { compressFrameSync } = await import('lz4-napi');
    const { changes, hashes } = effect;
    const rows = copiesOf(effect);
    out.begin(FRAMING[mode].length + columns.length, rows.length);
    out.head(...flag);
    if (mode === 'upsert') writeFlags(out, changes.weights, rows, 0, 1);
    else {
      writeFlags(out, changes.weights, rows, 1, -1);
      out.head(...hash);
      writeHashes(out, hashes, rows);
    }
    const nextColumn = splitColumns(changes, rows);
    for (const [c, { type }] of columns.entries()) {
      // The round trips of the blocks before this one go on meanwhile.
      await setImmediate();
      out.column(blockColumn(c), type, nextColumn());
    }
    // The library's other way, on a thread of the pool, holds on to hundreds of megabytes that have been freed.
    return compressFrameSync(out.block, { blockChecksums: true });
  };
}

/** A row's `_row_hash`, given the hash's words in hex. */
export function hashValue(hex: string): string {
  return `reinterpretAsUInt128(unhex(${hex}))`;
}

/** How ClickHouse reads the block of this batch into `table`. */
export function blockColumns(
  table: string,
  definition: Definition,
  batch: number,
): Pick<BlockInsert, 'into' | 'select' | 'structure'> {
  const { mode } = definition.into;
  const layout = layoutOf(definition);
  const columns = rowColumns(layout);
  const all = [...FRAMING[mode], ...columns.map(({ type }, c) => [blockColumn(c), declaredType(type)])];
  return {
    into: `${table} (${internalList(layout)}, ${identifiers(columns)})`,
    select: [...(mode === 'upsert' ? [batch] : []), ...all.map(([name]) => name)].join(', '),
    structure: all.map((column) => column.join(' ')).join(', '),
  };
}
