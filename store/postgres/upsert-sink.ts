import { where, type Rows } from '../../changelog/changes.js';
import { rowColumns } from '../../changelog/pipeline.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Write } from '../table.js';
import { columnArrays } from './column-arrays.js';
import { byNullMask, sameKey, valuesOf } from './keys.js';
import { namesOf } from './layout.js';
import { identifier, identifiers } from './quote.js';

/** A plain table, with one row for each key. A batch has at most one row for a key. */
export function postgresUpsertSink({ address, definition }: Entry): (rows: Rows) => Promise<Write> {
  const { table } = namesOf(address);
  const columns = rowColumns(definition);
  const key = columns.slice(0, definition.key.length);
  const assignments = columns.slice(key.length).map(({ name }) => `${identifier(name)} = excluded.${identifier(name)}`);
  const put = `INSERT INTO ${table} AS t (${identifiers(columns)}) SELECT ${valuesOf(columns, 1).join(', ')}
    ON CONFLICT (${identifiers(key)}) DO ${assignments.length > 0 ? `UPDATE SET ${assignments.join(', ')}` : 'NOTHING'}`;
  const remove = (mask: number): string =>
    `DELETE FROM ${table} t USING (SELECT ${valuesOf(key, 1).join(', ')}) v WHERE ${sameKey(key, mask)}`;

  return ({ changes, picks }) => {
    const removals = where(picks, (i) => changes.weights[i] < 0);
    const puts = where(picks, (i) => changes.weights[i] > 0);
    const statements = byNullMask(changes, key, removals).map(([mask, group]) => ({
      text: remove(mask),
      parameters: columnArrays({ changes, picks: group }, key),
    }));
    if (puts.length > 0) statements.push({ text: put, parameters: columnArrays({ changes, picks: puts }, columns) });
    return Promise.resolve(async (sql) => {
      for (const { text, parameters } of statements) await sql.query(text, parameters);
    });
  };
}
