import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkPipelines } from '../../cli/check/pipelines.js';
import { linesOf } from '../../cli/check/report.js';
import { loadConfig } from '../../cli/config/load.js';
import { prepare } from '../../connector/prepare.js';
import { successorOf } from '../../connector/rebuild-follow.js';
import { SILENT } from '../../runtime/log.js';
import { reset } from '../../store/ledger/reset.js';
import { ddlOf } from '../../store/tables.js';
import { viewEdgesOf } from '../../store/windows-view.js';
import { correction, overlayOf } from '../corrections/correcting.js';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_SERVERS, Project, type Engine } from '../product/project.js';
import { rebuild, seenDuring } from '../rebuild/rebuilding.js';
import type { Proxy } from '../servers/index.js';
import { at, clicks, firing, msOf, shown, standing } from './windowed.js';

const FIRINGS = [firing('a', 0, 1), firing('a', 0, 2), firing('b', 0, 3), firing('a', 1, 4)];
const SHOWN = ['2 final 1', '3 final 0', '4 open 0'];
const DAY_MINUTES = 1440;

async function relations(project: Project, engine: Engine) {
  const query = {
    postgres: `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = 'public'`,
    clickhouse: 'SELECT name FROM system.tables WHERE database = currentDatabase()',
  };
  return (await project.query(engine, query[engine])).map(({ name }) => name).sort();
}

async function checked({ context, pipeline }: InProcess) {
  const lines: string[] = [];
  for await (const section of checkPipelines(context, [pipeline('p')])) lines.push(...linesOf(section));
  return lines.join('\n');
}

