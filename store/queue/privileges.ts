import type { Sql } from '../postgres/postgres.js';
import { findSchema, grantsOn, WRITING, type Grantable } from '../postgres/privileges.js';
import { unsafe, type Problem } from '../problems.js';

/** Not BullMQ's usual one, which may belong to an application with another release of it. */
export const QUEUE_SCHEMA = 'trueup_queue';

/** What keeps the user from making the queues' schema, or from using the one that is there. */
export async function queueProblems(sql: Sql): Promise<Problem[]> {
  const schema = await findSchema(sql, QUEUE_SCHEMA);
  const [{ user, ...database }] = await sql.query<Grantable & { user: string }>(
    `SELECT oid, quote_ident(datname) AS name, quote_ident(current_user) AS "user" FROM pg_database WHERE datname = current_database()`,
  );
  const grants = await (schema
    ? grantsOn(sql, 'schema', schema, ['USAGE', 'CREATE'])
    : grantsOn(sql, 'database', database, ['CREATE']));
  const closed = await sql.query<{ kind: string }>(
    `SELECT DISTINCT relkind::text AS kind FROM pg_class, unnest(string_to_array($2, ',')) it WHERE relnamespace = $1::oid AND
       CASE relkind WHEN 'r' THEN NOT has_table_privilege(oid, it) WHEN 'S' THEN NOT has_sequence_privilege(oid, 'USAGE') END
     ORDER BY 1`,
    [schema?.oid ?? 0, WRITING.join()],
  );
  for (const { kind } of closed) {
    const what = kind === 'r' ? `${WRITING.join(', ')} ON ALL TABLES` : 'USAGE ON ALL SEQUENCES';
    grants.push(`GRANT ${what} IN SCHEMA ${QUEUE_SCHEMA} TO ${user}`);
  }
  return grants.length > 0 ? [unsafe('the user lacks privileges for the queue of scheduled audits', ...grants)] : [];
}
