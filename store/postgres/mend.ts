/** Sets keys' rows in a Postgres table, whatever it has for them. What needs a scan is found before the pipeline's lock is taken. */
import { allRows, keyRows, type Rows } from '../../changelog/changes.js';
import { misfitOf } from '../../changelog/fit.js';
import { layoutOf } from '../../changelog/layout.js';
import { keyColumns, rowColumns } from '../../changelog/pipeline.js';
import { hashRows } from '../../changelog/row-hash.js';
import { keyOf } from '../../changelog/row.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Mending, RowMender } from '../mend.js';
import { bigintArray, hashArray, valueArray } from './arrays.js';
import { columnArrays, unnested } from './column-arrays.js';
import { columnOf, POSTGRES_LIMITS, renderRow } from './columns.js';
import { asStored } from './held-types.js';
import { namesOf } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier, identifiers } from './quote.js';
import { postgresUpsertSink } from './upsert-sink.js';

/** The SQL for the key of a row of `t`, as an audit reads it. */
async function keySql(sql: Sql, { address, definition }: Entry): Promise<string> {
  const columns = await asStored(sql, namesOf(address).table, keyColumns(layoutOf(definition)));
  return renderRow(columns, definition.key.length, columnOf('t'));
}

function rowsOf({ definition }: Entry, rows: Mending['rows']): Rows {
  const texts = rows.map(([row]) => row);
  return keyRows(texts, definition.key.length);
}

/**
 * A stored hash says where a row is, and nothing of what it holds. What the connector writes after the scan is right in itself,
 * so all that is wrong is in a row that the scan saw, or in one that was wanted then.
 */
function signMender(entry: Entry): RowMender {
  const { table } = namesOf(entry.address);
  const layout = layoutOf(entry.definition);
  const columns = rowColumns(layout);
  const [sign, hash] = [layout.internal.sign, layout.internal.hash].map(identifier);
  const assignments = [sign, ...columns.map(({ name }) => identifier(name))].map((it) => `${it} = excluded.${it}`);
  const put = `INSERT INTO ${table} (${hash}, ${sign}, ${identifiers(columns)})
    SELECT unnest($1::uuid[]), unnest($2::bigint[]), ${columns.map(({ type }, c) => unnested(type, c + 3)).join(', ')}
    ON CONFLICT (${hash}) DO UPDATE SET ${assignments.join(', ')}`;
  function hashesOf({ rows }: Mending): Buffer {
    const { changes, picks } = rowsOf(entry, rows);
    return hashArray('uuid', hashRows(changes, 'row'), picks);
  }

  return async (snapshot, before) => {
    const key = await keySql(snapshot, entry);
    const [{ seen }] = await snapshot.query<{ seen: string }>(
      `SELECT (array_agg(${hash}) || $2::uuid[])::text AS seen FROM ${table} t WHERE ${key} IN (SELECT unnest($1::text[]))`,
      [valueArray('text', before.keys), hashesOf(before)],
    );
    return async (sql, _, mending) => {
      const [keys, hashes] = [valueArray('text', mending.keys), hashesOf(mending)];
      await sql.query(
        `DELETE FROM ${table} t WHERE ${hash} = ANY ($1::uuid[]) AND ${hash} <> ALL ($2::uuid[]) AND ${key} = ANY ($3::text[])`,
        [seen, hashes, keys],
      );
      const displaced = await sql.query<{ key: string }>(
        `SELECT DISTINCT ${key} AS key FROM ${table} t WHERE ${hash} = ANY ($1::uuid[]) AND ${key} <> ALL ($2::text[])`,
        [hashes, keys],
      );
      const counts = bigintArray(mending.rows.map(([, count]) => count));
      await sql.query(put, [hashes, counts, ...columnArrays(rowsOf(entry, mending.rows), columns)]);
      return displaced.map((it) => it.key);
    };
  };
}

/** A key that no record could have cannot be sent as a value. Its rows are found by a scan, and the connector never moves them. */
function upsertMender(entry: Entry): RowMender {
  const { definition } = entry;
  const { table } = namesOf(entry.address);
  const sink = postgresUpsertSink(entry);
  const misfit = misfitOf({ ...definition, columns: keyColumns(definition) }, POSTGRES_LIMITS);

  async function stageRemoval(snapshot: Sql, foreign: readonly string[]): Promise<(sql: Sql) => Promise<unknown>> {
    const isForeign = `${await keySql(snapshot, entry)} = ANY ($1::text[])`;
    const keys = valueArray('text', foreign);
    const [{ places }] = await snapshot.query<{ places: string | null }>(
      `SELECT array_agg(ctid)::text AS places FROM ${table} t WHERE ${isForeign}`,
      [keys],
    );
    return (sql) => sql.query(`DELETE FROM ${table} t WHERE ctid = ANY ($2::tid[]) AND ${isForeign}`, [keys, places]);
  }

  return async (snapshot, before) => {
    const foreign = new Set(before.keys.filter((key) => misfit(key) !== undefined));
    const removeForeign = foreign.size > 0 ? await stageRemoval(snapshot, [...foreign]) : undefined;
    return async (sql, batch, { keys, rows }) => {
      await removeForeign?.(sql);
      const { changes } = rowsOf(entry, rows);
      const shown = new Set(rows.map(([row]) => keyOf(row, definition.key.length)));
      for (const key of keys) if (!shown.has(key) && !foreign.has(key)) changes.pushText(key, definition.key.length, -1);
      await (
        await sink(allRows(changes))
      )(sql, batch);
      return [];
    };
  };
}

export function postgresMender(entry: Entry): RowMender {
  return entry.definition.into.mode === 'sign' ? signMender(entry) : upsertMender(entry);
}
