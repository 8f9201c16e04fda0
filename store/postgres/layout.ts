/** The statements that make a pipeline's table in Postgres. */
import type { Layout, Role } from '../../changelog/layout.js';
import { Refusal } from '../../runtime/faults.js';
import { namesBy, type Names } from '../names.js';
import { isRejection } from '../rejection.js';
import { MADE_BY_TRUEUP, type Address } from '../table.js';
import { declaration } from './columns.js';
import { DEPENDENT_OBJECTS } from './faults.js';
import type { Sql } from './postgres.js';
import { identifier, identifiers, literal } from './quote.js';

export const INTERNAL_TYPES: Partial<Record<Role, string>> = { sign: 'bigint', hash: 'uuid' };

/** With an empty schema, the name is left to the session. */
export function nameBeside({ schema, table }: Address, suffix: string): string {
  return [schema, table + suffix].filter(Boolean).map(identifier).join('.');
}

export const namesOf = (address: Address): Names => namesBy((suffix) => nameBeside(address, suffix));

/** The columns that are unique together. */
export function uniqueColumns({ into, internal, key }: Layout): readonly string[] {
  return into.mode === 'sign' ? [internal.hash] : key;
}

export function hasNullableKey({ into, columns, key }: Layout): boolean {
  return into.mode === 'upsert' && columns.some((it) => key.includes(it.name) && it.type.nullable);
}

export function uniqueness(layout: Layout, kind = 'PRIMARY KEY'): string {
  const columns = uniqueColumns(layout).map(identifier).join(', ');
  return `${hasNullableKey(layout) ? 'UNIQUE NULLS NOT DISTINCT' : kind} (${columns})`;
}

// Without a primary key, a table in a publication can be neither updated nor deleted from.
export const fullIdentity = (table: string): string => `ALTER TABLE ${table} REPLICA IDENTITY FULL`;

export function createTable({ table }: Names, layout: Layout): string[] {
  const internal = layout.roles.map((role) => `${identifier(layout.internal[role])} ${INTERNAL_TYPES[role]} NOT NULL`);
  const parts = [...layout.columns.map(declaration), ...internal, uniqueness(layout)];
  return [
    `CREATE TABLE ${table} (${parts.join(', ')})`,
    ...(layout.into.isUsers ? [] : [`COMMENT ON TABLE ${table} IS ${literal(MADE_BY_TRUEUP)}`]),
    ...(hasNullableKey(layout) ? [fullIdentity(table)] : []),
  ];
}

export function createView({ table, view }: Names, { columns, into, internal }: Layout): string {
  const copies = into.mode === 'sign' ? `, generate_series(1, ${identifier(internal.sign)}) AS _trueup_copy` : '';
  return `CREATE OR REPLACE VIEW ${view} AS SELECT ${identifiers(columns)} FROM ${table}${copies}`;
}

/** A reader locks a view before what it reads. In another order the two would deadlock. */
export const lockView = (view: string): string => `ALTER VIEW IF EXISTS ${view} RESET (check_option)`;

export function createMarker({ marker }: Names): string {
  return `CREATE TABLE ${marker} (pipeline uuid PRIMARY KEY, batch bigint NOT NULL)`;
}

export function creation(address: Address, layout: Layout): string[] {
  const names = namesOf(address);
  return [...createTable(names, layout), createMarker(names), createView(names, layout)];
}

export async function runAll(sql: Sql, statements: readonly string[]): Promise<void> {
  for (const statement of statements) {
    await sql.query(statement).catch((error: unknown) => {
      if (!isRejection(error, DEPENDENT_OBJECTS)) throw error;
      throw new Refusal(`${error.message} Drop those objects first, and create them again afterwards.`);
    });
  }
}
