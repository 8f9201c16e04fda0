import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, update, type Engine } from '../product/project.js';
import { TRUNCATE } from '../product/sinks.js';
import { at, clicks, firing, shown, standing, warningsOfRun } from './windowed.js';

const row = (page: string, minute: number, n: number) => ({ page, start: at(minute), n });
const RETRACTING = { format: 'debezium-json', changelog: 'retract' };
const SESSIONS = {
  key: ['page', 'start', 'end'],
  columns: { page: 'STRING', start: 'TIMESTAMP(3)', end: 'TIMESTAMP(3)', n: 'INT' },
  window: { start: 'start', end: 'end', lateness: '1h' },
};
const MERGING = { ...SESSIONS, window: { ...SESSIONS.window, merging: true } };
const visit = (page: string, from: number, to: number) => ({ page, start: at(from), end: at(to) });
const session = (page: string, from: number, to: number, n: number) => ({ ...visit(page, from, to), n });
const dumped = (messages: readonly (readonly [partition: number, key: object, value: object | null])[]) =>
  messages.map(([partition, key, value], offset) =>
    JSON.stringify({ partition, offset, ts: offset + 1, key: JSON.stringify(key), payload: value && JSON.stringify(value) }),
  );

/** Applies the lines as one batch, and as a batch for each few, and gives what both must agree on. */
async function counted(engine: Engine, settings: object, lines: readonly unknown[], { step = 1, kind = 'file' } = {}) {
  const project = await Project.onServers();
  const names = ['whole', 'cut'];
  project.configure(Object.fromEntries(names.map((table) => [table, clicks({ [kind]: table }, { engine, table }, settings)])));
  return inProcess(project, async (trueup) => {
    project.append('whole', lines);
    await trueup.run('whole');
    for (let from = 0; from < lines.length; from += step) {
      project.append('cut', lines.slice(from, from + step));
      await trueup.run('cut');
    }
    const [whole, cut] = await Promise.all(
      names.map(async (name) => ({
        ...(await standing(trueup, name)),
        rows: await shown(project, engine, name),
        buckets: await project.query(
          'postgres',
          `SELECT under_ms::float8, count::int FROM trueup.revision_counts JOIN trueup.pipelines ON id = pipeline WHERE name = '${name}' ORDER BY 1`,
        ),
      })),
    );
    expect(cut).toEqual(whole);
    return whole;
  });
}

