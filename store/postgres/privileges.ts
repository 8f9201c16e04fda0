import type { Layout } from '../../changelog/layout.js';
import { unsafe, type Problem } from '../problems.js';
import type { Address } from '../table.js';
import { namesOf } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier } from './quote.js';

export const WRITING = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];

/** A GRANT of those of the privileges that the user lacks. `object` is in SQL, and must exist. */
export async function grantsOn(
  sql: Sql,
  kind: 'database' | 'schema' | 'table' | 'sequence',
  object: string,
  privileges: readonly string[],
): Promise<string[]> {
  const name = { database: '(parse_ident($1))[1]', schema: '$1::regnamespace::oid', table: '$1::text', sequence: '$1::text' }[
    kind
  ];
  const [{ lacking, user }] = await sql.query<{ lacking: string | null; user: string }>(
    `SELECT string_agg(it, ', ') AS lacking, quote_ident(current_user) AS "user" FROM unnest(string_to_array($2, ',')) it
     WHERE NOT has_${kind}_privilege(${name}, it)`,
    [object, privileges.join()],
  );
  return lacking ? [`GRANT ${lacking} ON ${kind.toUpperCase()} ${object} TO ${user}`] : [];
}

/** What the user lacks for a run. The catalog is asked by name, since even `to_regclass` needs the use of the schema. */
export async function privilegeProblems(sql: Sql, address: Address, layout: Layout): Promise<Problem[]> {
  const names = namesOf(address);
  const problem = (grants: string[]): Problem[] => (grants.length > 0 ? [unsafe('the user lacks privileges', ...grants)] : []);
  if ((await sql.query('SELECT FROM pg_namespace WHERE nspname = $1', [address.schema])).length === 0) return [];
  const schema = identifier(address.schema);
  if ((await grantsOn(sql, 'schema', schema, ['USAGE'])).length > 0)
    return problem(await grantsOn(sql, 'schema', schema, ['USAGE', 'CREATE']));

  const grants: string[] = [];
  for (const [name, privileges] of [
    [names.table, WRITING],
    [names.marker, WRITING],
    [names.view, ['SELECT']],
  ] as const) {
    const isThere = (await sql.query('SELECT WHERE to_regclass($1) IS NOT NULL', [name])).length > 0;
    grants.push(...(await (isThere ? grantsOn(sql, 'table', name, privileges) : grantsOn(sql, 'schema', schema, ['CREATE']))));
  }
  // Unlike an identity column, a serial one draws its numbers as the user.
  const sequences = await sql.query<{ name: string; column: string }>(
    `SELECT s.oid::regclass::text AS name, attname AS "column" FROM pg_attrdef d
     JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) JOIN pg_depend ON objid = d.oid AND classid = 'pg_attrdef'::regclass
     JOIN pg_class s ON s.oid = refobjid AND s.relkind = 'S' WHERE adrelid = to_regclass($1)`,
    [names.table],
  );
  for (const { name, column } of sequences)
    if (!layout.columns.some((it) => it.name === column)) grants.push(...(await grantsOn(sql, 'sequence', name, ['USAGE'])));
  return problem([...new Set(grants)]);
}
