/**
 * Tells whether a block is in its table. ClickHouse's word is not enough: killed during an insert, it can keep the token and
 * lose the rows, and then it answers the next try with "OK". A block lands whole or not at all in each partition, so a few of
 * its rows there speak for all the rest.
 */
import { IS_NULL, splitColumns } from '../../changelog/cells/split.js';
import { layoutOf, type Layout } from '../../changelog/layout.js';
import type { Effect } from '../../changelog/net.js';
import { agingColumn, rowColumns, type Definition } from '../../changelog/pipeline.js';
import { NULL_CELL } from '../../changelog/row.js';
import { hexOfHash } from '../../changelog/row-hash.js';
import type { Lease, Parcel, Witness } from '../ledger/outbox.js';
import { hashValue } from './block.js';
import { columnsBehind, type Shape } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { keyCondition } from './columns.js';
import { identifier, literal } from './quote.js';

const LONGEST_CELL = 1000;

/** One insert of a block. */
export interface Piece {
  /** Ends its token. */
  readonly suffix: string;
  /** Which of the rows it takes, over the block's columns and those `beside` them. */
  readonly guard?: string;
  readonly beside?: string;
}

export interface Watch {
  /** What the ledger must keep from before the first try. It holds until the next block is sent. Undefined if the block has gone. */
  before(parcel: Parcel, blockOf: (parcel: Parcel) => Promise<Buffer | undefined>): Promise<unknown[] | undefined>;
  toSend(parcel: Parcel, lease: Lease): Promise<Piece[]>;
  /** Asked once the pieces have been acknowledged. */
  hasLanded(parcel: Parcel, lease: Lease): Promise<boolean>;
}

/** Times sort as their cells do, and NULL never expires. */
function newestRow({ changes, picks }: Effect, column: number): number {
  const nextColumn = splitColumns(changes, picks);
  for (let c = 0; c < column; c++) nextColumn();
  const { bytes, starts, ends } = nextColumn();
  let best = 0;
  for (let p = 1; p < picks.length && starts[best] !== IS_NULL; p++) {
    if (starts[p] === IS_NULL || bytes.u8.compare(bytes.u8, starts[best], ends[best], starts[p], ends[p]) > 0) best = p;
  }
  return picks[best];
}

/**
 * The middle and last rows; the first that is added, whose arrival no deletion can mimic; and the last that a TTL would remove.
 * In an upsert table every row bears its batch's number, so it needs none.
 */
export function chooseWitnesses(effect: Effect, definition: Definition): Witness[] {
  if (definition.into.mode === 'upsert') return [];
  const { changes, picks, hashes } = effect;
  const first = picks.find((i) => changes.weights[i] > 0) ?? picks[0];
  const aging = agingColumn(definition);
  const newest = aging < 0 ? first : newestRow(effect, aging);
  return [...new Set([first, newest, picks[picks.length >> 1], picks[picks.length - 1]])].map((i) => ({
    hash: hexOfHash(hashes, i),
    weight: changes.weights[i],
    cells: changes
      .rowText(i)
      .split('\t')
      .map((cell) => (cell.length > LONGEST_CELL ? null : cell)),
  }));
}

/** The places in a canonical row of the columns by which the table is sorted or partitioned. */
export function indexedColumns({ sortingKey, partitionKey, columns }: Shape, layout: Layout): number[] {
  const indexed = columnsBehind(`${sortingKey}, ${partitionKey}`, columns, () => false).map(({ name }) => name);
  return rowColumns(layout).flatMap(({ name }, c) => (indexed.includes(name) ? [c] : []));
}

/** A query for the array `_trueup_counts`: each witness's summed sign in the table, which no merge changes. */
export function countsQuery(shape: Shape, layout: Layout, witnesses: readonly Witness[]): string {
  const [columns, indexed] = [rowColumns(layout), indexedColumns(shape, layout)];
  const [sign, hash] = [layout.internal.sign, layout.internal.hash].map(identifier);
  const isRow = (witness: Witness): string => `${hash} = ${hashValue(literal(witness.hash))}`;
  // The hash alone says which row it is. The cells are there for the index.
  const hints = ({ cells }: Witness): string[] =>
    indexed.flatMap((c) => (cells[c] === null ? [] : keyCondition(columns[c], cells[c] ?? NULL_CELL)));
  const places = witnesses.map((it) => [...hints(it), isRow(it)].join(' AND '));
  return `SELECT [${witnesses.map((it) => `sumIf(${sign}, ${isRow(it)})`).join(', ')}] AS _trueup_counts
    FROM ${shape.table} WHERE (${places.join(') OR (')})`;
}

export async function countWitnesses(
  clickhouse: ClickHouse,
  shape: Shape,
  layout: Layout,
  witnesses: readonly Witness[],
): Promise<number[]> {
  if (witnesses.length === 0) return [];
  return (await clickhouse.query<{ _trueup_counts: number[] }>(countsQuery(shape, layout, witnesses)))[0]._trueup_counts;
}

/** For a table that is not partitioned. Witnesses disagree only after an edit: the block is then sent again, but under no new token. */
export function watchWhole(clickhouse: ClickHouse, shape: Shape): Watch {
  const count = ({ definition, witnesses }: Parcel): Promise<number[]> =>
    countWitnesses(clickhouse, shape, layoutOf(definition), witnesses);

  async function arrivals(parcel: Parcel, { witnessed }: Lease): Promise<boolean[]> {
    if (parcel.witnesses.length === 0) {
      const version = identifier(layoutOf(parcel.definition).internal.version);
      return [(await clickhouse.query(`SELECT 1 FROM ${shape.table} WHERE ${version} = ${parcel.batch} LIMIT 1`)).length > 0];
    }
    const counts = await count(parcel);
    return parcel.witnesses.map(({ weight }, w) => counts[w] - weight === witnessed[w]);
  }

  return {
    before: count,
    toSend: async (parcel, lease) => (lease.tries > 1 && (await arrivals(parcel, lease)).every(Boolean) ? [] : [{ suffix: '' }]),
    hasLanded: async (parcel, lease) => (await arrivals(parcel, lease)).some(Boolean),
  };
}
