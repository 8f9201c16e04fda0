import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { SINKS } from '../product/sinks.js';
import { repair, vandal } from '../repair/repairing.js';
import { applier } from './applying.js';
import { dumpOf, expectedRows, pane, RULES, settingsOf } from './model.js';

describe.skipIf(!HAS_DATABASES)('a repair', () => {
  test.each(SINKS)('restores totals and sessions, so later firings apply: $engine $mode', async (sink) => {
    const rule = RULES[2];
    const project = (await Project.onServers()).configure({ p: { ...settingsOf(rule), into: { ...sink, table: 'p' } } });
    const first = [pane('a', 1, 2, 1), pane('b', 0, 9, 2, 1), pane('c', 0, 9, 4, 1), pane('e', 1, 2, 8)];
    const later = [pane('a', 1, 5, 16), pane('b', 3, 4, 32), pane('c', 3, 4, 64, 1), pane('d', 3, 4, 128), pane('e', 1, 2, 256)];
    await inProcess(project, async (trueup) => {
      project.append('in.kcat', dumpOf(first));
      await trueup.run('p');
      // Table and ledger go wrong together: a lost session, two of the wrong partition, a stray one, and a total that is too high.
      const { apply } = await applier(trueup, 'p');
      await apply([pane('a', 1, 2, null), pane('b', 0, 9, 1), pane('c', 0, 9, 1), pane('d', 0, 9, 1, 2), pane('e', 1, 2, 1)]);
      await vandal(project, sink.engine).remove(`k = 'c'`);
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 5 } });
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 5 } });

      project.append('in.kcat', dumpOf(later, first.length));
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(expectedRows(rule, [...first, ...later]));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('removes a row whose window no record could have', async () => {
    const columns = { k: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)' };
    const project = await Project.onServers();
    project.configure({ p: { ...settingsOf(RULES[1]), columns, into: { engine: 'postgres', table: 'p' } } }).write('in.kcat', '');
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await project.query('postgres', `INSERT INTO p VALUES ('a', '-infinity', 'infinity'), ('a', '2026-01-01', '12026-01-01')`);
      await trueup.audit('p');
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 2 } });
      expect(await trueup.rows('p')).toEqual([]);
    });
  });
});
