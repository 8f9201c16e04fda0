import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, until, update } from '../product/project.js';
import { lines, SINKS, TRUNCATE } from '../product/sinks.js';
import { correction, overlayOf, totals } from './correcting.js';

type Row = { k: string | null; n: number | null };

/** Set for a longer search, which also takes each kind of changelog into each sink. */
const ROUNDS = process.env.TRUEUP_FUZZ_ROUNDS;
const changelogsOf = (mode: string) => (ROUNDS ? ['retract', 'upsert'] : [mode === 'sign' ? 'retract' : 'upsert']);
const KINDS = [
  ...SINKS.flatMap((into) => changelogsOf(into.mode).map((changelog) => ({ ...into, changelog, isKeyed: true }))),
  ...ENGINES.map((engine) => ({ engine, mode: 'sign', changelog: 'retract', isKeyed: false })),
];
const KEYS = ['a', 'b', 'c', 'd', 'e', '', null];
const VALUES = [1, 2, null];

const anyRow = fc.record({ k: fc.constantFrom(...KEYS), n: fc.constantFrom(...VALUES) }, { noNullPrototype: true });
/** Some corrections, and then the job's records in one batch. `back` changes a row and changes it back. */
const anyRound = fc.record({
  corrections: fc.array(fc.record({ row: anyRow, copies: fc.constantFrom(1, 1, 2, 0, -1), more: fc.boolean() }), {
    maxLength: 7,
    size: 'max',
  }),
  records: fc.array(fc.record({ row: anyRow, does: fc.constantFrom('set', 'set', 'remove', 'repeat', 'repeat', 'back') }), {
    minLength: 1,
    maxLength: 6,
  }),
  truncates: fc.constantFrom(...Array(11).fill(false), true),
});

async function followsTheModel(project: Project, { changelog, isKeyed, ...into }: (typeof KINDS)[number], rounds: number) {
  const cell = (value: unknown) => String(value ?? '\\N');
  const text = ({ k, n }: Row) => `${cell(k)}\t${cell(n)}`;
  const keyOf = (row: Row) => (isKeyed ? cell(row.k) : text(row));
  const [live, corrected] = [new Map<string, Row>(), new Map<string, Row[]>()];
  const isUpsert = changelog === 'upsert';

  function change(key: string, to?: Row): string[] {
    const from = live.get(key);
    if (to) live.set(key, to);
    else live.delete(key);
    if (isUpsert ? (from && text(from)) !== (to && text(to)) : (from ?? to)) corrected.delete(key);
    return from && to ? [update(from, to)] : to ? [add(to)] : from ? [retract(from)] : [];
  }

  function messagesOf({ row, does }: { row: Row; does: string }): string[] {
    const [key, was] = [keyOf(row), live.get(keyOf(row))];
    if (does === 'back') return [...change(key, row), ...change(key, was)];
    if (does === 'repeat' && !was && isUpsert) return [retract(row)];
    return change(key, does === 'set' ? row : does === 'repeat' ? was : undefined);
  }

  project.write('t', '');
  project.configure({ t: totals(project, 't', into, { changelog, key: isKeyed ? ['k'] : undefined, on_truncate: 'apply' }) });
  await inProcess(project, async (trueup) => {
    const overlay = overlayOf(trueup, 't');
    await trueup.run('t');
    for (const round of fc.sample(anyRound, { seed, numRuns: rounds, unbiased: true })) {
      const made = [...new Map(round.corrections.map((it) => [keyOf(it.row), it]))].map(([key, { row, copies, more }]) => {
        const rows =
          copies < 0 ? undefined : [...Array<Row>(copies).fill(row), ...(more && isKeyed && copies ? [{ ...row, n: 7 }] : [])];
        if (rows) corrected.set(key, rows);
        else corrected.delete(key);
        return correction(key, [live.get(key) ?? []].flat().map(text), rows?.map(text));
      });
      await overlay.correct(...made);
      if (round.truncates) for (const map of [live, corrected]) map.clear();
      project.append('t', [...(round.truncates ? [TRUNCATE] : []), ...round.records.flatMap(messagesOf)]);
      await trueup.run('t');
      const uncorrected = [...live].flatMap(([key, row]) => (corrected.has(key) ? [] : [row]));
      expect(await overlay.rows()).toEqual(lines(...uncorrected, ...[...corrected.values()].flat()));
      expect(await overlay.count()).toBe(corrected.size);
    }
    expect(await trueup.rows('t')).toEqual(lines(...live.values()));
  });
}

