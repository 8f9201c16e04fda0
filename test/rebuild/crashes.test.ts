import { describe, expect, test } from 'vitest';
import { withoutRebuild } from '../../store/ledger/rebuilds.js';
import { reset } from '../../store/ledger/reset.js';
import { COLUMNS, FILE, idsIn, orders, pipelines, QUICK, watch, type Settings } from '../faults/pipelines.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project, until, type Engine } from '../product/project.js';
import { leftovers, rebuild, seenDuring } from './rebuilding.js';

/** A table with the orders 1 and 2. Processes go through a proxy, and the test's own commands do not. */
async function withProxy(engine: Engine, work: (scene: Awaited<ReturnType<typeof stage>>, trueup: InProcess) => Promise<void>) {
  const scene = await stage(engine);
  await inProcess(scene.project, async (trueup) => {
    await trueup.run(scene.name);
    scene.change({});
    await work(scene, trueup);
  });
  expect(await leftovers(scene.project)).toEqual([]);
}

async function stage(engine: Engine) {
  const [project, name] = [await Project.onServers(QUICK), `t_${engine}`];
  const { proxy, setting } = await proxyTo(project, engine);
  project.configure(pipelines([name])).append(FILE, orders(1, 2));

  /** Kills a command as it sends a request that matches. The result lets that request through, and waits for its answer. */
  async function killAt(match: RegExp, ...args: string[]): Promise<() => Promise<void>> {
    let [isCaught, isAnswered, release] = [false, false, () => {}];
    const before = () => new Promise<void>((resolve) => ([isCaught, release] = [true, resolve]));
    proxy.trap({ match, before, after: () => (isAnswered = true) });
    const command = watch(project, ...args);
    await command.until(`it sends ${match}`, () => isCaught);
    command.child.kill('SIGKILL');
    await command.ended;
    return () => (release(), until('the server has answered', () => isAnswered));
  }
  const change = (settings: Settings) => void project.configure(pipelines([name], settings), setting);
  const rewrite = (...ids: number[]) => (project.write(FILE, ''), project.append(FILE, orders(...ids)));
  const locks = `SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = current_database()`;
  const unlocked = () => until('Postgres has seen it die', async () => (await project.query('postgres', locks)).length === 0);
  return { project, name, proxy, killAt, change, rewrite, unlocked, query: `SELECT id FROM ${name}_live ORDER BY id` };
}

describe.skipIf(!HAS_DATABASES)('a rebuild that is killed', () => {
  test('in Postgres leaves the old rows, and the same command goes on', () =>
    withProxy('postgres', async ({ project, name, killAt, rewrite, unlocked, query }, trueup) => {
      rewrite(2, 3);
      const shadow = () => project.query('postgres', `SELECT uid FROM trueup.pipelines WHERE name = '${name} rebuild'`);
      const seen = await seenDuring(project, 'postgres', query, async () => {
        for (const step of [/UPDATE "trueup"."_trueup_rebuild_\w+_marker"/, /INSERT INTO "public"."t_postgres_marker"/]) {
          const release = await killAt(step, 'rebuild', name);
          await release();
          await unlocked();
          expect(await idsIn(project, name)).toEqual([1, 2]);
        }
        const [{ uid }] = await shadow();
        await rebuild(trueup, name);
        expect(await project.query('postgres', 'SELECT uid, batch FROM trueup.pipelines')).toEqual([{ uid, batch: '1' }]);
      });
      expect(seen).toEqual(['1,2', '2,3']);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match' });
    }));

  test("in ClickHouse's swap is finished by the next command, and its last request does no harm when it arrives", () =>
    withProxy('clickhouse', async ({ project, name, killAt, change, rewrite, unlocked, query }, trueup) => {
      const steps: [RegExp, string, () => Promise<unknown>][] = [
        [/_marker` WHERE 0/, 'INT', () => trueup.run(name)],
        [/REPLACE PARTITION/, 'INT', () => trueup.audit(name)],
        [/CLONE AS/, 'STRING', () => project.demand('export', name)],
        [/DROP TABLE IF EXISTS \S+_trueup_rebuild_\w+` SYNC/, 'INT', () => rebuild(trueup, name)],
      ];
      const expected = ['1,2'];
      const seen = await seenDuring(project, 'clickhouse', query, async () => {
        for (const [s, [step, total, next]] of steps.entries()) {
          const id = 10 * (s + 1);
          rewrite(id);
          change({ columns: { ...COLUMNS, total } });
          const release = await killAt(step, 'rebuild', name);
          await unlocked();
          await next();
          expect(await idsIn(project, name)).toEqual([id]);
          project.append(FILE, orders(id + 1));
          await trueup.run(name);
          await release();
          expect(await trueup.audit(name), String(step)).toMatchObject({ verdict: 'match', tableRows: 2 });
          expected.push(`${id}`, `${id},${id + 1}`);
        }
      });
      expect(expected).toEqual(expect.arrayContaining(seen));
    }));
});

describe.skipIf(!HAS_DATABASES)('beside a rebuild', () => {
  test("an insert of the old table's courier that comes after the swap writes nothing", () =>
    withProxy('clickhouse', async ({ project, name, killAt, rewrite }, trueup) => {
      project.append(FILE, orders(3));
      const release = await killAt(/input(\(|%28)/, 'run', '--once');
      rewrite(4);
      await rebuild(trueup, name);
      await release();
      expect(await idsIn(project, name)).toEqual([4]);
    }));

  test('another one is refused, and so is a reset', () =>
    withProxy('postgres', async ({ name }, trueup) => {
      const { stores } = trueup.context;
      await withoutRebuild(await stores.ledger(), name, async () => {
        await expect(rebuild(trueup, name)).rejects.toThrow('A rebuild or a reset of this pipeline is running');
        await expect(reset(stores, trueup.pipeline(name), true)).rejects.toThrow('is running');
      });
    }));
});
