/**
 * The canonical row: UTF-8 cells with a tab between them, key columns first. NULLs at the end are dropped, though never a
 * key's cell or the first one, so an added column changes no row's identity. A cell does not depend on its declared width.
 *
 *   NULL                 \N
 *   STRING               the text, with \\ \t \n \r \0 for those five characters
 *   BYTES                base64, padded
 *   BOOLEAN              true, false
 *   integers, DECIMAL    plain digits, with no needless zero: 100, -0.25
 *   FLOAT, DOUBLE        the 64 bits of the double in upper-case hex, since no two engines print a float alike
 *   DATE                 2026-03-01
 *   TIME                 10:00:00.5, with no needless zero
 *   TIMESTAMP, _LTZ      2026-03-01 10:00:00.5, with no needless zero. An instant is in UTC
 *   INTERVAL             its count of months or of milliseconds
 *   ARRAY, ROW           [1,\N,"a \"b\""]: a list of its values' cells, with STRING and BYTES in quotes
 *   MAP                  ["a",1,"b",2]: a list of keys and values in turn, with the entries in the order of their bytes
 *
 * Where an engine holds something that is no value of the nested type, it renders that as ?"its own text".
 *
 * This file reads rows as strings, for all that is not the hot path. cells/ writes them.
 */

export const TAB = 0x09;
export const NULL_CELL = '\\N';
/** Stands for the key's stored value of this column. It is replaced before a row is netted. */
export const UNSENT_CELL = '\\U';
export const NULL_PAIR = Buffer.from(NULL_CELL).readUInt16LE();

/** A key's distinct rows, each with its summed count. None has a count of zero. */
export type Counts = Map<string, number>;

/** Shared, so never added to. */
export const NOTHING: Counts = new Map();

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', 0: '\0', '\\': '\\', '"': '"' };

export function addCount(counts: Counts, row: string, count: number): void {
  const sum = (counts.get(row) ?? 0) + count;
  if (sum === 0) counts.delete(row);
  else counts.set(row, sum);
}

export function areEqual(a: Counts, b: Counts): boolean {
  return a.size === b.size && [...a].every(([row, count]) => b.get(row) === count);
}

export function liveRows(counts: Counts): Counts {
  return new Map([...counts].filter(([, count]) => count > 0));
}

/** The key's cells. With no key columns, a row is its own key. */
export function keyOf(row: string, keyWidth: number): string {
  let end = -1;
  for (let cell = 0; cell < keyWidth; cell++) {
    end = row.indexOf('\t', end + 1);
    if (end < 0) break;
  }
  return end < 0 ? row : row.slice(0, end);
}

/** The canonical form of a row that has a cell for every column, as the engines render it. */
export function dropTrailingNulls(row: string, keyWidth: number): string {
  const cells = row.split('\t');
  while (cells.length > Math.max(keyWidth, 1) && cells.at(-1) === NULL_CELL) cells.pop();
  return cells.join('\t');
}

/** The reverse. */
export function withAllCells(row: string, width: number): string {
  return row + `\t${NULL_CELL}`.repeat(width - row.split('\t').length);
}

/** By code unit, whatever the locale. */
export const compareTexts = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

export function unescapeText(cell: string): string {
  return cell.replace(/\\(.)/g, (_, letter: string) => UNESCAPED[letter]);
}
