import { where, type Rows } from '../../changelog/changes.js';
import { layoutOf } from '../../changelog/layout.js';
import { keyColumns, rowColumns } from '../../changelog/pipeline.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Write } from '../table.js';
import { columnArrays } from './column-arrays.js';
import { byKey, byNullMask, lookUp, meddling, valuesOf } from './keys.js';
import { namesOf } from './layout.js';
import { identifier, identifiers } from './quote.js';

/** A plain table, with one row for each key. A batch has at most one row for a key. */
export function postgresUpsertSink({ address, definition }: Entry): (rows: Rows) => Promise<Write> {
  const { table } = namesOf(address);
  const layout = layoutOf(definition);
  const [columns, key] = [rowColumns(layout), keyColumns(layout)];
  const assignments = columns.slice(key.length).map(({ name }) => `${identifier(name)} = excluded.${identifier(name)}`);
  const put = `INSERT INTO ${table} AS t (${identifiers(columns)}) SELECT ${valuesOf(columns, 1).join(', ')}
    ON CONFLICT (${identifiers(key)}) DO ${assignments.length > 0 ? `UPDATE SET ${assignments.join(', ')}` : 'NOTHING'}`;
  // A row that another session updates meanwhile moves, and is missed. The second count sees the table as it was before.
  const remove = (mask: number): string =>
    `WITH v AS NOT MATERIALIZED (SELECT ${valuesOf(key, 2).join(', ')}),
      done AS (DELETE FROM ${table} t USING ${byKey(table, key, mask)} RETURNING 1)
      SELECT count(*) = $1 OR count(*) = (SELECT count(*) FROM v WHERE EXISTS ${lookUp('', table, key, mask)}) AS "isWhole" FROM done`;

  return ({ changes, picks }) => {
    const removed = where(picks, (i) => changes.weights[i] < 0);
    const removals = byNullMask(changes, key, removed).map(([mask, group]) => ({
      text: remove(mask),
      parameters: [group.length, ...columnArrays({ changes, picks: group }, key)],
    }));
    const added = where(picks, (i) => changes.weights[i] > 0);
    const puts = columnArrays({ changes, picks: added }, columns);
    return Promise.resolve(async (sql) => {
      for (const { text, parameters } of removals) {
        const [{ isWhole }] = await sql.query<{ isWhole: boolean }>(text, parameters);
        if (!isWhole) throw meddling(address);
      }
      if (added.length > 0) await sql.query(put, puts);
    });
  };
}
