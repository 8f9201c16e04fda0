import type { Bound } from '../../changelog/bounds.js';
import { layoutOf } from '../../changelog/layout.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import type { Relation } from '../relation.js';
import { asRendered } from '../source-columns.js';
import type { Address } from '../table.js';
import { cell, columnOf, joinCells } from './columns.js';
import { boundTest, countedRelation, where } from './counted.js';
import { inBuckets, integerKeyHash, keyHashOf } from './key-hash.js';
import { namesOf } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier } from './quote.js';
import { INTEGER_TYPES, timestampType, typedHash, type Value } from './typed-hash.js';

export interface TypedRows {
  /** In the order of a canonical row. They know `from` as `t`. */
  readonly values: readonly Required<Value>[];
  readonly keyWidth: number;
  readonly count: string;
  readonly from: string;
}

const joined = (values: readonly Value[]): string => joinCells(values.map(({ cell }) => cell));

/** It tests the value itself, so that an index can be used and partitions left out. */
function typedTest(bound: Bound, { cell, held }: Required<Value>): string {
  if (held.type === timestampType(true)) return boundTest(bound, held.value, '+00');
  return boundTest(bound, held.type === 'date' || held.type === timestampType(false) ? held.value : `(${cell}) COLLATE "C"`);
}

/** `sql` is a transaction. */
export function typedRelation(sql: Sql, { values, keyWidth, count, from }: TypedRows): Relation {
  const key = values.slice(0, keyWidth || undefined);
  const isInteger = key.length === 1 && key[0].type.kind === 'integer' && INTEGER_TYPES.includes(key[0].held.type);
  const keyHash = isInteger ? integerKeyHash(key[0].held.value) : keyHashOf('_trueup_key_cells');
  return countedRelation(sql, 'typed', (item, { bounds = [], buckets }) => {
    const within = `${from} t ${where(bounds.map((bound) => typedTest(bound, values[bound.place])))}`;
    // OFFSET has the key rendered only once.
    const rows = isInteger ? `SELECT * FROM ${within}` : `SELECT *, ${joined(key)} AS _trueup_key_cells FROM ${within} OFFSET 0`;
    return `SELECT ${keyHash} AS key_hash, ${count} AS count, ${item === 'typed' ? typedHash(values) : joined(values)} AS item
      FROM (${rows}) t ${where(buckets ? [inBuckets(keyHash, buckets)] : [])}`;
  });
}

/**
 * A row that is stored under a foreign hash gets its retraction as a second row. The view still shows the first, so the two must not
 * cancel. Rows are rendered in search of such twins only if some are below zero.
 */
async function signedRows(
  sql: Sql,
  table: string,
  sign: string,
  values: readonly Value[],
): Promise<Pick<TypedRows, 'count' | 'from'>> {
  const row = `${joined(values)} COLLATE "C"`;
  const having = (test: string): string => `SELECT ${row} FROM ${table} t WHERE ${sign} ${test}`;
  const [{ hasTwins }] = await sql.query<{ hasTwins: boolean | null }>(
    `SELECT CASE WHEN min(${sign}) < 0 THEN EXISTS (${having('< 0')} INTERSECT ${having('> 0')}) END AS "hasTwins" FROM ${table} t`,
  );
  if (!hasTwins) return { count: sign, from: table };
  return {
    count: `CASE WHEN t._trueup_is_live THEN greatest(${sign}, 0) ELSE ${sign} END`,
    from: `(SELECT *, max(${sign}) OVER (PARTITION BY ${row}) > 0 AS _trueup_is_live FROM ${table} t)`,
  };
}

export async function tableRelation(sql: Sql, address: Address, definition: Definition): Promise<Relation> {
  const layout = layoutOf(definition);
  const { table } = namesOf(address);
  const keyWidth = layout.key.length;
  const found = await sql.query<{ name: string; type: string }>(
    'SELECT attname AS name, atttypid::regtype::text AS type FROM pg_attribute WHERE attrelid = to_regclass($1)',
    [table],
  );
  const values = rowColumns(layout).map((column, c) => {
    const held = { type: found.find(({ name }) => name === column.name)?.type ?? '', value: columnOf('t')(column) };
    // A whole number that is kept as a decimal would print with its zeros.
    const { type } = held.type === 'numeric' ? asRendered(column) : column;
    return { type: column.type, cell: cell(type, held.value, c < keyWidth), held };
  });
  if (layout.into.mode !== 'sign') return typedRelation(sql, { values, keyWidth, count: '1', from: table });
  return typedRelation(sql, {
    values,
    keyWidth,
    ...(await signedRows(sql, table, `t.${identifier(layout.internal.sign)}`, values)),
  });
}
