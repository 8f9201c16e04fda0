import { describe, expect, test } from 'vitest';
import { openDocket } from '../../auditor/docket.js';
import { follow } from '../../auditor/follow.js';
import { waitOut, type Wait } from '../../auditor/patience.js';
import type { Recomputation } from '../../auditor/recomputation.js';
import type { Positions } from '../../changelog/messages.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { readPositions } from '../../store/ledger/positions.js';
import { putSuspects, suspectsAmong } from '../../store/ledger/suspects.js';
import { countedRelation } from '../../store/postgres/counted.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract, update } from '../product/project.js';
import { UNSENT } from '../product/sinks.js';

const row = (n: number | string | null, s: string | null = null) => ({ k: 'a', n, s });
const rows = (...all: string[]) => new Map(all.map((it) => [`a\t${it}`, 1]));
const [ONE, TWO] = ['1\t\\N', '2\t\\N'];

/** Hands over an audit that is about to wait on the suspect a. `goOn` adds to the changelog, and to the table. */
async function withSuspect<T>(
  kind: 'retract' | 'upsert',
  suspect: object,
  work: (wait: Wait, cut: Positions, goOn: (messages: string[]) => Promise<unknown>) => Promise<T>,
) {
  const project = await Project.onServers();
  const columns = { k: 'STRING', n: 'INT', s: 'STRING' };
  project
    .configure({ p: { ...COUNTS, changelog: kind, columns, into: { engine: 'postgres', table: 'p' } } })
    .append('in.jsonl', []);
  return inProcess(project, async ({ run, context, pipeline }) => {
    await run('p');
    const postgres = await context.stores.ledger();
    const entry = await requireEntry(postgres, 'p');
    await putSuspects(postgres, entry, [
      { bucket: 0, key: 'a', changelog: rows(ONE), shown: [rows()], hasMoved: false, isUnsure: false, ...suspect },
    ]);
    const terms = { kind, isKeyed: true, isHistoryWhole: true, bounds: () => [] };
    const docket = openDocket(pipeline('p'), entry, 0, terms);
    const wait = {
      postgres,
      entry,
      terms,
      docket,
      input: await context.source(pipeline('p')),
      signal: new AbortController().signal,
    };
    return work(wait, await readPositions(postgres, entry), (messages) => (project.append('in.jsonl', messages), run('p')));
  });
}

/** What becomes of it, once the changelog has gone on with these messages, and each list has been read in its turn. */
function fate(kind: 'retract' | 'upsert', suspect: object, ...readings: string[][]) {
  return withSuspect(kind, suspect, async ({ postgres, entry, input, terms, signal }, cut, goOn) => {
    const follower = follow(postgres, entry, input, cut, terms, signal);
    let cleared = 0;
    for (const messages of readings) {
      await goOn(messages);
      cleared += await follower.catchUp();
    }
    const [left] = await suspectsAmong(postgres, entry, ['a']);
    expect(cleared).toBe(left ? 0 : 1);
    return {
      state: !left ? 'cleared' : left.hasMoved ? 'moved' : 'still',
      correction: left?.correction,
      rejected: follower.rejected,
    };
  });
}

describe.skipIf(!HAS_DATABASES)('following the changelog', () => {
  test.each(['retract', 'upsert'] as const)(
    'a key that should not be there is not cleared by the gap in an update (%s)',
    async (kind) => {
      expect(await fate(kind, {}, [retract(row(1)), add(row(2))])).toMatchObject({ state: 'moved' });
    },
  );

  test('nor by a reading that ends in that gap, but by a removal that lasts until the next', async () => {
    expect(await fate('retract', {}, [retract(row(1))], [add(row(2)), retract(row(2))], [add(row(3))])).toMatchObject({
      state: 'moved',
    });
    expect(await fate('retract', {}, [retract(row(1))], [])).toMatchObject({ state: 'cleared' });
  });

  test('nor by a look at the source during that gap', () =>
    withSuspect('retract', {}, async (wait, positions, goOn) => {
      await goOn([retract(row(1))]);
      const noRows = () => `SELECT 0 AS key_hash, 1 AS count, '' AS item WHERE false`;
      const recomputation: Recomputation = {
        hasLate: () => false,
        countStrays: async () => 0,
        refresh: () => Promise.resolve(),
        look: (sql, work) => work(countedRelation(sql, 'portable', noRows)),
      };
      expect(await waitOut({ ...wait, recomputation }, { positions, count: 1, tookMs: 0 }, 0)).toEqual({ left: 1, rejected: [] });
    }));

  test('a lasting conflict is not cleared by the gap in an update of one of its rows', async () => {
    const suspect = { changelog: rows(ONE, TWO), shown: [] };
    expect(await fate('retract', suspect, [retract(row(2)), add(row(3)), update(row(3), row(4))])).toMatchObject({
      state: 'moved',
    });
  });

  test('a repeated upsert is no move and lifts no correction, and another one does both', async () => {
    const suspect = { correction: rows(TWO) };
    expect(await fate('upsert', suspect, [add(row(1))])).toMatchObject({ state: 'still', correction: rows(TWO) });
    expect(await fate('upsert', suspect, [add(row(3))])).toMatchObject({ state: 'moved', correction: undefined });
  });

  test('an unchanged value is taken from the row before', async () => {
    const suspect = { changelog: rows('1\tlong'), shown: [rows('2\tlong')] };
    expect(await fate('upsert', suspect, [add(row(2, UNSENT))])).toMatchObject({ state: 'cleared' });
  });

  test('a record that cannot be read is noted against its key', async () => {
    expect(await fate('retract', {}, [add(row('x'))])).toMatchObject({ state: 'still', rejected: [['a']] });
  });
});
