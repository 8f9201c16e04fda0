/** The queries for a table's live rows. `sign` and `deleted` are the SQL of its internal columns. */
import { nullableListsIn } from '../../changelog/column-type.js';
import type { Column } from '../../changelog/pipeline.js';
import { identifier } from './quote.js';

/** What follows FROM, for an upsert table. */
export function latestRows(table: string, deleted: string): string {
  return `${table} FINAL WHERE NOT ${deleted}`;
}

/** Group and sum instead of FINAL: FINAL stops cancelling once one row has many thousands of copies. */
export function summedRows(table: string, columns: readonly Column[], sign: string): string {
  const parts = columns.map(({ name, type }, c) => {
    const own = identifier(name);
    if (nullableListsIn(type) === 0) return { shown: own, picked: own, group: own };
    // To group by a Variant takes a setting, which the view's reader may not have.
    return { shown: `_trueup_c${c} AS ${own}`, picked: `any(${own}) AS _trueup_c${c}`, group: `formatRow('RowBinary', ${own})` };
  });
  const list = (part: keyof (typeof parts)[number]): string => parts.map((it) => it[part]).join(', ');
  return `SELECT ${list('shown')} FROM (SELECT ${list('picked')}, sum(${sign}) AS _trueup_count FROM ${table} GROUP BY ${list('group')})
    ARRAY JOIN range(toUInt64(greatest(_trueup_count, 0))) AS _trueup_copy`;
}
