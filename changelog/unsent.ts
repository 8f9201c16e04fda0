/** Rows in which the producer left out a value because it had not changed, as Debezium does with a TOAST value. */
import { Changes } from './changes.js';
import { dropTrailingNulls, keyOf, NULL_CELL, UNSENT_CELL } from './row.js';

/** The changes of one message that has such a row, from `first` up to `end`. */
export interface Stretch {
  readonly first: number;
  readonly end: number;
}

export function hasUnsent(row: string): boolean {
  return row.includes(UNSENT_CELL) && row.split('\t').includes(UNSENT_CELL);
}

/** The NULLs at the result's end stay. From cell `added` on, a stored NULL may only mean that the row is older than the column. */
export function fillUnsent(row: string, stored: string, added = Infinity): string {
  const old = stored.split('\t');
  const known = (c: number): string => ((old[c] ?? NULL_CELL) !== NULL_CELL ? old[c] : c < added ? NULL_CELL : UNSENT_CELL);
  return row
    .split('\t')
    .map((cell, c) => (cell === UNSENT_CELL ? known(c) : cell))
    .join('\t');
}

/** An update that changes the key adds the new row, and then removes the key that has its values. */
function donorOf(changes: Changes, i: number, { end }: Stretch): string {
  return changes.keyText(i + 1 < end && changes.weights[i + 1] < 0 ? i + 1 : i);
}

/** The keys whose rows these messages draw on. */
export function donorKeys(changes: Changes, stretches: readonly Stretch[]): string[] {
  const keys = new Set<string>();
  for (const stretch of stretches) {
    for (let i = stretch.first; i < stretch.end; i++) if (hasUnsent(changes.rowText(i))) keys.add(donorOf(changes, i, stretch));
  }
  return [...keys];
}

/** How many of a row's cells are the key's, and how many were there from the pipeline's start. */
export interface Widths {
  readonly key: number;
  readonly first: number;
}

/** A message's rows, each filled in from `rows` if its key has the values there. */
export function filledRows(
  changes: Changes,
  stretch: Stretch,
  widths: Widths,
  rows: ReadonlyMap<string, string | undefined>,
): string[] {
  return Array.from({ length: stretch.end - stretch.first }, (_, n) => {
    const [row, donor] = [changes.rowText(stretch.first + n), rows.get(donorOf(changes, stretch.first + n, stretch))];
    return donor !== undefined && hasUnsent(row) ? dropTrailingNulls(fillUnsent(row, donor, widths.first), widths.key) : row;
  });
}

export interface Filled<S> {
  readonly changes: Changes;
  /** The messages that found no row to draw on. */
  readonly stranded: S[];
}

/**
 * Fills in each unsent value from its key's row as it was at that point of an upsert changelog. `stored` has the rows from before
 * the first change. A message that finds no row is dropped whole, or kept as it is.
 */
export function fillChanges<S extends Stretch>(
  changes: Changes,
  stretches: readonly S[],
  widths: Widths,
  stored: readonly string[],
  ifStranded: 'drop' | 'keep',
): Filled<S> {
  const latest = new Map<string, string | undefined>(donorKeys(changes, stretches).map((key) => [key, undefined]));
  for (const row of stored) latest.set(keyOf(row, widths.key), row);
  const filled: Filled<S> = { changes: new Changes(changes.count, changes.byteLength), stranded: [] };

  function take(i: number, row: string): void {
    const key = changes.keyText(i);
    if (latest.has(key)) latest.set(key, changes.weights[i] > 0 ? row : undefined);
    filled.changes.pushText(row, widths.key, changes.weights[i]);
  }

  let next = 0;
  for (const stretch of stretches) {
    for (; next < stretch.first; next++) take(next, changes.rowText(next));
    const rows = filledRows(changes, stretch, widths, latest);
    if (ifStranded === 'drop' && rows.some(hasUnsent)) filled.stranded.push(stretch);
    else rows.forEach((row, n) => take(next + n, row));
    next = stretch.end;
  }
  for (; next < changes.count; next++) take(next, changes.rowText(next));
  return filled;
}
