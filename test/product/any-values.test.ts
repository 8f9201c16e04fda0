/** The engines get values in binary. Each server is its own witness here: it must print the cells that went in. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellType, type ColumnType } from '../../changelog/column-type.js';
import { jsonWriter } from '../../changelog/row-json.js';
import { typeObstacle } from '../../changelog/type-obstacles.js';
import type { Mode } from '../../changelog/pipeline.js';
import { whyNoChdb } from '../../store/clickhouse/chdb.js';
import { anyNestedType, anyScalarType, valueFor } from '../changelog/any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack, POSTGRES } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { inProcess } from './in-process.js';
import { ENGINES, HAS_DATABASES, Project, type Engine } from './project.js';

const [SCALARS, NESTED, KEYS, ROWS] = [60, 20, 6, 80];
const MODES: Mode[] = ['sign', 'upsert'];

// It is also the zone of the embedded engines.
process.env.TZ = 'America/St_Johns';

/** Also numbers of every length, since short and long ones take different paths. */
function anyValue(type: ColumnType): fc.Arbitrary<string> {
  if (type.kind !== 'decimal' && type.kind !== 'integer') return valueFor(type);
  const [digits, scale] = type.kind === 'decimal' ? [type.precision, type.scale] : [19, 0];
  const units = fc.nat(digits).chain((length) => fc.bigInt(-(10n ** BigInt(length)), 10n ** BigInt(length)));
  return fc.oneof(
    valueFor(type),
    units.map((own) => `${own}e-${scale}`),
  );
}

/** Random columns, with rows of values that fit them. */
function sample(engine: Engine) {
  const limits = engine === 'postgres' ? POSTGRES : CLICKHOUSE;
  const types = [
    ...fc.sample(anyNestedType(3), { seed, numRuns: NESTED, unbiased: true }),
    ...fc.sample(anyScalarType, { seed, numRuns: SCALARS, unbiased: true }),
  ];
  const all = types
    .map((type, c) => {
      const texts = fc.sample(anyValue(type), { seed: seed + c, numRuns: ROWS * 2, unbiased: true });
      const { results } = decodeAll(define({ v: spellType(type) }), pack(texts.map((text) => message(`{"v":${text}}`))), limits);
      return { name: `c${c}`, type, values: texts.filter((_, r) => !results[r].letter) };
    })
    .filter(({ values }) => values.length > 0);
  const columns = { id: 'INT', ...Object.fromEntries(all.map(({ name, type }) => [name, spellType(type)])) };
  const row = (id: number, r: number) =>
    `{"id":${id},${all.map(({ name, values }) => `"${name}":${values[r % values.length]}`).join()}}`;

  function exported(rows: string[], { key, columns: ordered }: { key: string[]; columns: Record<string, string> }): string[] {
    const definition = define(ordered, { key });
    const { results } = decodeAll(definition, pack(rows.map((own) => message(own))), limits);
    return results.map(({ changes }) => jsonWriter(definition.columns)(changes[0].row));
  }

  /** The first columns that can be in a key, and whose values are short enough for any index. */
  function keyFor(mode: Mode): string[] {
    const fit = all.filter(
      ({ type, values }) => !typeObstacle(type, true, { engine, mode }) && values.every((it) => it.length < 300),
    );
    return ['id', ...fit.slice(0, KEYS).map(({ name }) => name)];
  }
  return { columns, row, exported, keyFor };
}

const SAMPLES = new Map<Engine, ReturnType<typeof sample>>();

async function roundTrip(project: Project, engine: Engine, modes: Mode[]): Promise<void> {
  if (!SAMPLES.has(engine)) SAMPLES.set(engine, sample(engine));
  const { columns, row, exported, keyFor } = SAMPLES.get(engine)!;
  const rows = Array.from({ length: ROWS }, (_, r) => row(r, r));
  const url = project.settings[engine];
  const pipeline = (mode: Mode) => ({
    from: { file: `${engine}.jsonl` },
    format: 'debezium-json',
    changelog: 'retract',
    key: keyFor(mode),
    // In the order of a canonical row.
    columns: { ...Object.fromEntries(keyFor(mode).map((name) => [name, ''])), ...columns },
    into: { engine, table: mode, mode },
    audit: url && { source: { [engine]: url, query: `SELECT * FROM ${mode}_live` } },
  });
  project.configure(Object.fromEntries(modes.map((mode) => [mode, pipeline(mode)])));
  await inProcess(project, async (trueup) => {
    const steps = [
      { lines: rows.map((own) => `{"after":${own},"op":"c"}`), live: rows },
      {
        lines: rows
          .slice(1)
          .map((own, r) => (r % 2 ? `{"before":${own},"op":"d"}` : `{"before":${own},"after":${row(r + 1, r)},"op":"u"}`)),
        live: [rows[0], ...rows.slice(1).flatMap((_, r) => (r % 2 ? [] : row(r + 1, r)))],
      },
    ];
    for (const { lines, live } of steps) {
      project.append(`${engine}.jsonl`, lines);
      for (const mode of modes) {
        expect(await trueup.run(mode)).toMatchObject({ deadLetters: 0 });
        expect(await trueup.rows(mode)).toEqual(exported(live, pipeline(mode)).sort());
      }
    }
    for (const mode of modes) {
      if (url && engine === 'clickhouse' && mode === 'sign') {
        // A large table's parts have a file for each part of a nested column, named after it.
        await project.query(engine, `ALTER TABLE ${mode} MODIFY SETTING min_bytes_for_wide_part = 0, fsync_part_directory = 0`);
        await project.query(engine, `OPTIMIZE TABLE ${mode} FINAL`);
      }
      expect(await trueup.audit(mode)).toMatchObject({ verdict: 'match' });
    }
  });
}

describe('random values of random types come back as they went in, can be retracted, and match in an audit', () => {
  test.skipIf(!HAS_DATABASES).each(ENGINES)('in both modes of %s', async (engine) => {
    const project = await Project.onServers();
    const database = new URL(project.settings.postgres ?? '').pathname.slice(1);
    for (const setting of [
      `TimeZone = 'Asia/Kathmandu'`,
      `IntervalStyle = sql_standard`,
      `DateStyle = 'SQL, DMY'`,
      'array_nulls = off',
    ]) {
      await project.query('postgres', `ALTER DATABASE "${database}" SET ${setting}`);
    }
    await roundTrip(project, engine, MODES);
  });

  test('in the embedded engines', async ({ skip }) => {
    skip((await whyNoChdb()) !== undefined, 'chdb is not installed');
    const project = new Project();
    await roundTrip(project, 'clickhouse', ['sign']);
    await roundTrip(project, 'postgres', ['upsert']);
  });
});
