/** Reads some keys' rows from an upsert table. */
import { createHash } from 'node:crypto';
import type { Layout } from '../../changelog/layout.js';
import { keyColumns, rowColumns, type Column } from '../../changelog/pipeline.js';
import { dropTrailingNulls, keyOf, NULL_CELL, unescapeText } from '../../changelog/row.js';
import type { ClickHouse } from './clickhouse.js';
import { declaredType } from './columns.js';
import { storedRow } from './held-types.js';
import { latestRows } from './live.js';
import { identifier, literal } from './quote.js';

/** The server reads 256 KiB of a query by default, and the select list needs its share. */
const PAGE_BYTES = 120_000;
const HASH_BYTES = 21;
const LONGEST_KEY = 2000;
/** The kinds whose cells ClickHouse can cast to values. Other keys are found by reading the table. */
const CASTABLE = new Set(['string', 'boolean', 'integer', 'decimal', 'date', 'timestamp']);

function* pagesOf(keys: readonly string[], sizeOf: (key: string) => number): Generator<string[]> {
  let [first, bytes] = [0, 0];
  for (const [k, key] of keys.entries()) {
    bytes += sizeOf(key);
    if (bytes < PAGE_BYTES && k < keys.length - 1) continue;
    yield keys.slice(first, k + 1);
    [first, bytes] = [k + 1, 0];
  }
}

/** A condition that the index can use, and that holds wherever the column has one of these cells. */
function amongCells({ name, type }: Column, cells: ReadonlySet<string>): string {
  if (!CASTABLE.has(type.kind)) return 'true';
  const texts = [...cells].filter((cell) => cell !== NULL_CELL).map((cell) => literal(unescapeText(cell)));
  const values = `SELECT CAST(arrayJoin([${texts.join()}]), ${literal(declaredType({ ...type, nullable: false }))})`;
  const ways = [...(texts.length > 0 ? [`IN (${values})`] : []), ...(cells.has(NULL_CELL) ? ['IS NULL'] : [])];
  return `(${ways.map((way) => `${identifier(name)} ${way}`).join(' OR ')})`;
}

/** The canonical rows that the table has for these canonical keys. */
export async function lookUpRows(
  clickhouse: ClickHouse,
  table: string,
  layout: Layout,
  keys: readonly string[],
): Promise<string[]> {
  const [columns, key] = [rowColumns(layout), keyColumns(layout)];
  const wanted = new Set(keys);
  const rows: string[] = [];

  // The hash says which keys are meant, whatever their types. The cells are there for the index.
  async function read(page: readonly string[], isIndexed: boolean): Promise<void> {
    const cells = page.map((it) => it.split('\t'));
    const hints = isIndexed ? key.map((column, c) => amongCells(column, new Set(cells.map((it) => it[c])))) : [];
    const hashes = page.map((it) => createHash('md5').update(it).digest().readBigUInt64BE());
    const isMeant = `halfMD5(${storedRow(key, key.length)}) IN (${hashes.join()})`;
    const query = `SELECT ${storedRow(columns, key.length)}
      FROM ${[latestRows(table, identifier(layout.internal.deleted)), ...hints, isMeant].join(' AND ')}`;
    const own = new Set(page);
    for await (const lines of clickhouse.lines(query)) {
      for (const line of lines) if (own.has(keyOf(line, key.length))) rows.push(dropTrailingNulls(line, key.length));
    }
  }

  // Neighbours share a page, so that each query reads a stretch of the table and not all of it.
  const sorted = [...wanted].sort(
    (a, b) => (key[0].type.kind === 'integer' && parseFloat(a) - parseFloat(b)) || (a < b ? -1 : 1),
  );
  const [short, long] = [sorted.filter((it) => it.length <= LONGEST_KEY), sorted.filter((it) => it.length > LONGEST_KEY)];
  for (const page of pagesOf(short, (it) => HASH_BYTES + Buffer.byteLength(literal(it)) + 2 * key.length)) await read(page, true);
  for (const page of pagesOf(long, () => HASH_BYTES)) await read(page, false);
  return rows;
}
