import { randomBytes } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ddlOf } from '../../store/tables.js';
import { overlayOf } from '../corrections/correcting.js';
import { COUNTS } from '../product/counts.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, update, type Engine } from '../product/project.js';
import { lines } from '../product/sinks.js';
import { queryClickHouse, startClickHouse } from '../servers/index.js';
import { check } from '../tables/own.js';
import { repair } from './repairing.js';

async function wrongJob(engine: Engine) {
  const project = await Project.onServers();
  const audit = { source: { postgres: project.settings.postgres, query: `SELECT 'a' AS k, 5 AS n` } };
  project.append('in.jsonl', [add({ k: 'a', n: 1 })]);
  const configure = (settings: Record<string, string>) =>
    project.configure({ p: { ...COUNTS, into: { engine, table: 'p' }, audit } }, settings);
  return { project, configure };
}

async function correctAndLift(project: Project, trueup: InProcess) {
  await trueup.run('p');
  expect(await repair(trueup)).toMatchObject({ mended: { job: 1 } });
  expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', corrections: 1 });
  project.append('in.jsonl', [update({ k: 'a', n: 1 }, { k: 'a', n: 2 })]);
  await trueup.run('p');
  expect(await overlayOf(trueup, 'p').rows()).toEqual(lines({ k: 'a', n: 2 }));
}

describe.skipIf(!HAS_DATABASES)('the grants that check prints', () => {
  test('are enough for corrections in Postgres', async () => {
    const { project, configure } = await wrongJob('postgres');
    const username = `role_${randomBytes(6).toString('hex')}`;
    await project.query('postgres', `CREATE ROLE ${username} LOGIN PASSWORD 'p'`);
    configure({ postgres: Object.assign(new URL(project.settings.postgres!), { username, password: 'p' }).href });
    for (const statement of (await check(project)).statements) await project.query('postgres', statement);
    await inProcess(project, (trueup) => correctAndLift(project, trueup));
  });

  test('are enough for corrections in ClickHouse, and a repair that needs more is refused before it can block the outbox', async () => {
    const server = await startClickHouse();
    onTestFinished(() => server.dispose());
    const { project, configure } = await wrongJob('clickhouse');
    const grant = async (grants: string[]) => configure({ clickhouse: await server.setUser('poor', { grants }) });
    const { statements } = await check(await grant(['SELECT ON trueup.other']));
    await grant(statements.map((it) => /GRANT (.*) TO/.exec(it)![1]));
    await inProcess(project, async (trueup) => {
      for (const statement of ddlOf(trueup.pipeline('p').definition, true)) await queryClickHouse(server.url, statement);
      await correctAndLift(project, trueup);

      await queryClickHouse(server.url, `INSERT INTO p (k, n, _sign, _row_hash) VALUES ('z', 1, 1, 7)`);
      await trueup.audit('p');
      const refusal = await repair(trueup).catch(String);
      project.append('in.jsonl', [add({ k: 'b', n: 1 })]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toContain('{"k":"b","n":1}');
      expect(refusal).toMatch(/GRANT ALTER DELETE ON \S+p\S* TO \S*poor/);
    });
  });
});
