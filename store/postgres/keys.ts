/** What statements that find rows by key have in common. The table is `t`, and the batch's values are `v`. */
import { IS_NULL, splitColumns } from '../../changelog/cells/split.js';
import { valuesAt, type Changes } from '../../changelog/changes.js';
import type { Column } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import { showAddress, type Address } from '../table.js';
import { unnested } from './column-arrays.js';
import { identifier } from './quote.js';

function nullMasks(changes: Changes, picks: Int32Array, keyWidth: number): Int32Array {
  const masks = new Int32Array(picks.length);
  const nextColumn = splitColumns(changes, picks);
  for (let c = 0; c < keyWidth; c++) {
    const { starts } = nextColumn();
    for (let p = 0; p < picks.length; p++) if (starts[p] === IS_NULL) masks[p] |= 1 << c;
  }
  return masks;
}

/**
 * Groups items by which cells of their key are NULL, one bit for each. Every group gets a statement of its own, because
 * `=` and `IS NULL` can use an index and `IS NOT DISTINCT FROM` cannot.
 */
export function byNullMask(
  changes: Changes,
  key: readonly Column[],
  items: Int32Array,
  rowOf?: Int32Array,
): [number, Int32Array][] {
  if (items.length === 0) return [];
  if (!key.some(({ type }) => type.nullable)) return [[0, items]];
  const groups = new Map<number, number[]>();
  const masks = nullMasks(changes, rowOf ? valuesAt(rowOf, items) : items, key.length);
  for (let p = 0; p < items.length; p++) {
    const [item, mask] = [items[p], masks[p]];
    const group = groups.get(mask);
    if (group) group.push(item);
    else groups.set(mask, [item]);
  }
  return [...groups].map(([mask, group]) => [mask, Int32Array.from(group)]);
}

/**
 * A subquery for the row of `t` that has the key in `v.c0`, `v.c1` and so on. OFFSET keeps it one look-up for each key. As a join,
 * it would be planned as a scan of the batch for each row of the table whenever the statistics say that there is hardly any.
 */
export function lookUp(select: string, table: string, key: readonly Column[], mask: number): string {
  const conditions = key.map(({ name }, c) => `t.${identifier(name)} ${mask & (1 << c) ? 'IS NULL' : `= v.c${c}`}`);
  return `(SELECT ${select} FROM ${table} t WHERE ${conditions.join(' AND ')} OFFSET 0)`;
}

/** What follows FROM or USING in a statement that changes `t`, up to and with the condition that it has `v`'s key. */
export function byKey(table: string, key: readonly Column[], mask: number): string {
  return `v, LATERAL ${lookUp('t.tableoid AS part, t.ctid AS tid', table, key, mask)} found WHERE t.ctid = found.tid AND t.tableoid = found.part`;
}

export function meddling(address: Address): Outage {
  return new Outage(`the table ${showAddress(address)}`, 'another session, a trigger or a policy is changing what trueup writes');
}

/** A select list that names the columns' values `c0`, `c1` and so on, from the parameters that start at `first`. */
export function valuesOf(columns: readonly Column[], first: number, prefix = 'c'): string[] {
  return columns.map(({ type }, c) => `${unnested(type, first + c)} AS ${prefix}${c}`);
}
