import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellType } from '../../changelog/column-type.js';
import { typeObstacle } from '../../changelog/type-obstacles.js';
import { misfitOf } from '../../changelog/fit.js';
import { checkPipelines } from '../../cli/check/pipelines.js';
import { linesOf } from '../../cli/check/report.js';
import { openCorrections } from '../../store/corrections.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { reset } from '../../store/ledger/reset.js';
import { ddlOf, openTable } from '../../store/tables.js';
import { anyNestedType, anyScalarType, valueFor } from '../changelog/any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack, POSTGRES } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, update, type Engine } from '../product/project.js';
import { lines } from '../product/sinks.js';
import { correction, overlayOf, totals } from './correcting.js';

const relations = async (project: Project, engine: Engine) => {
  const query =
    engine === 'postgres'
      ? `SELECT table_name AS name FROM information_schema.tables WHERE table_schema = 'public'`
      : 'SELECT name FROM system.tables WHERE database = currentDatabase()';
  return (await project.query(engine, query)).map(({ name }) => name).sort();
};

const columnsOf = (project: Project, engine: Engine, name: string) =>
  project.query(
    engine,
    engine === 'postgres'
      ? `SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '${name}'::regclass ORDER BY attnum`
      : `SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = '${name}' ORDER BY position`,
  );