describe.skipIf(!HAS_SERVERS).for(ENGINES)('the view of windows in %s', (engine) => {
  const topics = useTopics();

  async function fired(
    work: (it: {
      project: Project;
      trueup: InProcess;
      proxy: Proxy;
      configure: (settings?: object, into?: object) => void;
      send: (...messages: string[]) => Promise<void>;
    }) => Promise<void>,
    messages = FIRINGS,
  ) {
    const [topic, { project }] = await Promise.all([topics().create(), projectOnKafka()]);
    const { proxy, setting } = await proxyTo(project, engine);
    const configure = (settings = {}, into = {}) =>
      void project.configure({ p: clicks({ topic }, { engine, ...into }, settings) }, setting);
    const send = (...more: string[]) => topics().send(topic, 0, more);
    configure();
    await send(...messages);
    await inProcess(project, (trueup) => work({ project, trueup, proxy, configure, send }));
  }

  test('shows corrections, survives added and widened columns, and is made again if dropped', () =>
    fired(async ({ project, trueup, configure, send }) => {
      await trueup.run('p');
      const key = (page: string) => `${page}\t${at(0)}`;
      await overlayOf(trueup, 'p').correct(
        correction(key('a'), [`${key('a')}\t2`], [`${key('a')}\t5`]),
        correction(key('b'), [`${key('b')}\t3`], []),
        correction(key('c'), [], [`${key('c')}\t6`]),
      );
      const corrected = ['4 open 0', '5 corrected 1', '6 corrected 0'];
      expect(await shown(project, engine)).toEqual(corrected);
      expect(await project.query('postgres', 'SELECT state FROM trueup.log_windows')).toEqual([{ state: 'corrected' }]);

      await project.query(engine, 'CREATE VIEW mine AS SELECT n FROM p_windows');
      configure({ columns: { page: 'STRING', start: 'TIMESTAMP(3)', n: 'INT', note: 'STRING' } });
      await trueup.run('p');
      expect(await project.query(engine, 'SELECT note FROM p_windows WHERE n = 5')).toEqual([{ note: null }]);
      await project.query(engine, 'DROP VIEW mine');
      configure({ columns: { page: 'STRING', start: 'TIMESTAMP(3)', n: 'BIGINT', note: 'STRING' } });
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(corrected);

      // A worker goes on without the table.
      const { windows } = await prepare(trueup.context.stores, trueup.pipeline('p'), SILENT, new AbortController().signal);
      await project.query(engine, `DROP TABLE p_revised${engine === 'postgres' ? ' CASCADE' : ''}`);
      await (await trueup.context.stores.ledger()).transaction({}, async (sql) => windows?.view.owe(sql, 0));
      await windows?.view.deliver();
      await send(firing('a', 1, 7));
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(['5 corrected 1', '6 corrected 0', '7 open 1']);
    }));

  test('comes and goes with the setting, and goes with a reset', () =>
    fired(async ({ project, trueup, configure, send }) => {
      configure({ window: undefined });
      await trueup.run('p');
      configure();
      await send(firing('a', 2, 5), firing('a', 2, 6));
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(['2 final 0', '3 final 0', '4 final 0', '6 open 1']);

      configure({ window: { start: 'start', size: '2m' } });
      await send(firing('b', 2, 7));
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(['2 final 0', '3 final 0', '4 open 0', '6 open 0', '7 open 0']);

      configure({ window: undefined });
      expect(await checked(trueup)).toContain('will drop p_windows');
      await trueup.run('p');
      expect(await relations(project, engine)).toEqual(['p', 'p_corrected', 'p_live', 'p_marker', 'p_overlay']);
      expect(await project.query('postgres', 'SELECT * FROM trueup.window_keys')).toEqual([]);

      configure();
      await send(firing('a', 3, 8));
      await trueup.run('p');
      await reset(trueup.context.stores, trueup.pipeline('p'), true);
      expect(await relations(project, engine)).toEqual([]);
      expect(await project.query('postgres', 'SELECT * FROM trueup.window_keys')).toEqual([]);
    }));

  if (engine === 'postgres')
    test('is not changed back by a worker that outlives the rebuild which gave it', () =>
      fired(async ({ project, trueup, configure }) => {
        configure({ window: undefined });
        const old = trueup.pipeline('p');
        await trueup.run('p');
        configure();
        await rebuild(trueup, 'p');
        const fits = async (pipeline = trueup.pipeline('p')) => (await successorOf(trueup.context.stores, pipeline, 'old'))?.fits;
        expect([await fits(old), await fits()]).toEqual([false, true]);
        for (const change of [{ size: '2m' }, { lateness: '1m' }]) {
          configure({ window: { start: 'start', size: '1m', ...change } });
          expect(await fits()).toBe(false);
        }
        expect(await shown(project, engine)).toEqual(SHOWN);
        configure({ window: { start: 'start', size: '2m' } });
        await rebuild(trueup, 'p');
        expect(await shown(project, engine)).toEqual(['2 open 1', '3 open 0', '4 open 0']);
      }));

  if (engine === 'postgres')
    test('counts from the beginning where an unfinished rebuild had another window', () =>
      fired(async ({ project, trueup, configure, proxy }) => {
        configure({ window: undefined });
        await trueup.run('p');
        const heal = proxy.intercept((bytes, _, link) => bytes.includes('rebuilt_at = clock_timestamp()') && link.cut());
        await expect(rebuild(trueup, 'p')).rejects.toThrow('is unavailable');
        heal();
        configure();
        await rebuild(trueup, 'p');
        expect(await shown(project, engine)).toEqual(SHOWN);
      }));

  test('follows a rebuild, whatever that changes and wherever it is cut off', () =>
    fired(async ({ project, trueup, configure, proxy }) => {
      await trueup.run('p');
      const settled = `SELECT n FROM p_windows WHERE _state <> 'open' ORDER BY n`;
      if (engine === 'postgres') expect(await seenDuring(project, engine, settled, () => rebuild(trueup, 'p'))).toEqual(['2,3']);
      expect(await shown(project, engine)).toEqual(SHOWN);

      configure({ key: ['start'], columns: { start: 'TIMESTAMP(3)', n: 'BIGINT' } }, { rename: { start: 'began' } });
      if (engine === 'clickhouse') {
        const heal = proxy.intercept((bytes, _, link) => bytes.includes('CLONE AS') && link.cut());
        await expect(rebuild(trueup, 'p')).rejects.toThrow('is unavailable');
        expect(await shown(project, engine)).toEqual(['3 open 0', '4 open 0']);
        heal();
        await trueup.run('p');
      } else await rebuild(trueup, 'p');
      expect(await shown(project, engine)).toEqual(['3 final 2', '4 open 0']);
      expect(await standing(trueup)).toMatchObject({ minute: 1, revisions: 2 });

      configure({ window: undefined });
      await rebuild(trueup, 'p');
      expect(await relations(project, engine)).toEqual(['p', 'p_corrected', 'p_live', 'p_marker', 'p_overlay']);
    }));

  test("is adopted as check --ddl prints it, on a table of the user's", () =>
    fired(async ({ project, trueup, configure }) => {
      configure({}, { create: false, mode: 'sign' });
      const pipeline = trueup.pipeline('p');
      for (const statement of ddlOf(pipeline.definition, true, viewEdgesOf(pipeline))) await project.query(engine, statement);
      await project.query(engine, 'CREATE VIEW mine AS SELECT n FROM p_windows');
      expect(await checked(trueup)).not.toMatch(/error/);
      await trueup.run('p');
      expect(await shown(project, engine)).toEqual(SHOWN);
    }));

  test("does not take a name that is the user's", () =>
    fired(async ({ project, trueup }) => {
      await project.query(engine, 'CREATE VIEW p_windows AS SELECT 1 AS mine');
      expect(await checked(trueup)).toContain("p_windows exists and is not trueup's");
      await expect(trueup.run('p')).rejects.toThrow("p_windows exists and is not trueup's");
      await expect(rebuild(trueup, 'p')).rejects.toThrow("p_windows exists and is not trueup's");
      expect(await project.query('postgres', 'SELECT FROM trueup.pipelines WHERE rebuilt_at IS NOT NULL')).toEqual([]);
      expect(await project.query(engine, 'SELECT mine FROM p_windows')).toEqual([{ mine: 1 }]);
    }));

  if (engine === 'postgres')
    test('forgets the keys that retention has removed', () =>
      fired(async ({ project, trueup, configure, send }) => {
        configure({}, { retention: { column: 'start', keep: '36500d' } });
        await trueup.run('p');
        expect(await project.query('postgres', 'SELECT FROM trueup.window_keys')).toHaveLength(3);
        configure({}, { retention: { column: 'start', keep: '1d' } });
        await send(JSON.stringify({ page: 'a', start: '2200-01-01 00:00:00', n: 5 }));
        await trueup.run('p');
        expect(await project.query('postgres', 'SELECT FROM trueup.window_keys')).toHaveLength(1);
        expect(await shown(project, engine)).toContain('2 final 0');
      }));

  test.for([
    ['TIMESTAMP_LTZ(6)', (day: number) => new Date(msOf(day * DAY_MINUTES)).toISOString()],
    ['DATE', (day: number) => at(day * DAY_MINUTES).slice(0, 10)],
    ['BIGINT', (day: number) => day * 86_400_000],
  ] as const)('reads edges of the type %s, under other names', ([type, spell]) => {
    const fire = (day: number | null, n: number) =>
      JSON.stringify({ from: day === null ? null : spell(day), to: day === null ? null : spell(day + 1), n });
    return fired(
      async ({ project, trueup, configure }) => {
        const [columns, window] = [
          { from: type, to: type, n: 'INT' },
          { start: 'from', end: 'to', lateness: '1d' },
        ];
        configure({ key: ['from', 'to'], columns, window }, { rename: { to: 'the "end"' } });
        await trueup.run('p');
        expect(await shown(project, engine)).toEqual(['2 final 1', '3 open 0', '4 open 0', '6 open 1', '7 open 0']);
      },
      [fire(-1, 1), fire(-1, 2), fire(0, 3), fire(1, 4), fire(null, 5), fire(null, 6), JSON.stringify({ to: spell(-1), n: 7 })],
    );
  });
});

test.for([
  [['t', 't_windows'], {}, 'both need the name t_windows'],
  [['t_revised', 't'], {}, 'both need the name t_revised'],
  [['t'.repeat(54)], {}, 'Shorten it to 53 bytes'],
  [['t'], { rename: { n: '_state' } }, 'has a name that the view t_windows needs'],
] as const)('the tables %j with %j are refused only where there is a window', ([tables, into, problem]) => {
  function load(settings: object) {
    const pipelines = tables.map((table, i) => [
      `p${i}`,
      clicks({ file: 'f' }, { engine: 'postgres', table, ...into }, settings),
    ]);
    return () => loadConfig(join(new Project().configure(Object.fromEntries(pipelines)).folder, 'trueup.yaml'), {});
  }
  expect(load({})).toThrow(problem);
  expect(load({ window: undefined })).not.toThrow();
});
