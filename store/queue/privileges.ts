import type { Sql } from '../postgres/postgres.js';
import { ownSchemaGrants } from '../postgres/privileges.js';
import { unsafe, type Problem } from '../problems.js';

/** Not BullMQ's usual one, which may belong to an application with another release of it. */
export const QUEUE_SCHEMA = 'trueup_queue';

/** What keeps the user from making the queues' schema, or from using the one that is there. */
export async function queueProblems(sql: Sql): Promise<Problem[]> {
  const grants = await ownSchemaGrants(sql, QUEUE_SCHEMA, { hasSerials: true });
  return grants.length > 0 ? [unsafe('the user lacks privileges for the queue of scheduled audits', ...grants)] : [];
}
