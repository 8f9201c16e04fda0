import type { Layout } from '../../changelog/layout.js';
import { note, unsafe, type Problem } from '../problems.js';
import { isRejection } from '../rejection.js';
import type { Address } from '../table.js';
import { describe } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { ACCESS_DENIED } from './faults.js';
import { ENGINES, namesOf } from './layout.js';
import { identifier } from './quote.js';

/** What the user lacks for a run and an audit. */
export async function privilegeProblems(clickhouse: ClickHouse, address: Address, { into }: Layout): Promise<Problem[]> {
  const { table, view, marker, cut } = namesOf(address);
  const found = await describe(clickhouse, address).catch((error: unknown) => {
    if (!isRejection(error, ACCESS_DENIED)) throw error;
  });
  const toMake = into.isUsers || found ? '' : ', CREATE TABLE';
  return lackingGrants(clickhouse, [
    `SELECT, INSERT${toMake} ON ${table}`,
    `SELECT, INSERT, CREATE TABLE, DROP TABLE ON ${view}`,
    // CREATE OR REPLACE goes by way of such a name.
    `SELECT, DROP TABLE ON ${identifier(address.schema)}._tmp_replace_*`,
    `SELECT, INSERT, CREATE TABLE ON ${marker}`,
    `SELECT, INSERT, ALTER DELETE, CREATE TABLE, DROP TABLE ON ${cut}`,
    ...[...new Set([ENGINES[into.mode], ENGINES.upsert])].map((engine) => `TABLE ENGINE ON ${engine}`),
  ]);
}

export async function lackingGrants(clickhouse: ClickHouse, grants: readonly string[]): Promise<Problem[]> {
  const lacking: string[] = [];
  try {
    for (const grant of grants) {
      const [{ result }] = await clickhouse.query<{ result: number }>(`CHECK GRANT ${grant}`);
      if (!result) lacking.push(grant);
    }
  } catch (error) {
    if (!isRejection(error, 'SYNTAX_ERROR')) throw error;
    return [note('its privileges were not tested, since this release of ClickHouse has no CHECK GRANT')];
  }
  if (lacking.length === 0) return [];
  const [{ user }] = await clickhouse.query<{ user: string }>('SELECT currentUser() AS user');
  return [unsafe(`the user ${user} lacks privileges`, ...lacking.map((grant) => `GRANT ${grant} TO ${identifier(user)}`))];
}
