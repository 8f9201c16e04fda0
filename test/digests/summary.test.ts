import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addCount, dropTrailingNulls, keyOf, withAllCells, type Counts } from '../../changelog/row.js';
import { parseType } from '../../changelog/type-parser.js';
import { FoldInput } from '../../store/ledger/fold-input.js';
import { readFold } from '../../store/ledger/fold-summary.js';
import { addToFold, emptyFold, foldRowsOf, openFold } from '../../store/ledger/fold.js';
import { foldTable, requireEntry, type Entry } from '../../store/ledger/pipelines.js';
import type { Postgres, Sql } from '../../store/postgres/postgres.js';
import { BUCKET_BITS, SHELF_BITS } from '../../store/relation.js';
import { seed } from '../changelog/seed.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { linesOf, placeOf, portableDigests } from './plain.js';

interface Change {
  row: string;
  weight: number;
  partition: number;
}

const KINDS = {
  'a retract changelog': {},
  'one with no key': { key: undefined },
  'an upsert changelog': { changelog: 'upsert' },
};
// The first three have one hash.
const KEYS = ['1', '-1', '2147483648', '', 'a', 'N', 'é\\t'];
const [STEPS, WIDENED, EMPTIED] = [14, 5, 10];
const EVERYTHING = [{ place: 9, from: '', keepsNull: true }];

const anyChange = fc.record({
  row: fc.tuple(fc.constantFrom(...KEYS), fc.constantFrom('1', '\\N'), fc.constantFrom('x', '\\N')).map((it) => it.join('\t')),
  weight: fc.constantFrom(1, 1, -1),
  partition: fc.nat(1),
});

async function withEntry(settings: object, work: (postgres: Postgres, entry: Entry) => Promise<void>): Promise<void> {
  const project = (await Project.onServers()).configure({
    p: { ...COUNTS, into: { engine: 'postgres', table: 'p' }, ...settings },
  });
  project.append('in.jsonl', []);
  await inProcess(project, async (trueup) => {
    await trueup.run('p');
    const postgres = await trueup.context.stores.ledger();
    const entry = await requireEntry(postgres, 'p');
    await openFold(postgres, entry);
    await work(postgres, entry);
  });
}

let clock = 0;

function add(sql: Sql, entry: Entry, changes: readonly Change[]): Promise<void> {
  const [input, keyWidth] = [new FoldInput(), entry.definition.key.length];
  for (const { row, weight, partition } of changes) {
    input.changes.pushText(dropTrailingNulls(row, keyWidth), keyWidth, weight);
    input.place(partition, ++clock, clock, clock, false);
  }
  return addToFold(sql, entry, input);
}

/** What an audit asks of the fold. With bounds it is scanned. */
async function summarise(sql: Sql, entry: Entry, bounds: typeof EVERYTHING = []) {
  const fold = await readFold(sql, entry);
  const portable = linesOf(await fold.relation.digests({ dialect: 'portable', bits: BUCKET_BITS, bounds }));
  const typed = linesOf(await fold.relation.digests({ dialect: 'typed', bits: SHELF_BITS, bounds }));
  return { portable, typed, anomalies: new Set(await fold.conclude()) };
}

function plainFold({ definition: { changelog, key, columns } }: Entry, history: readonly Change[]): Map<string, Counts> {
  const byKey = new Map<string, Counts>();
  for (const change of history) {
    const row = withAllCells(change.row, columns.length);
    const own = keyOf(row, key.length);
    const counts: Counts = (changelog === 'retract' && byKey.get(own)) || new Map();
    if (changelog === 'retract' || change.weight > 0) addCount(counts, row, change.weight);
    byKey.set(own, counts);
  }
  return new Map([...byKey].filter(([, counts]) => counts.size > 0));
}

describe.skipIf(!HAS_DATABASES)("a fold's summary", () => {
  test.each(Object.entries(KINDS))('stays that of its rows, for %s that gains a column and is emptied', (_, settings) =>
    withEntry(settings, (postgres, first) =>
      postgres.transaction({ isPatient: true }, async (sql) => {
        const columns = [...first.definition.columns, { name: 'more', type: parseType('STRING') }];
        const keyWidth = first.definition.key.length;
        let history: Change[] = [];
        for (const [s, drawn] of fc.sample(fc.array(anyChange, { maxLength: 12 }), { seed, numRuns: STEPS }).entries()) {
          const entry = s < WIDENED ? first : { ...first, definition: { ...first.definition, columns } };
          const changes = drawn.map((it) => (s < WIDENED ? { ...it, row: keyOf(it.row, 2) } : it));
          if (s === EMPTIED) await emptyFold(sql, entry);
          history = [...(s === EMPTIED ? [] : history), ...changes];
          await add(sql, entry, changes);

          const byKey = plainFold(entry, history);
          const isOdd = (counts: number[]) => counts.some((it) => it < 0) || (keyWidth > 0 && counts.reduce((a, b) => a + b) > 1);
          expect(await summarise(sql, entry)).toEqual({
            portable: linesOf(portableDigests(new Map([...byKey.values()].flatMap((it) => [...it])), keyWidth, BUCKET_BITS)),
            typed: (await summarise(sql, entry, EVERYTHING)).typed,
            anomalies: new Set(
              [...byKey].flatMap(([key, counts]) => (isOdd([...counts.values()]) ? placeOf(key, BUCKET_BITS) : [])),
            ),
          });
          const some = [...byKey].filter((_, k) => k % 2 === 0);
          expect(await foldRowsOf(sql, entry, ['absent', ...some.map(([key]) => key)])).toEqual(new Map(some));
        }
      }),
    ),
  );

  const ONE = [{ row: 'a\t1', weight: 1, partition: 0 }];
  const OTHER = [{ row: 'b\t2', weight: 1, partition: 0 }];

  test.each(Object.entries(KINDS))('spares a repeat audit the reading of %s', (_, settings) =>
    withEntry(settings, (postgres, entry) =>
      postgres.transaction({ isPatient: true }, async (sql) => {
        await add(sql, entry, ONE);
        await summarise(sql, entry);
        await add(sql, entry, OTHER);
        await sql.query(`DROP TABLE ${foldTable(entry.id)}`);
        expect((await summarise(sql, entry)).typed).toHaveLength(2);
      }),
    ),
  );

  test('is not stored by an audit whose snapshot the fold has left behind', () =>
    withEntry({}, async (postgres, entry) => {
      await add(postgres, entry, ONE);
      const overtaken = postgres.transaction({ mode: 'ISOLATION LEVEL REPEATABLE READ', isPatient: true }, async (sql) => {
        await sql.query('SELECT');
        await add(postgres, entry, OTHER);
        await summarise(sql, entry);
      });
      await expect(overtaken).rejects.toThrow(/serialize/);
      expect((await summarise(postgres, entry)).typed).toHaveLength(2);
    }));
});
