/** Seeded corruptions against a model that shares no code with the product. TRUEUP_TRIALS=full makes it 200 on every path. */
import { describe, expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract, update } from '../product/project.js';
import { seeded } from '../product/totals.js';
import { PATHS, repair, vandal } from './repairing.js';

const IS_FULL = process.env.TRUEUP_TRIALS === 'full';
const KINDS = ['lost', 'doubled', 'stale', 'foreign', 'digit', 'null', 'swapped', 'skipped'] as const;
/** A round has one corruption of each kind, each on keys of its own. */
const ROUNDS = IS_FULL ? 200 / KINDS.length : 1;
const KEYS = 40;

type Item = { region: string | null; id: number; note: string | null; total: string; stamp: number };
const COLUMNS = { region: 'STRING', id: 'INT NOT NULL', note: 'STRING', total: 'DECIMAL(30,2)', stamp: 'INT' };
const NAMES = Object.keys(COLUMNS).join(', ');

const text = (value: string | null) => (value === null ? 'NULL' : `'${value}'`);
const exact = (total: string) => `CAST('${total}' AS DECIMAL(30,2))`;
const valuesOf = (it: Item) => [text(it.region), it.id, text(it.note), exact(it.total), it.stamp].join(', ');
const sorted = (rows: Iterable<object>) => [...rows].map((row) => JSON.stringify(row)).sort();

describe.skipIf(!HAS_DATABASES)('corruptions', () => {
  test.each(PATHS)(
    'are found, blamed and repaired: $changelog into $engine $mode, keyed $isKeyed',
    { timeout: IS_FULL ? 1_800_000 : undefined },
    async ({ engine, mode, changelog, isKeyed }) => {
      const random = seeded(seed * 7919 + 13);
      const project = await Project.onServers();
      const source = { postgres: project.settings.postgres, query: 'SELECT * FROM truth' };
      const own = { from: { file: 'p.jsonl' }, format: 'debezium-json', changelog, columns: COLUMNS, audit: { source } };
      project.configure({ p: { ...own, ...(isKeyed && { key: ['region', 'id'] }), into: { engine, mode, table: 'p' } } });
      await project.query('postgres', 'CREATE TABLE truth (region text, id int, note text, total numeric(30,2), stamp int)');
      const { remove, edit, insert } = vandal(project, engine);

      /** What is so, what the job has said, and what it said before that. */
      const [truth, said, former] = [new Map<number, Item>(), new Map<number, Item>(), new Map<number, Item>()];
      let stamp = 0;
      const fresh = (id: number): Item => ({
        region: ['north', 'süd', null][id % 3],
        id,
        note: '',
        total: `1234567890123456789${random(1e6)}.${random(10)}${random(10)}`,
        stamp: ++stamp,
      });
      function change(id: number, after: Item | undefined) {
        const before = said.get(id);
        if (before) former.set(id, before);
        if (before || after)
          project.append('p.jsonl', [before && after ? update(before, after) : after ? add(after) : retract(before!)]);
        for (const rows of [truth, said]) void (after ? rows.set(id, after) : rows.delete(id));
      }
      const publish = () =>
        project.query(
          'postgres',
          `DELETE FROM truth; INSERT INTO truth VALUES (${[...truth.values()].map(valuesOf).join('), (')})`,
        );
      async function corrected() {
        const total = engine === 'postgres' ? 'total::text' : 'toDecimalString(total, 2)';
        const rows = await project.query(engine, `SELECT region, id, note, ${total} AS t, stamp FROM p_corrected`);
        return sorted(rows.map(({ region, id, note, t, stamp }) => ({ region, id, note, total: t, stamp })));
      }

      /** Gives the wrong keys' ids. With no key a changed row is two findings. */
      async function corrupt(kind: (typeof KINDS)[number], [a, b]: Item[]): Promise<number[]> {
        const changed = (...rows: Item[]) => rows.flatMap(({ id }) => (isKeyed ? [id] : [id, id]));
        const at = `id = ${a.id}`;
        if (kind === 'lost') return remove(at).then(() => [a.id]);
        if (kind === 'foreign') {
          const stranger = fresh(1000 + stamp);
          return insert(mode, NAMES, valuesOf(stranger)).then(() => [stranger.id]);
        }
        if (kind === 'doubled' && mode === 'sign') {
          const copy = `INSERT INTO p SELECT * FROM p WHERE ${at} AND stamp = ${a.stamp}`;
          await (engine === 'postgres' ? edit('_sign = 2', at) : project.query(engine, copy));
          return [a.id];
        }
        // An upsert table has room for one row of a key, so there it is the value that is counted twice.
        if (kind === 'doubled') await edit(`stamp = ${2 * a.stamp}`, at);
        if (kind === 'stale') await remove(at).then(() => insert(mode, NAMES, valuesOf(former.get(a.id)!)));
        const live = (it: Item) => `id = ${it.id} AND stamp = ${it.stamp}`;
        if (kind === 'digit')
          await edit(`total = ${exact(a.total.replace(/.$/, (digit) => String((Number(digit) + 1) % 10)))}`, live(a));
        if (kind === 'null') await edit('note = NULL', live(a));
        if (kind === 'swapped') {
          await edit(`total = ${exact(b.total)}`, live(a));
          await edit(`total = ${exact(a.total)}`, live(b));
          return changed(a, b);
        }
        if (kind === 'skipped') truth.set(a.id, fresh(a.id));
        return changed(a);
      }

      await inProcess(project, async (trueup) => {
        const ids = Array.from({ length: KEYS }, (_, id) => id);
        for (const id of [...ids, ...ids]) change(id, fresh(id));
        await trueup.run('p');
        for (let round = 0; round < ROUNDS; round++) {
          const free = ids.filter((id) => said.has(id) && said.get(id) === truth.get(id));
          const victims = KINDS.map(() => [0, 1].map(() => said.get(free.splice(random(free.length), 1)[0])!));
          const wrong: string[] = [];
          for (const [k, kind] of KINDS.entries())
            for (const id of await corrupt(kind, victims[k])) wrong.push(`${kind === 'skipped' ? 'job' : 'sink'} ${id}`);
          await publish();

          const audit = await trueup.audit('p');
          expect(audit.findings.map(({ cause, key }) => `${cause} ${key.id}`).sort()).toEqual(wrong.sort());
          const count = (cause: string) => wrong.filter((it) => it.startsWith(cause)).length;
          expect(await repair(trueup)).toMatchObject({ mended: { sink: count('sink'), job: count('job') }, skipped: [] });
          expect(await trueup.rows('p')).toEqual(sorted(said.values()));
          expect(await corrected()).toEqual(sorted(truth.values()));

          // With no key, the job must say the missing row itself for its correction to be lifted.
          for (const { id } of victims.flat()) if (said.get(id) !== truth.get(id)) change(id, truth.get(id));
          for (const { id } of victims.flat()) change(id, random(8) === 0 ? undefined : fresh(id));
          await trueup.run('p');
          expect(await trueup.rows('p')).toEqual(sorted(said.values()));
          for (const id of ids) if (!said.has(id)) change(id, fresh(id));
          await Promise.all([trueup.run('p'), publish()]);
          if (engine === 'clickhouse' && round % 2 === 0) await project.query(engine, 'OPTIMIZE TABLE p FINAL');
          expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', corrections: 0 });
          expect(await corrected()).toEqual(sorted(truth.values()));
        }
      });
    },
  );
});
