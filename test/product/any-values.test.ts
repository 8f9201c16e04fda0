/** The engines get values in binary. Each server is its own witness here: it must print the cells that went in. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellType, type ColumnType } from '../../changelog/column-type.js';
import { jsonWriter } from '../../changelog/row.js';
import { anyType, valueFor } from '../changelog/any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack, POSTGRES } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { inProcess } from './in-process.js';
import { ENGINES, HAS_DATABASES, Project } from './project.js';

const [COLUMNS, ROWS] = [120, 300];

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

describe.skipIf(!HAS_DATABASES)('random values of random types', () => {
  test.each(ENGINES)('come back from %s as they went in, and can be retracted', async (engine) => {
    const limits = engine === 'postgres' ? POSTGRES : CLICKHOUSE;
    const types = fc.sample(anyType, { seed, numRuns: COLUMNS, unbiased: true });
    const values = types.map((type, c) => {
      const texts = fc.sample(anyValue(type), { seed: seed + c, numRuns: ROWS * 2, unbiased: true });
      const { results } = decodeAll(define({ v: spellType(type) }), pack(texts.map((text) => message(`{"v":${text}}`))), limits);
      return texts.filter((_, r) => !results[r].letter);
    });
    const columns = { id: 'INT', ...Object.fromEntries(types.map((type, c) => [`c${c}`, spellType(type)])) };
    const rows = Array.from(
      { length: ROWS },
      (_, r) => `{"id":${r},${values.map((own, c) => `"c${c}":${own[r % own.length]}`).join()}}`,
    );
    const definition = define(columns);
    const { results } = decodeAll(definition, pack(rows.map((row) => message(row))), limits);
    const expected = results.map(({ changes }) => jsonWriter(definition.columns)(changes[0].row));

    const pipeline = { from: { file: 'in.jsonl' }, format: 'debezium-json', changelog: 'retract', key: ['id'], columns };
    const project = (await Project.onServers()).configure({ p: { ...pipeline, into: { engine, table: 'p' } } });
    await inProcess(project, async (trueup) => {
      project.append(
        'in.jsonl',
        rows.map((row) => `{"after":${row},"op":"c"}`),
      );
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(expected.toSorted());
      project.append(
        'in.jsonl',
        rows.slice(1).map((row) => `{"before":${row},"op":"d"}`),
      );
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual([expected[0]]);
    });
  });
});
