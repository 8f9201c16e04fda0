import { describe, expect, test } from 'vitest';
import { createDecoder } from '../../changelog/decode.js';
import { jsonWriter } from '../../changelog/row-json.js';
import { FoldInput } from '../../store/ledger/fold-input.js';
import { foldRows, storedIn } from '../../store/ledger/fold-rows.js';
import { readFold } from '../../store/ledger/fold-summary.js';
import { addToFold, emptyFold, openFold } from '../../store/ledger/fold.js';
import { foldTable, requireEntry } from '../../store/ledger/pipelines.js';
import { BUCKET_BITS } from '../../store/relation.js';
import { message, pack, POSTGRES } from '../changelog/decoding.js';
import { linesOf } from '../digests/plain.js';
import { anyPane, expectedRows, keyJson, pane, RULES, settingsOf, valueOf, type Pane, type Rule } from '../panes/model.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { chunked, draw, exactly, realFirings } from './streams.js';

const [DELTA, MERGING, BOTH] = RULES;
const EVERYTHING = [{ place: 9, from: '', keepsNull: true }];

type Timed = Pane & { readonly time: number };

const timed = (panes: readonly Pane[]): Timed[] => panes.map((it, time) => ({ ...it, time }));
const inTurn = (panes: readonly Timed[], partitions: readonly number[]) =>
  partitions.flatMap((partition) => panes.filter((it) => it.partition === partition));

interface Fold {
  /** One step. Gives how many stored rows it has read. */
  add(panes: readonly Timed[]): Promise<number>;
  rows(): Promise<string[]>;
  /** As they are kept, or as a scan gives them. */
  digests(how: 'kept' | 'scanned'): Promise<unknown>;
  empty(): Promise<void>;
  analyze(): Promise<unknown>;
}

async function withFold(rule: Rule, work: (fold: Fold) => Promise<void>): Promise<void> {
  const project = (await Project.onServers()).configure({ p: { ...settingsOf(rule), into: { engine: 'postgres', table: 'p' } } });
  project.write('in.kcat', '');
  await inProcess(project, async (trueup) => {
    await trueup.run('p');
    const postgres = await trueup.context.stores.ledger();
    const entry = await requireEntry(postgres, 'p');
    const { definition } = entry;
    const decode = createDecoder(definition, POSTGRES);
    await openFold(postgres, entry);
    await work({
      add: (panes) =>
        postgres.transaction({ isPatient: true }, async (sql) => {
          const [input, messages] = [new FoldInput(), pack(panes.map((it) => message(valueOf(it), keyJson(it))))];
          panes.forEach(({ partition, time }, i) => {
            expect(decode(messages, i, input.changes)).toBeUndefined();
            input.place(partition, time, time, time, false);
          });
          const text = 'SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_xact_user_tables WHERE relid = $1::regclass';
          const read = async () => (await sql.query<{ rows: number }>(text, [foldTable(entry.id)]))[0].rows;
          const before = await read();
          await addToFold(sql, entry, input);
          return (await read()) - before;
        }),
      async rows() {
        const rows = await postgres.query<{ row_text: string }>(foldRows(definition, storedIn(entry)));
        return rows.map((it) => jsonWriter(definition.columns)(it.row_text)).sort();
      },
      digests: (how) =>
        postgres.transaction({ isPatient: true }, async (sql) => {
          const [fold, bounds] = [await readFold(sql, entry), how === 'kept' ? [] : EVERYTHING];
          const of = async (dialect: 'typed' | 'portable') =>
            linesOf(await fold.relation.digests({ dialect, bits: BUCKET_BITS, bounds }));
          return [await of('typed'), await of('portable'), await fold.conclude()];
        }),
      analyze: () => postgres.query(`ANALYZE ${foldTable(entry.id)}`),
      empty: () => emptyFold(postgres, entry),
    });
  });
}

