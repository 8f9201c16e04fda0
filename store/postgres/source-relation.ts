import { isNested, type ColumnType } from '../../changelog/column-type.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import { LONGEST_TIMER_MS } from '../../runtime/timeouts.js';
import type { Relation } from '../relation.js';
import { matchColumn, renderedType, type Family, type ResultColumn, type SourceQuery } from '../source-columns.js';
import { arrayItem, declaredType } from './columns.js';
import { arrayCell, jsonCell } from './nested.js';
import type { Postgres, Sql, Transaction } from './postgres.js';
import { identifier, identifiers } from './quote.js';
import { typedRelation } from './relation.js';
import { scalarCell, type ScalarSql } from './scalar-cell.js';

const FAMILIES: Record<string, Family | undefined> = {
  boolean: 'boolean',
  smallint: 'exact',
  integer: 'exact',
  bigint: 'exact',
  numeric: 'exact',
  real: 'float',
  'double precision': 'float',
  bytea: 'bytes',
  json: 'json',
  jsonb: 'json',
  interval: 'interval',
  date: 'date',
  'time without time zone': 'time',
  'timestamp without time zone': 'timestamp',
  'timestamp with time zone': 'instant',
};

/** A producer reads these as Postgres prints them. A cast to text would drop the padding of one, and add a mask to the other. */
const PRINTED = ['character', 'inet'];

function resultColumn(name: string, type: string): ResultColumn {
  if (!type.endsWith('[]')) return { name, type, family: FAMILIES[type] ?? 'other' };
  return { name, type, family: 'array', parts: [resultColumn('', type.slice(0, -2))] };
}

function sourceCell(column: ColumnType, found: ResultColumn, value: string, isKey: boolean): string {
  const scalar =
    (held: ResultColumn): ScalarSql =>
    (type, value) => {
      if (type.kind === 'string' && PRINTED.includes(held.type)) {
        return scalarCell(type, `(CASE WHEN ${value} IS NOT NULL THEN format('%s', ${value}) END)`, isKey);
      }
      const cast = type.kind === 'decimal' ? '::numeric' : type.kind === 'float' ? `::${declaredType(type)}` : '';
      return scalarCell(renderedType(type, held), value + cast, isKey);
    };
  if (!isNested(column)) return scalar(found)(column, value, isKey);
  const item = arrayItem(column);
  if (item && found.parts) return arrayCell(item, value, isKey, scalar(found.parts[0]));
  return jsonCell(column, `nullif(to_jsonb(${value}), 'null')`, isKey);
}

async function describe(sql: Sql, subquery: string): Promise<ResultColumn[]> {
  // The outer join makes one row of NULLs, which has the query's names and types, without running it.
  const nulls = `(SELECT s.* FROM (SELECT) one LEFT JOIN (SELECT * FROM ${subquery} q LIMIT 0) s ON true) typed`;
  const names = await sql.query<{ name: string }>(`SELECT json_object_keys(row_to_json(typed.*)) AS name FROM ${nulls}`);
  if (names.length === 0) return [];
  const aliases = names.map((_, c) => `c${c}`);
  // COALESCE turns a domain into its base type.
  const types = aliases.map((alias) => `pg_typeof(coalesce(${alias}, NULL))::text`);
  const [{ found }] = await sql.query<{ found: string[] }>(
    `SELECT to_json(ARRAY[${types.join(', ')}]) AS found FROM ${nulls} (${aliases.join(', ')})`,
  );
  return names.map(({ name }, c) => resultColumn(name, found[c]));
}

function sourceRelation(sql: Sql, from: string, result: readonly ResultColumn[], definition: Definition): Relation {
  const keyWidth = definition.key.length;
  const values = rowColumns(definition).map((column, c) => {
    const found = matchColumn(column, result);
    const held = { type: found.type, value: `t.${identifier(found.name)}` };
    return { type: column.type, cell: sourceCell(column.type, found, held.value, c < keyWidth), held };
  });
  return typedRelation(sql, { values, keyWidth, count: '1', from });
}

const IN_UTC = `SET LOCAL TimeZone = 'UTC'`;

/** All of the query's runs see one snapshot. The time limit is on each statement, so it does not run between two pages. */
export function withPostgresSource<T>(
  postgres: Postgres,
  { from, timeoutMs, isUtc }: SourceQuery,
  definition: Definition,
  work: (relation: Relation) => Promise<T>,
): Promise<T> {
  return postgres.transaction({ mode: 'ISOLATION LEVEL REPEATABLE READ READ ONLY', isPatient: true }, async (sql) => {
    await sql.script(`SET LOCAL statement_timeout = ${Math.min(Math.ceil(timeoutMs), LONGEST_TIMER_MS)}; ${isUtc ? IN_UTC : ''}`);
    return work(sourceRelation(sql, from, await describe(sql, from), definition));
  });
}

let copies = 0;

/**
 * For PGlite, whose one transaction must go on writing while the result is read. The query runs once, into a temporary table,
 * which a read-only savepoint may fill. Nothing can interrupt it, so the time limit is applied when it has ended.
 */
export async function copiedSource(
  sql: Transaction,
  { from, timeoutMs }: SourceQuery,
  definition: Definition,
): Promise<Relation> {
  const copy = `pg_temp.source_${++copies}`;
  await sql.script(IN_UTC);
  const result = await describe(sql, from);
  const select = `SELECT ${identifiers([...new Set(definition.columns.map((it) => matchColumn(it, result)))])} FROM ${from} s`;
  await sql.query(`CREATE TEMPORARY TABLE ${copy} ON COMMIT DROP AS ${select} WITH NO DATA`);
  const began = performance.now();
  await sql.script('SAVEPOINT source; SET TRANSACTION READ ONLY');
  await sql.query(`INSERT INTO ${copy} ${select}`);
  await sql.script('RELEASE source');
  if (performance.now() - began > timeoutMs) throw new Outage('Embedded Postgres', 'it cannot stop a query that has begun');
  return sourceRelation(sql, copy, result, definition);
}