describe.skipIf(!HAS_DATABASES)('revisions, wherever batches end', () => {
  test('are the firings that change a key, each counted by how late it came', async () => {
    const lines = [
      firing('a', 0, 1),
      firing('a', 0, 1),
      firing('a', 0, 2),
      firing('a', 3, 3),
      firing('a', 0, 4),
      firing('b', 0, 5),
    ];
    expect(await counted('postgres', {}, lines)).toEqual({
      minute: 3,
      revisions: 2,
      tooLate: 1,
      rows: ['3 final 0', '4 final 2', '5 final 0'],
      buckets: [
        { under_ms: 0, count: 1 },
        { under_ms: 180_000, count: 1 },
      ],
    });
  });

  test('count a retraction with its add once, in either order', async () => {
    const [first, second, third] = [1, 2, 3].map((n) => row('a', 0, n));
    const lines = [add(first), update(first, second), add(third), retract(second)];
    expect(await counted('postgres', RETRACTING, lines)).toMatchObject({ revisions: 2, rows: ['3 final 2'] });
  });

  test('count two equal deltas', async () => {
    const lines = [firing('a', 0, 1), firing('a', 0, 1), firing('a', 0, 1)];
    expect(await counted('postgres', { changelog: 'delta', sum: ['n'] }, lines)).toMatchObject({ rows: ['3 final 2'] });
  });

  test.for(ENGINES)("are a window's retractions where there is no key, in %s", async (engine) => {
    const lines = [add(row('a', 0, 1)), add(row('b', 0, 2)), update(row('a', 0, 1), row('a', 0, 3)), add(row('a', 1, 4))];
    const { rows } = await counted(engine, { ...RETRACTING, key: undefined }, lines, { step: 2 });
    expect(rows).toEqual(['2 final 1', '3 final 1', '4 final 0']);
  });

  test('go on, and double no row, after a column is added to a pipeline with no key', async () => {
    const project = await Project.onServers();
    const configure = (more: object) => {
      const columns = { start: 'TIMESTAMP(3)', page: 'STRING', n: 'INT', ...more };
      return project.configure({ p: clicks({ file: 'p' }, { engine: 'postgres' }, { ...RETRACTING, key: undefined, columns }) });
    };
    await inProcess(configure({}), async (trueup) => {
      project.append('p', [add(row('a', 0, 1)), update(row('a', 0, 1), row('a', 0, 2))]);
      await trueup.run('p');
      configure({ note: 'STRING' }).append('p', [update(row('a', 0, 2), row('a', 0, 3))]);
      await trueup.run('p');
    });
    expect(await shown(project, 'postgres')).toEqual(['3 final 2']);
  });

  test('pass to a merged session, also from a firing that another partition brings after it', async () => {
    const firings = [
      [0, session('a', 0, 1, 1)],
      [0, session('a', 0, 1, 2)],
      [0, session('a', 0, 5, 3)],
      [1, session('a', 3, 4, 4)],
      [0, session('a', 0, 1, 5)],
      [0, session('b', 0, 1, 6)],
    ] as const;
    const lines = dumped(firings.map(([partition, it]) => [partition, {}, it]));
    expect(await counted('postgres', MERGING, lines, { kind: 'kcat' })).toMatchObject({
      revisions: 3,
      rows: ['3 final 3', '5 final 0', '6 final 0'],
    });
  });

  test('begin again for a session that is merged away and fires anew within one batch', async () => {
    const lines = [session('a', 0, 1, 1), session('a', 0, 1, 2), session('a', 0, 5, 3), session('a', 0, 1, 4)];
    const { rows } = await counted('postgres', MERGING, lines, { step: 2 });
    expect(rows).toEqual(['3 final 2', '4 final 0']);
  });

  test('pass from sessions with a tombstone to the one that contains them', async () => {
    const fire = (...it: Parameters<typeof session>) => [0, visit(it[0], it[1], it[2]), session(...it)] as const;
    const remove = (...it: Parameters<typeof visit>) => [0, visit(...it), null] as const;
    const [early, late] = [
      [fire('a', 0, 0, 1), remove('a', 0, 0), fire('a', 0, 1, 2), fire('a', 4, 4, 3), fire('b', 1, 1, 4)],
      [remove('b', 1, 1), remove('a', 0, 1), remove('a', 4, 4), fire('a', 0, 4, 5)],
    ];
    const { rows, revisions } = await counted('postgres', SESSIONS, dumped([...early, ...late]), { kind: 'kcat', step: 2 });
    expect({ rows, revisions }).toEqual({ rows: ['5 final 3'], revisions: 3 });
  });

  test.for(ENGINES)('begin again after a truncate, in %s', async (engine) => {
    const lines = [add(row('a', 0, 1)), add(row('a', 0, 2)), TRUNCATE, add(row('a', 0, 3))];
    const project = await Project.onServers();
    project.configure({ p: clicks({ file: 'p' }, { engine }, { format: 'debezium-json', on_truncate: 'apply' }) });
    await inProcess(project, async (trueup) => {
      for (const some of [lines.slice(0, 2), lines.slice(2)]) {
        project.append('p', some);
        await trueup.run('p');
      }
    });
    expect(await shown(project, engine)).toEqual(['3 final 0']);
    expect(await project.query('postgres', 'SELECT * FROM trueup.log_windows')).toEqual([]);
  });

  test('are warned of once if their window was final, with the fix', async () => {
    const project = await Project.onServers();
    const settings = { window: { start: 'start', size: '1m', lateness: '1m' } };
    project.configure({ p: clicks({ file: 'p' }, { engine: 'postgres' }, settings) });
    const warnings: string[] = [];
    await inProcess(project, async (trueup) => {
      const run = async () => warnings.push(...(await warningsOfRun(trueup)));
      project.append('p', [firing('a', 0, 1), firing('a', 1, 2), firing('a', 0, 3)]);
      await run();
      expect(warnings).toEqual([]);
      project.append('p', [firing('a', 5, 4), firing('a', 0, 5), firing('a', 0, 6)]);
      await run();
      expect(warnings).toHaveLength(1);
      project.append('p', [firing('a', 4.5, 7)]);
      await run();
    });
    expect(warnings.pop()).toContain('Two windows start 30s apart');
    expect(warnings).toEqual([
      expect.stringMatching(/4m past its end, and window.lateness is 1m. Set that .* \(.*trueup.yaml:\d+\)/),
    ]);
    const [status] = await project.json('status', '--json');
    expect(status).toMatchObject({ event_time: '2019-03-01T10:05:00.000Z', revisions: 3, revisions_after_final: 2 });
    expect((await project.demand('status')).stdout).toMatch(
      /event time +2019-03-01T10:05:00.000Z\n +revisions +3, 2 of them after/,
    );
  });
});
