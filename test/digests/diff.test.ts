import { describe, expect, test } from 'vitest';
import { diff, type KeySides, type Sides } from '../../auditor/diff.js';
import { areEqual } from '../../changelog/row.js';
import { SILENT } from '../../runtime/log.js';
import { withCut } from '../../store/cut.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { typedRelation } from '../../store/postgres/relation.js';
import type { Relation } from '../../store/relation.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project } from '../product/project.js';

/** Enough for the digests of buckets to be asked for, and for more buckets to differ than a query lists. */
const ROWS = 25_000;
const ALL = Array.from({ length: ROWS }, (_, k) => k);

describe.skipIf(!HAS_DATABASES).each(ENGINES)('a large table in %s', (engine) => {
  test('gives every key that differs, and fetches from each side little but what differs there', async () => {
    const project = await Project.onServers();
    project.configure({ p: { ...COUNTS, columns: { k: 'BIGINT', n: 'INT' }, into: { engine, table: 'p' } } });
    project.append(
      'in.jsonl',
      ALL.map((k) => add({ k, n: k })),
    );

    await inProcess(project, async (trueup) => {
      const { stores } = trueup.context;
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: ROWS });
      const edit = 'n = -1 WHERE k % 3 = 0';
      await project.query(
        engine,
        engine === 'postgres' ? `UPDATE p SET ${edit}` : `ALTER TABLE p UPDATE ${edit} SETTINGS mutations_sync = 2`,
      );
      const entry = await requireEntry(await stores.ledger(), 'p');

      const look = (n: string, isFoldInDoubt: boolean) =>
        withCut(stores, entry, SILENT, async (cut, sql) => {
          const fetched = { table: 0, source: 0 };
          const watched = (side: keyof typeof fetched, relation: Relation): Relation => ({
            ...relation,
            async *rows(buckets) {
              for await (const page of relation.rows(buckets)) yield ((fetched[side] += page.length), page);
            },
          });
          const values = entry.definition.columns.map(({ name, type }) => ({
            type,
            cell: `${name}::text`,
            held: { type: 'integer', value: name },
          }));
          const from = `(SELECT k, ${n} AS n FROM generate_series(0, ${ROWS - 1}) k)`;
          const source = typedRelation(sql, { values, keyWidth: 1, count: '1', from });
          const sides: Sides = { table: watched('table', cut.table), source: watched('source', source), isFoldInDoubt };
          const { keys, ...totals } = await diff(sql, entry, sides, []);
          expect(totals).toMatchObject({ tableRows: ROWS, sourceRows: ROWS });
          const all: KeySides[] = [];
          for await (const page of keys) all.push(...page);
          const between = (a: 'table' | 'source', b: 'table' | 'fold') =>
            all.flatMap((it) => (areEqual(it[a], it[b]) ? [] : Number(it.key))).sort((x, y) => x - y);
          return { fetched, between };
        });

      const usual = await look('CASE k WHEN 4 THEN 0 WHEN 6 THEN 0 ELSE k END', false);
      expect(usual.between('table', 'fold')).toEqual(ALL.filter((k) => k % 3 === 0));
      expect(usual.between('source', 'fold')).toEqual([4, 6]);
      expect(usual.fetched.table).toBeLessThan(ROWS / 2);
      expect(usual.fetched.source).toBeLessThan(50);

      // With the fold in doubt, a source that agrees with the table costs no rows, and one that agrees with the fold is found.
      const inDoubt = await look('CASE WHEN k = 4 THEN 0 WHEN k % 3 = 0 AND k <> 6 THEN -1 ELSE k END', true);
      expect(inDoubt.between('source', 'table')).toEqual([4, 6]);
      expect(inDoubt.fetched.table + inDoubt.fetched.source).toBeLessThan(100);
    });
  });
});
