import { isNested, type ColumnType } from '../../changelog/column-type.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import type { Relation } from '../relation.js';
import { asCell, asSubquery, matchColumn, renderedType, type Family, type ResultColumn } from '../source-columns.js';
import { arrayItem, declaredType } from './columns.js';
import { arrayCell, jsonCell } from './nested.js';
import type { Postgres, Sql } from './postgres.js';
import { identifier } from './quote.js';
import { countedRows, postgresRelation } from './relation.js';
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

function sourceCell(column: ColumnType, found: ResultColumn, isKey: boolean): string {
  const scalar =
    (held: ResultColumn): ScalarSql =>
    (type, value) => {
      if (type.kind === 'string' && PRINTED.includes(held.type)) {
        return scalarCell(type, `(CASE WHEN ${value} IS NOT NULL THEN format('%s', ${value}) END)`, isKey);
      }
      const cast = type.kind === 'decimal' ? '::numeric' : type.kind === 'float' ? `::${declaredType(type)}` : '';
      return scalarCell(renderedType(type, held), value + cast, isKey);
    };
  const value = `s.${identifier(found.name)}`;
  if (!isNested(column)) return scalar(found)(column, value, isKey);
  const item = arrayItem(column);
  if (item && found.parts) return arrayCell(item, value, isKey, scalar(found.parts[0]));
  return jsonCell(column, `nullif(to_jsonb(${value}), 'null')`, isKey);
}

async function describe(sql: Sql, subquery: string): Promise<ResultColumn[]> {
  // The outer join makes one row of NULLs, which has the query's names and types, without running it.
  const nulls = `(SELECT s.* FROM (SELECT) one LEFT JOIN (SELECT * FROM ${subquery} q LIMIT 0) s ON true) typed`;
  const names = await sql.query<{ name: string }>(`SELECT json_object_keys(row_to_json(typed.*)) AS name FROM ${nulls}`);
  const aliases = names.map((_, c) => `c${c}`);
  // COALESCE turns a domain into its base type.
  const types = aliases.map((alias) => `pg_typeof(coalesce(${alias}, NULL))::text`);
  const [{ found }] = await sql.query<{ found: string[] }>(
    `SELECT to_json(ARRAY[${types.join(', ')}]) AS found FROM ${nulls} (${aliases.join(', ')})`,
  );
  return names.map(({ name }, c) => resultColumn(name, found[c]));
}

/** The query runs read-only, and both of its passes see one snapshot. */
export function withPostgresSource<T>(
  postgres: Postgres,
  query: string,
  definition: Definition,
  work: (relation: Relation) => Promise<T>,
): Promise<T> {
  return postgres.transaction({ mode: 'ISOLATION LEVEL REPEATABLE READ READ ONLY', isPatient: true }, async (sql) => {
    const subquery = asSubquery(query);
    const result = await describe(sql, subquery);
    const columns = rowColumns(definition);
    const keyWidth = definition.key.length;
    const cells = new Map(columns.map((it, c) => [it.name, sourceCell(it.type, matchColumn(it, result), c < keyWidth)]));
    const list = countedRows(columns.map(asCell), keyWidth, ({ name }) => cells.get(name) ?? name, '1');
    return work(postgresRelation(sql, `SELECT ${list} FROM ${subquery} s`));
  });
}
