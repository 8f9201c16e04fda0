import type { Sql } from '../postgres/postgres.js';
import { findSchema, grantsOn, WRITING, type Grantable } from '../postgres/privileges.js';
import { unsafe, type Problem } from '../problems.js';

/** What keeps the user from making the ledger, or from writing the one that is there. */
export async function ledgerProblems(sql: Sql): Promise<Problem[]> {
  const [{ isReadOnly, ...database }] = await sql.query<Grantable & { isReadOnly: boolean }>(
    `SELECT oid, quote_ident(datname) AS name, current_setting('transaction_read_only')::boolean AS "isReadOnly"
     FROM pg_database WHERE datname = current_database()`,
  );
  const schema = await findSchema(sql, 'trueup');
  // An audit makes a table there for its fold.
  const grants = await (schema
    ? grantsOn(sql, 'schema', schema, ['USAGE', 'CREATE'])
    : grantsOn(sql, 'database', database, ['CREATE']));
  const closed = await sql.query<{ user: string }>(
    `SELECT quote_ident(current_user) AS "user" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, unnest(string_to_array($1, ',')) it
     WHERE nspname = 'trueup' AND relkind = 'r' AND NOT has_table_privilege(c.oid, it) LIMIT 1`,
    [WRITING.join()],
  );
  grants.push(...closed.map(({ user }) => `GRANT ${WRITING.join(', ')} ON ALL TABLES IN SCHEMA trueup TO ${user}`));
  return [
    ...(isReadOnly ? [unsafe('it is read-only. Name the primary in the URL, and a user who may write')] : []),
    ...(grants.length > 0 ? [unsafe('the user lacks privileges for the ledger', ...grants)] : []),
  ];
}
