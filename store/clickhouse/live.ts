/** The queries for a table's live rows. `sign` and `deleted` are the SQL of its internal columns. */
import type { Column } from '../../changelog/pipeline.js';
import { identifiers } from './quote.js';

/** What follows FROM, for an upsert table. */
export function latestRows(table: string, deleted: string): string {
  return `${table} FINAL WHERE NOT ${deleted}`;
}

/** Group and sum instead of FINAL: FINAL stops cancelling once one row has many thousands of copies. */
export function summedRows(table: string, columns: readonly Column[], sign: string): string {
  const list = identifiers(columns);
  return `SELECT ${list} FROM (SELECT ${list}, sum(${sign}) AS _trueup_count FROM ${table} GROUP BY ${list})
    ARRAY JOIN range(toUInt64(greatest(_trueup_count, 0))) AS _trueup_copy`;
}
