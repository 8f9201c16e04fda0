import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project, type Engine } from '../product/project.js';
import { rebuild } from '../rebuild/rebuilding.js';
import { queryClickHouse, startClickHouse } from '../servers/index.js';
import { check } from '../tables/own.js';
import { clicks, firing } from './windowed.js';

const QUERY = 'SELECT n, CAST(_revisions AS INTEGER) AS revisions FROM p_windows';

async function revised(engine: Engine) {
  const project = await Project.onServers();
  project.append('p', [firing('a', 0, 1), firing('a', 0, 2)]);
  return {
    project,
    configure: (settings: Record<string, string>) => project.configure({ p: clicks({ file: 'p' }, { engine }) }, settings),
  };
}

describe.skipIf(!HAS_DATABASES)('the grants that check prints are enough for windows', () => {
  test('in Postgres, also after another user has rebuilt the pipeline', async () => {
    const { project, configure } = await revised('postgres');
    const username = `role_${randomBytes(6).toString('hex')}`;
    await project.query('postgres', `CREATE ROLE ${username} LOGIN PASSWORD 'p'`);
    const restricted = { postgres: Object.assign(new URL(project.settings.postgres!), { username, password: 'p' }).href };
    configure(restricted);
    for (const statement of (await check(project)).statements) await project.query('postgres', statement);
    await inProcess(project, (trueup) => trueup.run('p'));
    await inProcess(configure({}), (trueup) => rebuild(trueup, 'p'));
    project.append('p', [firing('a', 0, 3)]);
    await inProcess(configure(restricted), (trueup) => trueup.run('p'));
    expect(await project.query('postgres', QUERY)).toEqual([{ n: 3, revisions: 2 }]);
  });

  test('in ClickHouse', async () => {
    const server = await startClickHouse();
    onTestFinished(() => server.dispose());
    const { project, configure } = await revised('clickhouse');
    const grant = async (grants: string[]) => configure({ clickhouse: await server.setUser('poor', { grants }) });
    const { statements } = await check(await grant(['SELECT ON trueup.other']));
    await grant(statements.map((it) => /GRANT (.*) TO/.exec(it)![1]));
    await inProcess(project, (trueup) => trueup.run('p'));
    expect(await queryClickHouse(server.url, QUERY)).toEqual([{ n: 2, revisions: 1 }]);
  });
});
