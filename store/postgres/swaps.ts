/**
 * Writes to an upsert table that hold only if the key's row is the expected one, so that a stream which is in order needs no
 * read before its write. The keys where it was not are left alone and reported.
 */
import { valuesAt, where, type Rows } from '../../changelog/changes.js';
import { layoutOf } from '../../changelog/layout.js';
import { keyColumns, rowColumns } from '../../changelog/pipeline.js';
import { NO_ROW, type KeyedEffect } from '../../changelog/resolve.js';
import { dropTrailingNulls } from '../../changelog/row.js';
import { Outage } from '../../runtime/faults.js';
import type { Entry } from '../ledger/pipelines.js';
import { isRejection } from '../rejection.js';
import { asRendered } from '../source-columns.js';
import { showAddress } from '../table.js';
import { intArray } from './arrays.js';
import { columnArrays } from './column-arrays.js';
import { columnOf, renderRow, sameCell } from './columns.js';
import { UNIQUE_VIOLATION } from './faults.js';
import { byKey, byNullMask, lookUp, meddling, valuesOf } from './keys.js';
import { namesOf } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier, identifiers } from './quote.js';

export interface Swaps {
  /** Stages the swaps of these keys, which are places in `effect.keys`. The result gives the keys that did not fit. */
  stage(effect: KeyedEffect, keys: Int32Array): (sql: Sql) => Promise<number[]>;
  /** The table's canonical rows for the keys of these rows. */
  shown(sql: Sql, rows: Rows): Promise<string[]>;
}

export function postgresSwaps({ address, definition }: Entry): Swaps {
  const { table } = namesOf(address);
  const layout = layoutOf(definition);
  const [columns, key] = [rowColumns(layout), keyColumns(layout)];
  const rest = columns.slice(key.length);

  // The search for misfits runs only if the count is short. It sees the table as it was before the change.
  function statement(values: string[], change: string, isMisfit: string): string {
    return `WITH v AS NOT MATERIALIZED (SELECT unnest($2::int[]) AS place, ${values.join(', ')}),
      done AS (${change} RETURNING 1)
      SELECT count(*) AS done, CASE WHEN count(*) < $1 THEN (SELECT json_agg(place) FROM v WHERE ${isMisfit}) END AS misfits FROM done`;
  }
  const row = valuesOf(columns, 3);
  const sameRest = ['true', ...rest.map((it, c) => sameCell(it.type, columnOf('t')(it), `v.c${key.length + c}`))].join(' AND ');
  const hasKey = (mask: number): string => `EXISTS ${lookUp('', table, key, mask)}`;
  const lacksRow = (mask: number): string => `${lookUp(sameRest, table, key, mask)} IS NOT TRUE`;

  // ON CONFLICT would take half as long again, to allow for other writers. The pipeline's lock keeps ours out.
  const insert = (mask: number): string =>
    statement(
      row,
      `INSERT INTO ${table} (${identifiers(columns)}) SELECT ${columns.map((_, c) => `c${c}`).join(', ')} FROM v WHERE NOT ${hasKey(mask)}`,
      hasKey(mask),
    );
  const update = (mask: number): string =>
    statement(
      [...row, ...valuesOf(rest, 3 + columns.length, 'n')],
      `UPDATE ${table} t SET ${rest.map(({ name }, c) => `${identifier(name)} = v.n${c}`).join(', ')}
       FROM ${byKey(table, key, mask)} AND ${sameRest}`,
      lacksRow(mask),
    );
  const remove = (mask: number): string =>
    statement(row, `DELETE FROM ${table} t USING ${byKey(table, key, mask)} AND ${sameRest}`, lacksRow(mask));

  // Another session may have inserted a key just then, which the next try sees. A clash that comes back is with another index.
  let hasClashed = false;
  function onFault(error: unknown): never {
    if (!isRejection(error, UNIQUE_VIOLATION) || hasClashed) throw error;
    hasClashed = true;
    throw new Outage(`the table ${showAddress(address)}`, error.message);
  }

  return {
    stage({ changes, keys: rowOfKey, retracted, added }, keys) {
      const arrays = (rowOf: Int32Array, group: Int32Array, skipped = 0): Buffer[] =>
        columnArrays({ changes, picks: valuesAt(rowOf, group) }, columns, skipped);
      const kinds = [
        { text: remove, fits: (k: number) => added[k] === NO_ROW, values: (group: Int32Array) => arrays(retracted, group) },
        {
          text: update,
          fits: (k: number) => added[k] !== NO_ROW && retracted[k] !== NO_ROW,
          values: (group: Int32Array) => [...arrays(retracted, group), ...arrays(added, group, key.length)],
        },
        { text: insert, fits: (k: number) => retracted[k] === NO_ROW, values: (group: Int32Array) => arrays(added, group) },
      ];
      const statements = kinds.flatMap(({ text, fits, values }) =>
        byNullMask(changes, key, where(keys, fits), rowOfKey).map(([mask, group]) => ({
          text: text(mask),
          count: group.length,
          arrays: [intArray(group), ...values(group)],
        })),
      );
      return async (sql) => {
        const all: number[][] = [];
        for (const { text, count, arrays } of statements) {
          const [{ done, misfits }] = await sql
            .query<{ done: number; misfits: number[] | null }>(text, [count, ...arrays])
            .catch(onFault);
          if (done + (misfits?.length ?? 0) !== count) throw meddling(address);
          all.push(misfits ?? []);
        }
        hasClashed = false;
        return all.flat();
      };
    },

    async shown(sql, { changes, picks }) {
      const all: { row: string }[][] = [];
      for (const [mask, group] of byNullMask(changes, key, picks)) {
        const found = lookUp(`${renderRow(columns.map(asRendered), key.length, columnOf('t'))} AS row`, table, key, mask);
        const text = `SELECT found.row FROM (SELECT ${valuesOf(key, 1).join(', ')}) v, LATERAL ${found} found`;
        all.push(await sql.query(text, columnArrays({ changes, picks: group }, key)));
      }
      return all.flat().map((found) => dropTrailingNulls(found.row, key.length));
    },
  };
}