describe.skipIf(!HAS_DATABASES).for(ENGINES)('the corrected view in %s', (engine) => {
  test('is made for a pipeline that has a source, comes back when it is dropped, and goes with a reset', async () => {
    const project = await Project.onServers();
    project.append('t', [add({ k: 'a', n: 1 }), add({ k: 'b', n: 1 })]);
    project.configure({ t: totals(project, 't', { engine }, { audit: undefined }) });
    await inProcess(project, async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      await trueup.run('t');
      expect(await relations(project, engine)).toEqual(['t', 't_live', 't_marker']);
      project.configure({ t: totals(project, 't', { engine }) });
      await trueup.run('t');
      expect(await overlay.rows()).toEqual(await trueup.rows('t'));

      await overlay.correct(correction('a', ['a\t1'], ['a\t5']), correction('b', ['b\t1'], []));
      const cascade = engine === 'postgres' ? ' CASCADE' : '';
      for (const drop of ['VIEW t_corrected', `VIEW t_live${cascade}`, `TABLE t_overlay${cascade}`]) {
        await project.query(engine, `DROP ${drop}`);
        await trueup.run('t');
        expect(await overlay.rows()).toEqual(lines({ k: 'a', n: 5 }));
      }
      await reset(trueup.context.stores, trueup.pipeline('t'), true);
      expect(await relations(project, engine)).toEqual([]);
      await trueup.run('t');
      expect(await overlay.rows()).toEqual(lines({ k: 'a', n: 1 }, { k: 'b', n: 1 }));
    });
  });

  test.for(['t_overlay', 't_corrected'])("leaves alone a user's table named %s", async (name) => {
    const project = await Project.onServers();
    await project.query(engine, `CREATE TABLE ${name} (x int)${engine === 'postgres' ? '' : ' ENGINE = Log'}`);
    project.write('t', '');
    project.configure({ t: totals(project, 't', { engine }) });
    await inProcess(project, async (trueup) => {
      const checked = [];
      for await (const section of checkPipelines(trueup.context, [trueup.pipeline('t')])) checked.push(...linesOf(section));
      expect(checked.join('\n')).toContain(`${name} exists and is not trueup's`);
      await expect(trueup.run('t')).rejects.toThrow(`${name} exists and is not trueup's`);
      await reset(trueup.context.stores, trueup.pipeline('t'), true);
      expect(await relations(project, engine)).toEqual([name]);
    });
  });

  test.for([['k'], undefined])('follows renamed, added and widened columns, with the key %j', async (key) => {
    const project = await Project.onServers();
    const configure = (columns: object) =>
      project.configure({ t: totals(project, 't', { engine, rename: { k: 'the key' } }, { key: key && ['k'], columns }) });
    const keyOf = (row: string) => (key ? row[0] : row);
    project.append('t', [add({ k: 'a', n: 1 }), add({ k: 'b', n: 1 })]);
    await inProcess(configure({ k: 'STRING', n: 'INT' }), async (trueup) => {
      const overlay = overlayOf(trueup, 't');
      await trueup.run('t');
      await overlay.correct(correction(keyOf('a\t1'), ['a\t1'], []), correction(keyOf('c\t3'), [], ['c\t3']));
      configure({ k: 'STRING', n: 'BIGINT', more: 'ARRAY<INT>' });
      await trueup.run('t');
      expect(await columnsOf(project, engine, 't_corrected')).toEqual(await columnsOf(project, engine, 't_live'));
      const row = (k: string, n: string) => ({ k, n, more: null });
      expect(await overlay.rows()).toEqual(lines(row('b', '1'), row('c', '3')));
      project.append('t', [retract({ k: 'a', n: 1 }), add({ k: 'a', n: 1 })]);
      await trueup.run('t');
      expect(await overlay.rows()).toEqual(lines(row('a', '1'), row('b', '1'), row('c', '3')));
    });
  });

  test("has the wider types of a user's table", async () => {
    const project = await Project.onServers();
    const configure = (k: string, into: object) =>
      project.configure({ t: totals(project, 't', { engine, mode: 'upsert', ...into }, { columns: { k, n: 'INT' } }) });
    project.append('t', [add({ k: 1, n: 1 }), add({ k: 2, n: 1 })]);
    await inProcess(configure(engine === 'postgres' ? 'DECIMAL(20,2)' : 'BIGINT', {}), async (trueup) => {
      await project.query(engine, ddlOf(trueup.pipeline('t').definition)[0]);
      configure('INT', { create: false });
      await trueup.run('t');
      const overlay = overlayOf(trueup, 't');
      await overlay.correct(correction('1', ['1\t1'], ['1\t5']));
      expect(await overlay.rows()).toEqual(lines({ k: 1, n: 5 }, { k: 2, n: 1 }));
      expect(await columnsOf(project, engine, 't_corrected')).toEqual(await columnsOf(project, engine, 't_live'));
    });
  });

  test('can be made from the statements of check --ddl', async () => {
    const project = await Project.onServers();
    project.append('t', [add({ k: 'a', n: 1 })]);
    await inProcess(project.configure({ t: totals(project, 't', { engine }) }), async (trueup) => {
      for (const statement of ddlOf(trueup.pipeline('t').definition, true)) await project.query(engine, statement);
      await project.query(engine, 'CREATE VIEW dashboard AS SELECT k FROM t_corrected');
      await trueup.run('t');
      expect(await project.query(engine, 'SELECT * FROM dashboard')).toEqual([{ k: 'a' }]);
    });
  });

  test('matches and shows values of every type', async () => {
    const limits = engine === 'postgres' ? POSTGRES : CLICKHOUSE;
    const types = [
      ...fc.sample(anyNestedType(2), { seed, numRuns: 10, unbiased: true }),
      ...fc.sample(anyScalarType, { seed, numRuns: 40, unbiased: true }),
    ];
    const all = types.flatMap((type, c) => {
      const texts = fc.sample(valueFor(type), { seed: seed + c, numRuns: 30, unbiased: true });
      const { results } = decodeAll(define({ v: spellType(type) }), pack(texts.map((text) => message(`{"v":${text}}`))), limits);
      const values = texts.filter((_, r) => !results[r].letter);
      return values.length > 0 && !typeObstacle(type, false, { engine, mode: 'sign' })
        ? [{ name: `c${c}`, type: spellType(type), values }]
        : [];
    });
    const rows = Array.from(
      { length: 20 },
      (_, r) => `{${all.map(({ name, values }) => `"${name}":${values[r % values.length]}`).join()}}`,
    );
    const project = await Project.onServers();
    const columns = Object.fromEntries(all.map(({ name, type }) => [name, type]));
    project.configure({ t: totals(project, 't', { engine }, { format: 'json', key: undefined, columns }) });
    project.append('t', rows);
    await inProcess(project, async (trueup) => {
      await trueup.run('t');
      const { stores } = trueup.context;
      const entry = await requireEntry(await stores.ledger(), 't');
      const texts: string[] = [];
      await (await openTable(stores, entry)).live(entry.definition.columns, async (page) => texts.push(...page) > 0);
      const [overlay, live] = [overlayOf(trueup, 't'), await trueup.rows('t')];
      const doubled = texts.map((row) => correction(row, [row], [row, row]));
      expect(doubled.flatMap((await openCorrections(stores, entry)).unfit).filter(Boolean)).toEqual([]);
      await overlay.correct(...doubled);
      expect(all.length).toBeGreaterThan(30);
      expect(live).toHaveLength(rows.length);
      expect(await overlay.rows()).toEqual([...live, ...live].sort());
    });
  });

  test('takes a key with NaN or NULL for itself, and a row with -0 for another than one with 0', async () => {
    const project = await Project.onServers();
    const pipeline = (name: string, key?: string[]) =>
      totals(project, name, { engine }, { from: { file: 't' }, key, columns: { k: 'DOUBLE', n: 'INT NOT NULL' } });
    project.configure({ keyed: pipeline('keyed', ['k']), keyless: pipeline('keyless') });
    project.append('t', [add({ k: 'NaN', n: 1 }), add({ k: null, n: 1 }), add({ k: 0, n: 1 })]);
    await inProcess(project, async (trueup) => {
      await trueup.run('keyed');
      await overlayOf(trueup, 'keyed').correct(correction('7FF8000000000000', [], []), correction('\\N', [], []));
      expect(await overlayOf(trueup, 'keyed').rows()).toEqual(lines({ k: 0, n: 1 }));
      await trueup.run('keyless');
      await overlayOf(trueup, 'keyless').correct(correction('8000000000000000\t1', [], []));
      expect(await overlayOf(trueup, 'keyless').rows()).toEqual(await trueup.rows('keyless'));
    });
  });
});

