import type { Layout } from '../../changelog/layout.js';
import { unsafe, type Problem } from '../problems.js';
import { MARKER_SUFFIX, VIEW_SUFFIX, type Address } from '../table.js';
import type { Sql } from './postgres.js';

const WRITING = ['SELECT', 'INSERT', 'UPDATE', 'DELETE'];

/** Something that privileges are granted on. It goes by its oid, since even a name's look-up needs the use of its schema. */
interface Grantable {
  readonly oid: number;
  /** In SQL. */
  readonly name: string;
}

/** A GRANT of those of the privileges that the user lacks. */
async function grantsOn(
  sql: Sql,
  kind: 'database' | 'schema' | 'table' | 'sequence',
  { oid, name }: Grantable,
  privileges: readonly string[],
): Promise<string[]> {
  const [{ lacking, user }] = await sql.query<{ lacking: string | null; user: string }>(
    `SELECT string_agg(it, ', ') AS lacking, quote_ident(current_user) AS "user" FROM unnest(string_to_array($2, ',')) it
     WHERE NOT has_${kind}_privilege($1::oid, it)`,
    [oid, privileges.join()],
  );
  return lacking ? [`GRANT ${lacking} ON ${kind.toUpperCase()} ${name} TO ${user}`] : [];
}

export async function findSchema(sql: Sql, name: string): Promise<Grantable | undefined> {
  return (await sql.query<Grantable>('SELECT oid, quote_ident(nspname) AS name FROM pg_namespace WHERE nspname = $1', [name]))[0];
}

/** The GRANTs that the user lacks to make one of trueup's own schemas, or to write and add to the one that is there. */
export async function ownSchemaGrants(sql: Sql, name: string, { hasSerials = false } = {}): Promise<string[]> {
  const schema = await findSchema(sql, name);
  const [{ user, ...database }] = await sql.query<Grantable & { user: string }>(
    `SELECT oid, quote_ident(datname) AS name, quote_ident(current_user) AS "user" FROM pg_database WHERE datname = current_database()`,
  );
  if (!schema) return grantsOn(sql, 'database', database, ['CREATE']);
  const closed = await sql.query<{ isSequence: boolean }>(
    `SELECT DISTINCT relkind = 'S' AS "isSequence" FROM pg_class, unnest(string_to_array($2, ',')) it WHERE relnamespace = $1::oid AND
       CASE relkind WHEN 'r' THEN NOT has_table_privilege(oid, it) WHEN 'S' THEN $3 AND NOT has_sequence_privilege(oid, 'USAGE') END
     ORDER BY 1`,
    [schema.oid, WRITING.join(), hasSerials],
  );
  const lacking = closed.map(({ isSequence }) => (isSequence ? 'USAGE ON ALL SEQUENCES' : `${WRITING.join(', ')} ON ALL TABLES`));
  return [
    ...(await grantsOn(sql, 'schema', schema, ['USAGE', 'CREATE'])),
    ...lacking.map((what) => `GRANT ${what} IN SCHEMA ${schema.name} TO ${user}`),
  ];
}

/** What the user lacks for a run. */
export async function privilegeProblems(
  sql: Sql,
  address: Address,
  layout: Layout,
  suffixes = { tables: ['', MARKER_SUFFIX], view: VIEW_SUFFIX },
): Promise<Problem[]> {
  const schema = await findSchema(sql, address.schema);
  if (!schema) return [];
  const grants = await grantsOn(sql, 'schema', schema, ['USAGE']);
  for (const suffix of [...suffixes.tables, suffixes.view]) {
    const [table] = await sql.query<Grantable>(
      'SELECT oid, oid::regclass::text AS name FROM pg_class WHERE relnamespace = $1 AND relname = $2',
      [schema.oid, address.table + suffix],
    );
    if (!table) {
      grants.push(...(await grantsOn(sql, 'schema', schema, ['CREATE'])));
      continue;
    }
    grants.push(...(await grantsOn(sql, 'table', table, suffix === suffixes.view ? ['SELECT'] : WRITING)));
    // Unlike an identity column, a serial one draws its numbers as the user.
    const sequences = await sql.query<Grantable & { column: string }>(
      `SELECT s.oid, s.oid::regclass::text AS name, attname AS "column" FROM pg_attrdef d
       JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) JOIN pg_depend ON objid = d.oid AND classid = 'pg_attrdef'::regclass
       JOIN pg_class s ON s.oid = refobjid AND s.relkind = 'S' WHERE adrelid = $1`,
      [table.oid],
    );
    for (const sequence of sequences.filter(({ column }) => !layout.columns.some(({ name }) => name === column)))
      grants.push(...(await grantsOn(sql, 'sequence', sequence, ['USAGE'])));
  }
  return grants.length > 0 ? [unsafe('the user lacks privileges', ...new Set(grants))] : [];
}
