/**
 * Turns a repair's mending into a block, when its turn in the outbox has come and the table stands still. Stray rows are deleted,
 * since no insert can cancel a row whose hash is stale, or outrank one whose version is huge. Right rows stay where they are.
 *
 * Nothing that a mending inserts is ever taken for a stray, and the deletion is fenced, so a courier may be any amount late.
 */
import { createHash } from 'node:crypto';
import { Changes, keyRows } from '../../changelog/changes.js';
import { layoutOf, type Layout } from '../../changelog/layout.js';
import { net, type Effect } from '../../changelog/net.js';
import { keyColumns, rowColumns } from '../../changelog/pipeline.js';
import { hashOfText } from '../../changelog/row-hash.js';
import { keyOf, NULL_CELL, unescapeText, withAllCells } from '../../changelog/row.js';
import type { Parcel } from '../ledger/outbox.js';
import type { Mending } from '../mend.js';
import { refuseUnsafe } from '../refusals.js';
import type { Address } from '../table.js';
import type { ClickHouse } from './clickhouse.js';
import { storedRow } from './held-types.js';
import { namesOf } from './layout.js';
import { latestRows } from './live.js';
import { lackingGrants } from './privileges.js';
import { identifier, identifiers, literal } from './quote.js';

/** A replicated table keeps a mutation's text in its Keeper, which takes a megabyte. */
const DELETION_ROWS = 10_000;
const LONGEST_HINT = 1 << 20;
/** A row goes in as often as it is lacking. What is beyond this is left to the next repair. */
const MOST_COPY_BYTES = 64 << 20;

export interface Remedy {
  /** Conditions that hold for the rows to delete. */
  readonly strays: readonly string[];
  /** What the table lacks once they are gone. */
  readonly effect: Effect;
}

const md5 = (text: string): string => createHash('md5').update(text).digest('hex').toUpperCase();
const among = (sql: string, texts: readonly string[]): string =>
  texts.length > 0 ? `${sql} IN (${texts.map(literal).join()})` : '0';

/** Unlike a canonical row it depends on no setting, and a mutation runs under the server's own. */
const handleOf = (list: string): string => `hex(sipHash128(formatRow('RowBinary', ${list})))`;

/** The digest says which keys are meant. The hints are for the index, and cast nothing: a foreign value may not fit its type. */
function keyFilter(layout: Layout, keys: readonly string[]): { digest: string; isMeant: string } {
  const columns = keyColumns(layout);
  const cells = keys.map((key) => key.split('\t'));
  const hints = columns.flatMap(({ name, type }, c) => {
    const own = [...new Set(cells.map((it) => it[c]))].filter((cell) => cell !== NULL_CELL);
    const isWhole = type.kind === 'integer' && own.every((cell) => /^-?\d{1,9}$/.test(cell));
    const list = (isWhole ? own : type.kind === 'string' ? own.map((cell) => literal(unescapeText(cell))) : []).join();
    return list && list.length < LONGEST_HINT ? [`(${identifier(name)} IN (${list}) OR ${identifier(name)} IS NULL)`] : [];
  });
  const digest = `hex(MD5(${storedRow(columns, layout.key.length)}))`;
  return { digest, isMeant: [...hints.slice(0, 3), among(digest, keys.map(md5))].join(' AND ') };
}

async function readCells(clickhouse: ClickHouse, query: string): Promise<string[][]> {
  const rows: string[][] = [];
  for await (const lines of clickhouse.lines(query)) for (const line of lines) rows.push(line.split('\t'));
  return rows;
}

function remedy(handle: string, strays: readonly string[], effect: Effect): Remedy {
  const count = Math.ceil(strays.length / DELETION_ROWS);
  const parts = Array.from({ length: count }, (_, n) => strays.slice(n * DELETION_ROWS, (n + 1) * DELETION_ROWS));
  return { strays: parts.map((part) => among(handle, part)), effect };
}

