/**
 * Tells whether a block is in its table. ClickHouse's word is not enough: killed during an insert, it can keep the token and
 * lose the rows, and then it answers the next try with "OK". A block lands whole or not at all, so a few of its rows speak
 * for all of it.
 */
import type { Effect } from '../../changelog/net.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { HASH_WORDS } from '../../changelog/row-hash.js';
import type { Parcel, Witness } from '../ledger/outbox.js';
import { hashValue } from './block.js';
import type { ClickHouse } from './clickhouse.js';
import { keyCondition } from './columns.js';
import { literal } from './quote.js';

const LONGEST_CELL = 1000;

/**
 * The middle and last rows, and the first that is added, whose arrival no deletion can mimic. In an upsert table every row
 * bears its batch's number, so it needs none.
 */
export function chooseWitnesses({ changes, picks, hashes }: Effect, { key, into }: Definition): Witness[] {
  if (into.mode === 'upsert') return [];
  const first = picks.find((i) => changes.weights[i] > 0) ?? picks[0];
  return [...new Set([first, picks[picks.length >> 1], picks[picks.length - 1]])].map((i) => ({
    hash: Array.from(hashes.subarray(i * HASH_WORDS, (i + 1) * HASH_WORDS), (word) =>
      (word >>> 0).toString(16).padStart(8, '0'),
    ).join(''),
    weight: changes.weights[i],
    key: changes
      .keyText(i)
      .split('\t', key.length)
      .map((cell) => (cell.length > LONGEST_CELL ? null : cell)),
  }));
}

/** Each witness's summed sign in the table, which no merge changes. */
export async function countWitnesses(
  clickhouse: ClickHouse,
  table: string,
  { witnesses, definition }: Parcel,
): Promise<number[]> {
  if (witnesses.length === 0) return [];
  const columns = rowColumns(definition);
  const isRow = ({ hash }: Witness): string => `_row_hash = ${hashValue(literal(hash))}`;
  // The hash alone says which row it is. The key is there for the index.
  const places = witnesses.map((it) =>
    [...it.key.flatMap((cell, c) => (cell === null ? [] : keyCondition(columns[c], cell))), isRow(it)].join(' AND '),
  );
  const [{ _trueup_counts }] = await clickhouse.query<{ _trueup_counts: number[] }>(
    `SELECT [${witnesses.map((it) => `sumIf(_sign, ${isRow(it)})`).join(', ')}] AS _trueup_counts
     FROM ${table} WHERE (${places.join(') OR (')})`,
  );
  return _trueup_counts;
}

/** Whether each witness has arrived. `before` is what `countWitnesses` gave before the first try. It holds until the next block is sent. */
export async function arrivals(
  clickhouse: ClickHouse,
  table: string,
  parcel: Parcel,
  before: readonly number[],
): Promise<boolean[]> {
  if (parcel.witnesses.length === 0) {
    return [(await clickhouse.query(`SELECT 1 FROM ${table} WHERE _version = ${parcel.batch} LIMIT 1`)).length > 0];
  }
  const counts = await countWitnesses(clickhouse, table, parcel);
  return parcel.witnesses.map(({ weight }, w) => counts[w] === before[w] + weight);
}
