import { describe, expect, test } from 'vitest';
import { endsWithin } from '../../runtime/abort.js';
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
    let [isCaught, release, onAnswer] = [false, () => {}, () => {}];
    const answered = new Promise<void>((resolve) => (onAnswer = resolve));
    const before = () => new Promise<void>((resolve) => ([isCaught, release] = [true, resolve]));
    proxy.trap({ match, before, after: () => onAnswer() });
    const command = watch(project, ...args);
    await command.until(`it sends ${match}`, () => isCaught);
    command.child.kill('SIGKILL');
    await command.ended;
    // On a slow machine the server may have closed the connection by then.
    return async () => (release(), void (await endsWithin(answered, 10_000)));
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

  test.each([
    { step: /_marker` WHERE 0/, total: 'INT', next: 'run' },
    { step: /REPLACE PARTITION/, total: 'INT', next: 'audit' },
    { step: /CLONE AS/, total: 'STRING', next: 'export' },
    { step: /DROP TABLE IF EXISTS \S+_trueup_rebuild_\w+` SYNC/, total: 'STRING', next: 'rebuild' },
  ] as const)(
    'in ClickHouse at $step is finished by $next, and that request does no harm when it arrives',
    ({ step, total, next }) =>
      withProxy('clickhouse', async ({ project, name, killAt, change, rewrite, unlocked, query }, trueup) => {
        const commands = { ...trueup, export: () => project.demand('export', name), rebuild: () => rebuild(trueup, name) };
        rewrite(3);
        change({ columns: { ...COLUMNS, total } });
        const seen = await seenDuring(project, 'clickhouse', query, async () => {
          const release = await killAt(step, 'rebuild', name);
          await unlocked();
          await commands[next](name);
          expect(await idsIn(project, name)).toEqual([3]);
          project.append(FILE, orders(4));
          await trueup.run(name);
          await release();
        });
        expect(seen.filter((it) => it !== '3')).toEqual(['1,2', '3,4']);
        expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 2 });
        expect(await project.query('postgres', 'SELECT kind FROM trueup.log_repairs')).toEqual([{ kind: 'rebuild' }]);
      }),
  );
});

test.skipIf(!HAS_DATABASES)('a swap in ClickHouse takes no further step without the lock that guards it', () =>
  withProxy('clickhouse', async ({ project, name, proxy, rewrite }, trueup) => {
    const loseLock = `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
      WHERE datname = current_database() AND application_name = 'trueup lock ${name}'`;
    proxy.trap({ match: /REPLACE PARTITION/, before: () => project.query('postgres', loseLock) });
    rewrite(3);
    await expect(inProcess(project, (proxied) => rebuild(proxied, name))).rejects.toThrow('is unavailable');
    expect(await project.query('clickhouse', `SELECT * FROM ${name}_marker`)).toEqual([]);
    await trueup.run(name);
    expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 1 });
  }),
);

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