test.skipIf(!HAS_DATABASES)("a user's view of the corrected one outlasts an added column in Postgres", async () => {
  const project = await Project.onServers();
  const configure = (more?: string) =>
    project.configure({ t: totals(project, 't', { engine: 'postgres' }, { columns: { k: 'STRING', n: 'INT', more } }) });
  project.append('t', [add({ k: 'a', n: 1 }), update({ k: 'a', n: 1 }, { k: 'a', n: 2 })]);
  await inProcess(configure(), async (trueup) => {
    await trueup.run('t');
    await overlayOf(trueup, 't').correct(correction('a', ['a\t2'], ['a\t5']));
    await project.query('postgres', 'CREATE VIEW dashboard AS SELECT n FROM t_corrected');
    configure('INT');
    await trueup.run('t');
    expect(await project.query('postgres', 'SELECT * FROM dashboard')).toEqual([{ n: 5 }]);
  });
});

test.for([
  ['INT NOT NULL', '\\N', POSTGRES],
  ['INT', '2147483648', POSTGRES],
  ['INT', '1.5', POSTGRES],
  ['DECIMAL(4,2)', '1.234', POSTGRES],
  ['VARCHAR(2)', 'abc', POSTGRES],
  ['STRING', 'a\\0', POSTGRES],
  ['DATE', '1800-01-01', CLICKHOUSE],
  ['DATE', 'infinity', POSTGRES],
  ['TIMESTAMP(3)', '2026-01-01 00:00:00.1234', CLICKHOUSE],
  ['FLOAT', '3FB999999999999A', POSTGRES],
  ['ARRAY<TINYINT>', '[1,300]', CLICKHOUSE],
  ['ARRAY<INT>', '?"{{1}}"', POSTGRES],
] as const)('%s cannot be corrected to %s', ([type, cell, limits]) => {
  expect(misfitOf(define({ k: 'INT', total: type }), limits)(`1\t${cell}`)).toMatch(/^total: /);
});