/** Rows that cancel each other are left to the merges. */
async function signRemedy(clickhouse: ClickHouse, table: string, layout: Layout, { keys, rows }: Mending): Promise<Remedy> {
  const [columns, keyWidth] = [rowColumns(layout), layout.key.length];
  const [sign, hash] = [layout.internal.sign, layout.internal.hash].map(identifier);
  const handle = handleOf(`${identifiers(columns)}, ${hash}, abs(${sign})`);
  const name = `concat(hex(MD5(${storedRow(columns, keyWidth)})), lower(hex(reinterpretAsFixedString(${hash}))), toString(abs(${sign})))`;
  const found = await readCells(
    clickhouse,
    `SELECT ${handle} AS _trueup_handle, any(${name}), sum(${sign}) AS _trueup_sum FROM ${table}
     WHERE ${keyFilter(layout, keys).isMeant} GROUP BY _trueup_handle HAVING _trueup_sum != 0`,
  );

  const texts = rows.map(([row]) => row);
  const names = texts.map((row) => `${md5(withAllCells(row, columns.length))}${hashOfText(row)}1`);
  const lacking = new Map(names.map((it, r) => [it, rows[r][1]]));
  const strays: string[] = [];
  for (const [own, it, sum] of found) {
    const count = lacking.get(it);
    if (count === undefined) strays.push(own);
    else lacking.set(it, count - Number(sum));
  }
  const changes = new Changes();
  let room = MOST_COPY_BYTES;
  for (const [r, row] of texts.entries()) {
    const [count, size] = [lacking.get(names[r]) ?? 0, row.length + 8 * columns.length];
    const copies = Math.min(Math.abs(count), 1 + Math.floor(room / size));
    room -= Math.max(copies - 1, 0) * size;
    changes.pushText(row, keyWidth, Math.sign(count) * copies);
  }
  return remedy(handle, strays, net(changes, 'retract'));
}

/** A key that shows more rows than it should loses all its old ones, or a hidden one would take the place of the deleted. */
async function upsertRemedy(
  clickhouse: ClickHouse,
  table: string,
  layout: Layout,
  batch: number,
  { keys, rows }: Mending,
): Promise<Remedy> {
  const [version, deleted] = [layout.internal.version, layout.internal.deleted].map(identifier);
  const handle = handleOf(`${identifiers(rowColumns(layout))}, ${version}, ${deleted}`);
  const { digest, isMeant } = keyFilter(layout, keys);
  const texts = rows.map(([row]) => row);
  const isWanted = among(
    digest,
    texts.map((row) => md5(keyOf(row, layout.key.length))),
  );
  const crowded = `SELECT ${digest} AS _trueup_key FROM ${latestRows(table, deleted)} AND ${isMeant}
    GROUP BY _trueup_key HAVING count() > max(${isWanted})`;
  const found = await readCells(
    clickhouse,
    `SELECT DISTINCT ${handle} FROM ${table}
     WHERE ${isMeant} AND (${version} > ${batch} OR ${digest} IN (${crowded})) AND NOT (${version} = ${batch} AND ${isWanted})`,
  );
  return remedy(handle, found.flat(), net(keyRows(texts, layout.key.length).changes, 'upsert'));
}

/** A mending that no courier may carry out would keep every later batch from the table. */
export async function demandDeletion(clickhouse: ClickHouse, address: Address): Promise<void> {
  refuseUnsafe(address, await lackingGrants(clickhouse, [`ALTER DELETE ON ${namesOf(address).table}`]));
}

export function findRemedy(
  clickhouse: ClickHouse,
  table: string,
  { definition, batch }: Parcel,
  mending: Mending,
): Promise<Remedy> {
  const layout = layoutOf(definition);
  return layout.into.mode === 'sign'
    ? signRemedy(clickhouse, table, layout, mending)
    : upsertRemedy(clickhouse, table, layout, batch, mending);
}
