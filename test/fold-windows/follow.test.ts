import { describe, expect, test } from 'vitest';
import { follow } from '../../auditor/follow.js';
import { foldRowsOf } from '../../store/ledger/fold.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { readPositions } from '../../store/ledger/positions.js';
import { putSuspects, suspectsAmong } from '../../store/ledger/suspects.js';
import { dumpOf, pane, RULES, settingsOf, type Pane, type Rule } from '../panes/model.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';

const [DELTA, MERGING, BOTH] = RULES;

/** What becomes of each suspect, of which the source shows this n or no row, once each list has been read in its turn. */
async function fates(rule: Rule, atCut: Pane[], shown: Record<string, number | null>, ...readings: Pane[][]) {
  const project = (await Project.onServers()).configure({ p: { ...settingsOf(rule), into: { engine: 'postgres', table: 'p' } } });
  project.append('in.kcat', dumpOf(atCut));
  return inProcess(project, async ({ run, audit, context, pipeline }) => {
    await run('p');
    await audit('p');
    const postgres = await context.stores.ledger();
    const entry = await requireEntry(postgres, 'p');
    const keys = Object.keys(shown).map((it) => it.replaceAll(' ', '\t'));
    const fold = await foldRowsOf(postgres, entry, keys);
    const suspects = Object.values(shown).map((n, s) => ({
      ...{ bucket: 0, key: keys[s], changelog: fold.get(keys[s]) ?? new Map<string, number>(), hasMoved: false, isUnsure: false },
      shown: [new Map(n === null ? [] : [[`${keys[s]}\t${n}\t\\N\t\\N`, 1]])],
    }));
    await putSuspects(postgres, entry, suspects);
    const terms = { kind: rule.changelog, isKeyed: true, isHistoryWhole: true, bounds: () => [] };
    const [input, cut] = [await context.source(pipeline('p')), await readPositions(postgres, entry)];
    const follower = follow(postgres, entry, input, cut, terms, new AbortController().signal);
    for (const [r, panes] of readings.entries()) {
      project.append('in.kcat', dumpOf(panes, 100 * (r + 1)));
      await follower.catchUp();
    }
    const left = new Map((await suspectsAmong(postgres, entry, keys)).map((it) => [it.key, it.hasMoved ? 'moved' : 'still']));
    return keys.map((key) => left.get(key) ?? 'cleared');
  });
}

describe.skipIf(!HAS_DATABASES)('a suspect', () => {
  test('clears once its deltas add up to what the source showed, and is moved by one that adds nothing', async () => {
    const atCut = ['a', 'b', 'c', 'd'].map((k) => pane(k, 0, 1, 1));
    const shown = { 'a 0 1': 3, 'b 0 1': 2, 'c 0 1': 2, 'd 0 1': 2 };
    const first = [pane('a', 0, 1, 1), pane('b', 0, 1, 0), pane('d', 0, 1, null)];
    const then = [pane('a', 0, 1, 1), pane('a', 0, 1, 1), pane('d', 0, 1, 2)];
    expect(await fates(DELTA, atCut, shown, first, then)).toEqual(['cleared', 'moved', 'still', 'cleared']);
  });

  test('is removed by a firing that contains it, and not by one that overlaps it or repeats', async () => {
    const atCut = [pane('a', 1, 2, 1), pane('a', 4, 7, 1), pane('b', 1, 2, 1)];
    const shown = { 'a 1 2': null, 'a 4 7': null, 'b 1 2': 2, 'a 0 5': 2 };
    const later = [pane('a', 0, 5, 2), pane('b', 1, 2, 1)];
    expect(await fates(MERGING, atCut, shown, later, [])).toEqual(['cleared', 'still', 'still', 'cleared']);
  });

  test('takes over the sums of sessions that are no suspects, from before the cut and after it', async () => {
    const atCut = [pane('a', 1, 2, 1), pane('a', 4, 5, 2), pane('b', 0, 9, 1)];
    const shown = { 'a 4 5': null, 'a 0 9': 15, 'b 0 9': 3 };
    const [first, then] = [[pane('a', 1, 3, 4)], [pane('a', 0, 9, 8), pane('b', 1, 2, 2, 1)]];
    expect(await fates(BOTH, atCut, shown, first, then, [])).toEqual(['cleared', 'cleared', 'cleared']);
  });
});
