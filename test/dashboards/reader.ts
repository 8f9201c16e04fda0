import { randomBytes } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { queryPostgres } from '../servers/index.js';
import { textOf } from './shipped.js';

/** reader.sql for a role with a name of its own, since a server's databases share their roles. It is dropped when the test ends. */
export function scratchReader(ledger: string) {
  const [username, password] = [`reader_${randomBytes(6).toString('hex')}`, randomBytes(12).toString('hex')];
  onTestFinished(async () => {
    const made = await queryPostgres(ledger, `SELECT FROM pg_roles WHERE rolname = '${username}'`);
    if (made.length > 0) await queryPostgres(ledger, `DROP OWNED BY ${username}; DROP ROLE ${username}`);
  });
  return {
    script: `${textOf('reader.sql').replaceAll('trueup_reader', username)} ALTER ROLE ${username} PASSWORD '${password}'`,
    url: Object.assign(new URL(ledger), { username, password }).href,
  };
}