describe.skipIf(!HAS_DATABASES).each(RULES)('the fold under $changelog, merging: $merging', (rule) => {
  test('follows any stream with its digests, wherever its steps end', () =>
    withFold(rule, async (fold) => {
      const panes = timed(draw(exactly(anyPane, 400)));
      await fold.digests('kept');
      for (const step of chunked(panes, 50)) {
        await fold.add(step);
        expect(await fold.rows()).toEqual(expectedRows(rule, panes.slice(0, step.at(-1)!.time + 1)));
        expect(await fold.digests('kept')).toEqual(await fold.digests('scanned'));
      }
      for (const size of [7, panes.length]) {
        await fold.empty();
        for (const step of chunked(panes, size)) await fold.add(step);
        expect(await fold.rows()).toEqual(expectedRows(rule, panes));
      }
    }));

  test("comes to a job's result whichever partition it reads first", () =>
    withFold(rule, async (fold) => {
      const fired = realFirings(rule, 150).map((it, i) => ({ ...it, partition: i % 3 }));
      // The job deletes what it has of one visitor, and a key then moves to another partition.
      const deleted = fired.filter(({ k }) => k === 'a').map((it) => ({ ...it, values: undefined }));
      const moved = [pane('z', 1, 2, 1, 0), pane('z', 1, 2, null, 1), pane('z', 1, 2, 2, 2)];
      const panes = timed([...fired, ...deleted.filter((it) => it.partition === 1), ...deleted, ...moved]);
      for (const partitions of [
        [0, 1, 2],
        [2, 1, 0],
        [1, 0, 2],
      ]) {
        await fold.empty();
        for (const step of chunked(inTurn(panes, partitions), 60)) await fold.add(step);
        expect(await fold.rows()).toEqual(expectedRows(rule, panes));
      }
    }));

  test('reads only the rows that a step bears on', () =>
    withFold(rule, async (fold) => {
      const stored = timed(Array.from({ length: 2000 }, (_, i) => pane('a', i * 10, i * 10 + 5, 1)));
      expect(await fold.add(stored)).toBeLessThan(stored.length);
      // Or the plans would depend on whether autovacuum has been.
      await fold.analyze();
      await fold.digests('kept');
      const step = timed([...stored, pane('a', 10_000, 10_015, 1), pane('a', 10_002, 10_003, 1, 1), pane('a', 20, 25, null)]);
      expect(await fold.add(step.slice(stored.length))).toBeLessThan(100);
    }));
});

describe.skipIf(!HAS_DATABASES)('the fold', () => {
  test.each([MERGING, BOTH])('knows a session that was replaced and deleted in another partition, under $changelog', (rule) =>
    withFold(rule, async (fold) => {
      const replaced = [pane('a', 1, 2, 1, 0), pane('a', 0, 5, 2, 1), pane('a', 0, 5, null, 1), pane('a', 3, 4, 4, 0)];
      const onlyDeleted = [pane('b', 1, 2, 1, 0), pane('b', 0, 5, null, 1)];
      await fold.add(inTurn(timed([...replaced, ...onlyDeleted]), [1, 0]));
      expect(await fold.rows()).toEqual(expectedRows(rule, [pane('a', 3, 4, 4), pane('b', 1, 2, 1)]));
    }),
  );

  test('does not guess a total that a tombstone of another partition has split', () =>
    withFold(DELTA, async (fold) => {
      const [before, tombstone, after, last] = timed([1, null, 2, null].map((n) => pane('a', 0, 1, n, n ? 0 : 1)));
      await fold.digests('kept');
      for (const step of [[before, after], [tombstone]]) await fold.add(step);
      expect(await fold.rows()).toEqual([expect.stringContaining(String.raw`"n":"\\U"`)]);
      expect(await fold.digests('kept')).toEqual(await fold.digests('scanned'));
      await fold.add([last]);
      expect(await fold.rows()).toEqual([]);
    }));

  test('holds a total that is out of range until the other partition is read', () =>
    withFold(DELTA, async (fold) => {
      const panes = timed([1, -1, 1].map((sign) => pane('a', 0, 1, sign * 2 ** 62, sign > 0 ? 0 : 1)));
      await fold.digests('kept');
      for (const partition of [0, 1]) await fold.add(inTurn(panes, [partition]));
      expect(await fold.rows()).toEqual(expectedRows(DELTA, panes));
      expect(await fold.digests('kept')).toEqual(await fold.digests('scanned'));
    }));
});
