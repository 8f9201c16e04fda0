import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { SINKS } from '../product/sinks.js';
import { applier } from './applying.js';
import { anyBatches, dumpOf, expectedRows, pane, RULES, sessionFirings, settingsOf, type Rule } from './model.js';

const nameOf = ({ changelog, merging }: Rule) => changelog + (merging ? '_merging' : '');

async function projectOf(into: object) {
  const pipelines = RULES.map((rule) => [nameOf(rule), { ...settingsOf(rule), into: { ...into, table: nameOf(rule) } }]);
  return (await Project.onServers()).configure(Object.fromEntries(pipelines));
}

describe.skipIf(!HAS_DATABASES)('deltas and merging sessions', () => {
  test.each(SINKS)('come to what the model says, run after run: $engine $mode', async (sink) => {
    const project = await projectOf(sink);
    const [batches] = fc.sample(anyBatches(3, 120), { seed: seed + SINKS.indexOf(sink), numRuns: 1 });
    await inProcess(project, async (trueup) => {
      for (let b = 0; b < batches.length; b++) {
        project.append('in.kcat', dumpOf(batches[b], b * 1000));
        for (const rule of RULES) {
          await trueup.run(nameOf(rule));
          expect(await trueup.rows(nameOf(rule))).toEqual(expectedRows(rule, batches.slice(0, b + 1).flat()));
        }
      }
    });
  });

  test('do not depend on where batches end, and start from nothing once the table is emptied', async () => {
    await inProcess(await projectOf({ engine: 'postgres' }), async (trueup) => {
      for (const rule of RULES.filter(({ merging }) => merging)) {
        const { apply, empty } = await applier(trueup, nameOf(rule));
        const holds = fc.asyncProperty(anyBatches(8, 10), async (batches) => {
          await empty();
          for (const batch of batches) await apply(batch);
          expect(await trueup.rows(nameOf(rule))).toEqual(expectedRows(rule, batches.flat()));
        });
        await fc.assert(holds, { seed, numRuns: 12, endOnFailure: true });
      }
    });
  });

  test('of a real job do not depend on how the partitions interleave', async () => {
    const anyEvents = fc.array(fc.record({ k: fc.constantFrom('a', 'b'), at: fc.nat(400) }), { maxLength: 80, size: 'max' });
    const anyTurns = fc.infiniteStream(fc.nat(2));
    await inProcess(await projectOf({ engine: 'postgres' }), async (trueup) => {
      for (const rule of RULES.filter(({ merging }) => merging)) {
        const { apply, empty } = await applier(trueup, nameOf(rule));
        const holds = fc.asyncProperty(anyEvents, anyTurns, async (events, turns) => {
          const firings = sessionFirings(rule, events);
          const partitions = [0, 1, 2].map((p) => firings.filter(({ partition }) => partition === p));
          await empty();
          for (const turn of turns) {
            if (partitions.every((it) => it.length === 0)) break;
            await apply(partitions[turn].splice(0, 1 + turns.next().value * 9));
          }
          const inOrder = firings.map((it) => ({ ...it, partition: 0 }));
          expect(await trueup.rows(nameOf(rule))).toEqual(expectedRows(rule, inOrder));
        });
        await fc.assert(holds, { seed, numRuns: 6, endOnFailure: true });
      }
    });
  });

  test('count once when a transaction fails and its write is run again, and say which keys were merged', async () => {
    const rule = RULES[2];
    const panes = [
      pane('a', 1, 2, 1),
      pane('a', 3, 4, 2),
      pane('a', 1, 4, 4),
      pane('a', 0, 9, 8),
      pane('a', 5, 6, 16, 1),
      pane('a', 3, 4, 32),
    ];
    await inProcess(await projectOf({ engine: 'postgres' }), async (trueup) => {
      const { apply, stage, commit } = await applier(trueup, nameOf(rule));
      expect((await apply(panes.slice(0, 2))).size).toBe(0);
      const write = await stage(panes.slice(2));
      await expect(commit((sql, batch) => write(sql, batch).then(() => sql.query('SELECT 1 / 0')))).rejects.toThrow('zero');
      const merges = await commit(write);
      expect(merges.steps?.map(({ record, key }) => [record, key])).toEqual([
        [0, 'a\t1\t2'],
        [0, 'a\t3\t4'],
        [1, 'a\t1\t4'],
        [2, 'a\t5\t6'],
      ]);
      expect(Object.fromEntries(merges)).toEqual({ 'a\t1\t2': 'a\t1\t4', 'a\t1\t4': 'a\t0\t9', 'a\t5\t6': 'a\t0\t9' });
      expect(await trueup.rows(nameOf(rule))).toEqual(expectedRows(rule, [pane('a', 0, 9, 31), pane('a', 3, 4, 32)]));
    });
  });
});