describe.skipIf(!HAS_DATABASES)('a correction', () => {
  test.for(KINDS)('holds until the job changes its key: $changelog into $engine $mode, keyed $isKeyed', async (kind) => {
    await followsTheModel(await Project.onServers(), kind, Number(ROUNDS ?? 6));
  });

  test.for(ENGINES)('that is made beside a running worker is lifted by it, in %s', async (engine) => {
    const project = await Project.onServers();
    project.configure({ t: totals(project, 't', { engine }, { batch: { interval: '10ms' } }) });
    project.append('t', [add({ k: 'a', n: 1 })]);
    await inProcess(project, async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      const shows = (...rows: Row[]) => until('the view is right', async () => `${await overlay.rows()}` === `${lines(...rows)}`);
      await trueup.run('t');
      const stop = trueup.follow('t');
      project.append('t', [add({ k: 'b', n: 1 })]);
      await shows({ k: 'a', n: 1 }, { k: 'b', n: 1 });
      await overlay.correct(correction('a', ['a\t1'], ['a\t5']), correction('b', ['b\t1'], ['b\t5']));
      project.append('t', [update({ k: 'a', n: 1 }, { k: 'a', n: 2 })]);
      await shows({ k: 'a', n: 2 }, { k: 'b', n: 5 });
      await stop();
    });
  });

  test.for(ENGINES)('outlasts a dead letter of its key, and is lifted by its replay, in %s', async (engine) => {
    const project = await Project.onServers();
    const configure = (n: string) => project.configure({ t: totals(project, 't', { engine }, { columns: { k: 'STRING', n } }) });
    project.append('t', [add({ k: 'b', n: 1 })]);
    await inProcess(configure('INT'), async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      await trueup.run('t');
      await overlay.correct(correction('a', [], ['a\t5']), correction('b', ['b\t1'], ['b\t6']));
      project.append('t', [add({ k: 'a', n: 2 ** 40 })]);
      await trueup.run('t');
      expect(await overlay.rows()).toEqual(lines({ k: 'a', n: 5 }, { k: 'b', n: 6 }));
      configure('BIGINT');
      await trueup.replay('t');
      expect(await overlay.rows()).toEqual(lines({ k: 'a', n: String(2 ** 40) }, { k: 'b', n: '6' }));
    });
  });

  test.for(ENGINES)('of a row that is older than the retention goes with the next batch, in %s', async (engine) => {
    const project = await Project.onServers();
    const into = { engine, retention: { column: 'day', keep: '30d' } };
    project.configure({ t: totals(project, 't', into, { columns: { k: 'STRING', day: 'DATE' } }) });
    project.write('t', '');
    await inProcess(project, async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      await trueup.run('t');
      await overlay.correct(
        correction('old', [], ['old\t2001-01-01']),
        correction('new', [], ['new\t2200-01-01']),
        correction('none', [], ['none']),
      );
      project.append('t', [add({ k: 'other' })]);
      await trueup.run('t');
      expect((await overlay.rows()).map((line) => JSON.parse(line).k)).toEqual(['new', 'none', 'other']);
    });
  });
});

// PGlite takes seconds to make a database, so this runs only with the longer search.
test.for(ROUNDS ? ENGINES : [])('a correction holds until the job changes its key, in embedded %s', async (engine) => {
  await followsTheModel(new Project(), { engine, mode: 'upsert', changelog: 'retract', isKeyed: true }, 6);
});
