import { expect, onTestFinished, test } from 'vitest';
import { ownSchemaGrants } from '../../store/postgres/privileges.js';
import { connectPostgres } from '../../store/postgres/server.js';
import { HAS_DATABASES, Project } from '../product/project.js';

/** Every server has this role, and it may write nothing. */
const ROLE = 'pg_monitor';

test.skipIf(!HAS_DATABASES)('the grants for a schema that another user made are named, and are enough', async () => {
  const project = await Project.onServers();
  const postgres = connectPostgres(project.settings.postgres!, { requestMs: 60_000, frozenMs: 60_000, backoffMs: 1000 });
  onTestFinished(() => postgres.close());
  const lacking = (hasSerials: boolean) =>
    postgres.transaction({}, async (sql) => {
      await sql.script(`SET LOCAL ROLE ${ROLE}`);
      return ownSchemaGrants(sql, 'own', { hasSerials });
    });
  await postgres.print('CREATE SCHEMA own; CREATE TABLE own.t (id serial)');

  const grants = await lacking(true);
  expect(grants).toEqual([
    `GRANT USAGE, CREATE ON SCHEMA own TO ${ROLE}`,
    `GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA own TO ${ROLE}`,
    `GRANT USAGE ON ALL SEQUENCES IN SCHEMA own TO ${ROLE}`,
  ]);
  expect(await lacking(false)).toEqual(grants.slice(0, 2));
  await postgres.print(grants.join('; '));
  expect(await lacking(true)).toEqual([]);
});
