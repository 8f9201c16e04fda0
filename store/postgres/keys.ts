/** What statements that find rows by key have in common. The table is `t`, and the batch's values are `v`. */
import type { Changes } from '../../changelog/changes.js';
import type { Column } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import { showAddress, type Address } from '../table.js';
import { unnested } from './column-arrays.js';
import { identifier } from './quote.js';

const TAB = 0x09;

function nullMask({ bytes: { u8 }, starts, keyEnds }: Changes, i: number): number {
  let mask = 0;
  for (let at = starts[i], c = 0; at < keyEnds[i]; at++, c++) {
    if (u8[at] === 0x5c && u8[at + 1] === 0x4e) mask |= 1 << c;
    while (at < keyEnds[i] && u8[at] !== TAB) at++;
  }
  return mask;
}

/**
 * Groups items by which cells of their key are NULL, one bit for each. Every group gets a statement of its own, because
 * `=` and `IS NULL` can use an index and `IS NOT DISTINCT FROM` cannot.
 */
export function byNullMask(
  changes: Changes,
  key: readonly Column[],
  items: Int32Array,
  rowOf = (i: number) => i,
): [number, Int32Array][] {
  if (items.length === 0) return [];
  if (!key.some(({ type }) => type.nullable)) return [[0, items]];
  const groups = new Map<number, number[]>();
  for (const item of items) {
    const mask = nullMask(changes, rowOf(item));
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
