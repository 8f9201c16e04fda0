import type { Sql } from '../postgres/postgres.js';
import { ownSchemaGrants } from '../postgres/privileges.js';
import { unsafe, type Problem } from '../problems.js';

/** What keeps the user from making the ledger, or from writing the one that is there. */
export async function ledgerProblems(sql: Sql): Promise<Problem[]> {
  const [{ isReadOnly }] = await sql.query<{ isReadOnly: boolean }>(
    `SELECT current_setting('transaction_read_only')::boolean AS "isReadOnly"`,
  );
  // Even a ledger that is there takes CREATE: an audit makes a table for its fold.
  const grants = await ownSchemaGrants(sql, 'trueup');
  return [
    ...(isReadOnly ? [unsafe('it is read-only. Name the primary in the URL, and a user who may write')] : []),
    ...(grants.length > 0 ? [unsafe('the user lacks privileges for the ledger', ...grants)] : []),
  ];
}
