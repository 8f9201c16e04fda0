/**
 * In a partitioned table an insert can land in part, and one block can push its own tokens out of the window. So the server is
 * first asked which partitions the block falls into, and each gets a witness. An insert takes only the rows of the partitions
 * whose witness has not arrived. It looks for itself, under the table's query id, so it is harmless however late it comes.
 */
import { layoutOf, type Layout } from '../../changelog/layout.js';
import { agingColumn, rowColumns, type Column } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import type { Lease, Parcel, Witness } from '../ledger/outbox.js';
import { BLOCK_HASH, BLOCK_SIGN, blockColumn, blockColumns } from './block.js';
import { columnsBehind, type Shape } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { renderRow } from './columns.js';
import { identifier, literal } from './quote.js';
import { countsQuery, countWitnesses, indexedColumns, type Watch } from './witnesses.js';

/** What ClickHouse lets one insert write by default. */
const PIECE_PARTITIONS = 100;
/** For each witness, so that a piece's guard fits in a query. */
const HINT_BYTES = 400;

/** A partition of a block. In a sign table it has a witness, with its count before the first try. */
interface Part {
  readonly id: string;
  readonly witness: Witness;
  readonly count: number;
}

function inPieces<T>(items: readonly T[]): T[][] {
  const count = Math.ceil(items.length / PIECE_PARTITIONS);
  return Array.from({ length: count }, (_, n) => items.slice(n * PIECE_PARTITIONS, (n + 1) * PIECE_PARTITIONS));
}

export function watchPartitions(clickhouse: ClickHouse, shape: Shape): Watch {
  const partition = `hex(sipHash128(formatRow('RowBinary', ${shape.partitionKey})))`;

  /** What the partition key reads, with the table's names and types. A zone decides where a day ends. */
  function besideOf(layout: Layout): string {
    const own = rowColumns(layout).map(({ name }) => name);
    const read = columnsBehind(shape.partitionKey, shape.columns, (name) => !own.includes(name));
    const values = read.map(({ name, type, defaultValue }) => {
      const value = own.includes(name)
        ? blockColumn(own.indexOf(name))
        : defaultValue || `defaultValueOfTypeName(${literal(type)})`;
      return `CAST(${value}, ${literal(type)}) AS ${identifier(name)}`;
    });
    return [...values, `${partition} AS _trueup_part`].join(', ');
  }

  /** A witness is the row that a TTL would remove last, and if it can be, one that is added. */
  async function survey({ definition, batch }: Parcel, layout: Layout, block: Buffer): Promise<Omit<Part, 'count'>[]> {
    const [columns, indexed, aging] = [rowColumns(layout), indexedColumns(shape, layout), agingColumn(definition)];
    const hinted = indexed.map((c): Column => ({ ...columns[c], name: blockColumn(c) }));
    const order = [...(aging < 0 ? [] : [`${blockColumn(aging)} DESC NULLS FIRST`]), `${BLOCK_SIGN} DESC`];
    const text = hinted.length > 0 ? renderRow(hinted, 0, ({ name }) => name) : `''`;
    const rows = await clickhouse.queryBlock<{ id: string; hash?: string; weight?: number; text?: string }>(
      { ...blockColumns(shape.table, definition, batch), block, beside: besideOf(layout) },
      (from) =>
        layout.into.mode === 'upsert'
          ? `SELECT DISTINCT _trueup_part AS id FROM ${from}`
          : `SELECT _trueup_part AS id, hex(reinterpretAsFixedString(${BLOCK_HASH})) AS hash, ${BLOCK_SIGN} AS weight, ${text} AS text
             FROM (SELECT * FROM ${from} ORDER BY ${order.join(', ')} LIMIT 1 BY _trueup_part)`,
    );
    if (rows.length === 0) throw new Outage(clickhouse.name, 'a block came to it in part');
    return rows.map(({ id, hash = '', weight = 0, text = '' }) => {
      const hints = text.split('\t').map((cell) => (Buffer.byteLength(cell) * indexed.length > HINT_BYTES ? null : cell));
      const cells = hash ? columns.slice(0, Math.max(-1, ...indexed) + 1).map((_, c) => hints[indexed.indexOf(c)] ?? null) : [];
      return { id, witness: { hash, weight, cells } };
    });
  }

  /** A query for those of the partitions that do not have the block's rows. */
  function lacking({ definition, batch }: Parcel, parts: readonly Part[]): string {
    const layout = layoutOf(definition);
    const ids = `[${parts.map(({ id }) => literal(id)).join()}]`;
    if (layout.into.mode === 'upsert') {
      return `SELECT arrayJoin(${ids}) AS _trueup_lacking WHERE _trueup_lacking NOT IN
        (SELECT ${partition} FROM ${shape.table} WHERE ${identifier(layout.internal.version)} = ${batch})`;
    }
    const witnesses = parts.map(({ witness }) => witness);
    const arrays = `${ids}, _trueup_counts, [${parts.map(({ count }) => count).join()}], [${witnesses.map(({ weight }) => weight).join()}]`;
    return `SELECT arrayJoin(arrayFilter((id, n, was, sign) -> (n - was) * sign <= 0, ${arrays})) AS _trueup_lacking
      FROM (${countsQuery(shape, layout, witnesses)})`;
  }

  const piecesOf = ({ witnessed }: Lease): Part[][] => inPieces(witnessed as Part[]);
  const isWhole = async (parcel: Parcel, parts: readonly Part[]): Promise<boolean> =>
    (await clickhouse.query(lacking(parcel, parts))).length === 0;

  return {
    async before(parcel, blockOf) {
      const block = await blockOf(parcel);
      if (!block) return undefined;
      const layout = layoutOf(parcel.definition);
      const parts: Part[] = [];
      for (const piece of inPieces(await survey(parcel, layout, block))) {
        const witnesses = layout.into.mode === 'sign' ? piece.map(({ witness }) => witness) : [];
        const counts = await countWitnesses(clickhouse, shape, layout, witnesses);
        parts.push(...piece.map((part, p) => ({ ...part, count: counts[p] ?? 0 })));
      }
      return parts;
    },

    async toSend(parcel, lease) {
      const beside = besideOf(layoutOf(parcel.definition));
      // In an upsert table the look reads every row's version, and a row that lands twice replaces itself.
      const isTrusting = lease.tries === 1 && parcel.definition.into.mode === 'upsert';
      const pieces = [];
      for (const [n, parts] of piecesOf(lease).entries()) {
        if (lease.tries > 1 && (await isWhole(parcel, parts))) continue;
        const wanted = isTrusting ? parts.map(({ id }) => literal(id)).join() : lacking(parcel, parts);
        pieces.push({ suffix: `-${n}`, beside, guard: `_trueup_part IN (${wanted})` });
      }
      return pieces;
    },

    async hasLanded(parcel, lease) {
      for (const parts of piecesOf(lease)) if (!(await isWhole(parcel, parts))) return false;
      return true;
    },
  };
}
