import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { restartFold } from '../../auditor/restart.js';
import { anyPane, dumpOf, expectedRows, pane, RULES, settingsOf, type Pane, type Rule } from '../panes/model.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { SINKS } from '../product/sinks.js';
import { draw, exactly, realFirings } from './streams.js';

const [DELTA, MERGING, BOTH] = RULES;
const LONG = 'too long until the column is widened';

const rejected = (it: Pane, mark: unknown = ''): Pane => ({ ...it, values: it.values && { ...it.values, note: LONG + mark } });

interface Rejecting extends InProcess {
  feed(panes: readonly Pane[]): Promise<unknown>;
}

/** The panes have been run, and the column is wide enough by now. */
async function afterRejecting(rule: Rule, panes: readonly Pane[], work: (trueup: Rejecting) => Promise<void>, sink = SINKS[0]) {
  const [project, settings] = [await Project.onServers(), { ...settingsOf(rule), into: { ...sink, table: 'p' } }];
  project.configure({ p: { ...settings, columns: { ...settings.columns, note: 'VARCHAR(10)' } } });
  await inProcess(project, async (trueup) => {
    let count = 0;
    const feed = (more: readonly Pane[]) => (
      project.append('in.kcat', dumpOf(more, count)),
      (count += more.length),
      trueup.run('p')
    );
    await feed(panes);
    project.configure({ p: settings });
    await work({ ...trueup, feed });
  });
}

const someRejected = (panes: readonly Pane[]) => {
  const picks = draw(exactly(fc.noBias(fc.nat(3)), panes.length));
  return panes.map((it, i) => (picks[i] === 0 ? rejected(it, i) : it));
};

describe.skipIf(!HAS_DATABASES)('a replay', () => {
  const CASES = SINKS.map((sink, s) => ({ sink, ...sink, ...[DELTA, MERGING, BOTH, BOTH][s] }));

  test.each(CASES)('leaves what the records would have in their turn: $changelog, $merging, $engine $mode', async (it) => {
    const real = realFirings(it, 240);
    const spread = real.map((own, i) => ({ ...own, k: `spread ${own.k}`, partition: i % 3 }));
    const single = real.map((own) => ({ ...own, k: `single ${own.k}`, partition: 0 }));
    const panes = someRejected([...(it.merging ? [] : draw(exactly(anyPane, 400))), ...real, ...spread, ...single]);
    await afterRejecting(
      it,
      panes,
      async (trueup) => {
        const ids = (await trueup.letters('p')).map(({ id }) => id);
        expect(ids.length).toBeGreaterThan(100);
        // Some go ahead of earlier ones.
        const firsts = ids.filter((id) => id % 3 === 0);
        for (const some of [firsts, undefined]) expect(await trueup.replay('p', some)).toMatchObject({ open: 0 });
        expect(await trueup.rows('p')).toEqual(expectedRows(it, panes));
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });

        const later = real.slice(0, 20);
        await trueup.feed(later);
        expect(await trueup.replay('p')).toEqual({ replayed: 0, superseded: 0, open: 0 });
        expect(await trueup.rows('p')).toEqual(expectedRows(it, [...panes, ...later]));
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      },
      it.sink,
    );
  });

  test.each([
    { ...MERGING, replayed: 2, superseded: 5 },
    { ...BOTH, replayed: 4, superseded: 3 },
  ])('of sessions under $changelog goes by the tombstones and firings since', async ({ replayed, superseded, ...rule }) => {
    const panes = [
      ...[rejected(pane('deleted', 1, 2, 1)), pane('deleted', 1, 2, null), pane('deleted', 0, 3, 2)],
      ...[rejected(pane('merged', 1, 2, 1)), pane('merged', 0, 3, 2), pane('merged', 1, 2, null)],
      ...[rejected(pane('grown', 1, 2, 1)), pane('grown', 0, 3, 2), pane('grown', 0, 9, 4)],
      ...[rejected(pane('heir gone', 1, 2, 1)), pane('heir gone', 0, 3, 2), pane('heir gone', 0, 3, null)],
      ...[rejected(pane('far heir', 1, 2, 1)), pane('far heir', 0, 3, 2, 1), pane('far heir', 0, 3, null, 1)],
      ...[pane('takes along', 1, 2, 1), rejected(pane('takes along', 0, 3, 2)), pane('takes along', 0, 3, null)],
      ...[pane('beside', 0, 3, 1), rejected(pane('beside', 1, 2, 2))],
    ];
    const blocked = [rejected(pane('within', 0, 3, 1)), pane('within', 1, 2, 2)];
    await afterRejecting(rule, [...panes, ...blocked], async (trueup) => {
      expect(await trueup.replay('p')).toEqual({ replayed, superseded, open: 1 });
      expect(await trueup.letters('p')).toMatchObject([{ reason: expect.stringContaining('has since fired within') }]);
      expect(await trueup.rows('p')).toEqual(expectedRows(rule, [...panes, blocked[1]]));
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 0, rejected: 1 } });
    });
  });

  test('leaves a delta open if the fold has been restarted since, and may not know of a tombstone', async () => {
    await afterRejecting(DELTA, [rejected(pane('a', 0, 1, 1)), pane('a', 0, 1, null)], async (trueup) => {
      await trueup.feed([]);
      await restartFold(trueup.context, trueup.pipeline('p'));
      expect(await trueup.replay('p')).toEqual({ replayed: 0, superseded: 0, open: 1 });
      expect(await trueup.letters('p')).toMatchObject([{ reason: expect.stringContaining('write what the totals lack') }]);
    });
  });

  test('applies a tombstone to a total only if nothing has been added since', async () => {
    const project = await Project.onServers();
    const settings = { from: { kcat: 'in' }, format: 'json', changelog: 'delta', sum: ['n'], key: ['day'] };
    const base = { ...settings, columns: { day: 'DATE', n: 'INT' }, into: { engine: 'postgres', table: 'p' } };
    const delta = (day: string, n: number) => ({ key: null, payload: JSON.stringify({ day, n }) });
    const tombstone = (day: number) => ({ key: JSON.stringify({ day }), payload: null });
    const records = [delta('1970-01-02', 1), tombstone(1), delta('1970-01-03', 2), tombstone(2), delta('1970-01-03', 4)];
    project.configure({ p: base }).append(
      'in',
      records.map((it, offset) => ({ partition: 0, offset, ts: 0, ...it })),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      project.configure({ p: { ...base, read: { day: { as: 'epoch-days' } } } });
      expect(await trueup.replay('p')).toEqual({ replayed: 1, superseded: 0, open: 1 });
      expect(await trueup.letters('p')).toMatchObject([{ offset: 3, reason: expect.stringContaining('it is a tombstone') }]);
      expect(await trueup.rows('p')).toEqual(['{"day":"1970-01-03","n":6}']);
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 0 } });
    });
  });
});
