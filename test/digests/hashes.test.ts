import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellType } from '../../changelog/column-type.js';
import { rowColumns } from '../../changelog/pipeline.js';
import { parseType } from '../../changelog/type-parser.js';
import { asCell } from '../../store/clickhouse/columns.js';
import { clickHouseRelation } from '../../store/clickhouse/relation.js';
import { readFold } from '../../store/ledger/fold-summary.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { cell } from '../../store/postgres/columns.js';
import { integerKeyHash, keyHashOf } from '../../store/postgres/key-hash.js';
import { literal } from '../../store/postgres/quote.js';
import { tableRelation } from '../../store/postgres/relation.js';
import { typedHash, type Value } from '../../store/postgres/typed-hash.js';
import { BUCKET_BITS } from '../../store/relation.js';
import { asRendered } from '../../store/source-columns.js';
import { anyNestedType, anyScalarType, valueFor } from '../changelog/any-values.js';
import { decodeAll, define, message, pack } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, POSTGRES, Project } from '../product/project.js';
import { queryPostgres } from '../servers/index.js';
import { keyHash, linesOf, portableDigests } from './plain.js';

const ROWS = 60;

const heldAs = (type: string, held: string, value: string): Value => {
  const column = { name: '', type: parseType(type) };
  const typed = `(${value})::${held}`;
  return { type: column.type, cell: cell(asRendered(column).type, typed, false), held: { type: held, value: typed } };
};
const inFold = (type: string, text: string | null): Value => ({
  type: parseType(type),
  cell: `(${text === null ? 'NULL' : literal(text)}::text)`,
});

async function hashesOf(rows: Value[][], url = POSTGRES): Promise<bigint[]> {
  const list = rows.map((values) => `${typedHash(values)}::text`);
  const [{ hashes }] = await queryPostgres<{ hashes: string[] }>(url, `SELECT ARRAY[${list.join()}] AS hashes`);
  return hashes.map(BigInt);
}

describe.skipIf(!HAS_DATABASES)('hashes', () => {
  test('a key has one bucket in both engines, whether it is read as text or as a number', async () => {
    const numbers = [0n, -1n, 2n ** 31n - 1n, 1n - 2n ** 31n, 2n ** 63n - 1n, -(2n ** 63n)];
    numbers.push(...fc.sample(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), { seed, numRuns: 50 }));
    const texts = [
      '',
      '-',
      '007',
      '-0',
      '+7',
      '1.5',
      '1e3',
      ' 7',
      '7N',
      '7\t\\N',
      '\\N',
      '7\t8',
      'é',
      '٣',
      '9'.repeat(20),
      '9'.repeat(21),
    ];
    const keys = [...new Set([...texts, ...numbers.map(String)])];
    const given = `unnest(ARRAY[${keys.map(literal).join()}]) AS given (key)`;
    const ofText = await queryPostgres<{ hash: number }>(POSTGRES, `SELECT ${keyHashOf('key')} AS hash FROM ${given}`);
    expect(ofText.map(({ hash }) => hash)).toEqual(keys.map(keyHash));
    const typed = `unnest('{${numbers.join()},NULL}'::bigint[]) AS given (n)`;
    const ofNumber = await queryPostgres<{ hash: number }>(POSTGRES, `SELECT ${integerKeyHash('n')} AS hash FROM ${typed}`);
    expect(ofNumber.map(({ hash }) => hash)).toEqual([...numbers.map(String), '\\N'].map(keyHash));

    await inProcess((await Project.onServers()).configure({ p: pipelineOf({ id: 'INT' }) }), async ({ context }) => {
      const from = `(SELECT unhex(arrayJoin([${keys.map((key) => `'${Buffer.from(key).toString('hex')}'`).join()}])) AS k)`;
      const columns = define({ k: 'STRING' }).columns.map(asCell);
      const relation = clickHouseRelation(await context.stores.clickhouse(), {
        columns,
        keyWidth: 0,
        valueOf: () => 'k',
        count: '-3',
        from,
      });
      const expected = portableDigests(new Map(keys.map((key) => [key, -3])), 0, BUCKET_BITS);
      expect(linesOf(await relation.digests({ dialect: 'portable', bits: BUCKET_BITS }))).toEqual(linesOf(expected));
    });
  });

  const pipelineOf = (columns: object) => ({
    ...{ from: { file: 'in.jsonl' }, format: 'json', changelog: 'retract', key: ['id'], columns },
    into: { engine: 'postgres', table: 'p' },
  });

  test('random values of random types have one typed hash for each cell, in the table and in the fold', async () => {
    const types = [
      ...fc.sample(anyScalarType, { seed, numRuns: 50, unbiased: true }),
      ...fc.sample(anyNestedType(2), { seed, numRuns: 5, unbiased: true }),
    ].map(spellType);
    const values = types.map((type, c) => {
      const texts = fc.sample(valueFor(parseType(type)), { seed: seed + c, numRuns: 2 * ROWS, unbiased: true });
      const { results } = decodeAll(define({ v: type }), pack(texts.map((text) => message(`{"v":${text}}`))));
      return texts.filter((_, r) => !results[r].letter);
    });
    const used = types.flatMap((_, c) => (values[c].length > 0 ? c : []));
    const project = await Project.onServers();
    project.configure({ p: pipelineOf({ id: 'INT', ...Object.fromEntries(used.map((c) => [`c${c}`, types[c]])) }) });
    const row = (r: number) => `{"id":${r},${used.map((c) => `"c${c}":${values[c][r % values[c].length]}`).join()}}`;
    project.append(
      'in.jsonl',
      Array.from({ length: ROWS }, (_, r) => row(r)),
    );

    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: ROWS });
      await (
        await trueup.context.stores.ledger()
      ).transaction({ isPatient: true }, async (sql) => {
        const entry = await requireEntry(sql, 'p');
        const [table, fold] = [await tableRelation(sql, entry.address, entry.definition), (await readFold(sql, entry)).relation];
        const request = { dialect: 'typed', bits: BUCKET_BITS } as const;
        expect(linesOf(await table.digests(request))).toEqual(linesOf(await fold.digests(request)));

        for (const { name, type } of rowColumns(entry.definition)) {
          const [found] = await sql.query<{ type: string }>(`SELECT pg_typeof(${name})::text AS type FROM p LIMIT 1`);
          const value = { type, cell: cell(type, `t.${name}`, false), held: { type: found.type, value: `t.${name}` } };
          const [{ cells, hashes }] = await sql.query<{ cells: number; hashes: number }>(
            `SELECT count(DISTINCT coalesce(${value.cell}, E'\\\\N')) AS cells, count(DISTINCT ${typedHash([value])}) AS hashes FROM p t`,
          );
          expect(hashes, spellType(type)).toBe(cells);
        }
      });
    });
  });

  const TIME = `'2026-03-01 10:00:00.123457'`;
  const [PLAIN, ZONED] = ['timestamp without time zone', 'timestamp with time zone'];
  /** A type, the type that holds it, a value, its cell, and cells that some shortcut would take for it. */
  const LOOKALIKES: [string, string, string, string | null | undefined, ...(string | null)[]][] = [
    ['BIGINT', 'bigint', '1', '1', '4294967296', '-1', '-2', '8589934595', '\\U', null],
    ['BIGINT', 'smallint', '-1', '-1', '4294967295', '0'],
    ['BIGINT', 'bigint', 'NULL', null, '0', '\\U'],
    ['BIGINT', 'numeric', '7.00', '7', '70000'],
    ['BIGINT', 'numeric', '7.4', undefined, '7'],
    ['BIGINT', 'numeric', '18446744073709551623', undefined, '7', '9223372036854775807'],
    ['INT', 'numeric', `'NaN'`, undefined, '0', null],
    ['DECIMAL(20,4)', 'numeric', '1.50', '1.5', '-1.5', '15000', '0.00015', '15'],
    ['DECIMAL(20,4)', 'integer', '0', '0', null, '-1'],
    ['DECIMAL(20,4)', 'numeric', `'NaN'`, undefined, '0', null],
    ['DOUBLE', 'double precision', `'-0'`, '8000000000000000', '0000000000000000'],
    ['STRING', 'text', `''`, '', null, ' '],
    ['STRING', 'text', 'NULL', null, '', '\\\\N'],
    ['STRING', 'text', literal('\\U'), '\\\\U', '\\U'],
    ['STRING', 'text', literal('a\\0'), 'a\\\\0', 'a\\0'],
    ['STRING', 'character varying', literal('\\t\t\\b\\\n\r'), '\\\\t\\t\\\\b\\\\\\n\\r', '\\t\\t\\\\b\\\\\\n\\r'],
    ['STRING', 'integer', '12', '12', '12 '],
    ['TIMESTAMP(9)', PLAIN, TIME, '2026-03-01 10:00:00.123457', '2026-03-01 10:00:00.1234567', '\\U'],
    ['TIMESTAMP(6)', PLAIN, `'2000-01-01 00:00:00.000001'`, '2000-01-01 00:00:00.000001', '2000-01-01 01:11:34.967296'],
    ['TIMESTAMP(6)', PLAIN, `'2026-03-01 BC'`, undefined, '2026-03-01 00:00:00'],
    ['TIMESTAMP(6)', PLAIN, `'infinity'`, undefined, null],
    ['TIMESTAMP_LTZ(6)', ZONED, `'2026-03-01 12:00+02'`, '2026-03-01 10:00:00', '2026-03-01 12:00:00'],
  ];

  test.each(LOOKALIKES)('%s held as %s: %s has the hash of its own cell only', async (type, held, value, own, ...others) => {
    const cells = [...others, ...(own === undefined ? [] : [own])];
    const [hash, ...ofCells] = await hashesOf([[heldAs(type, held, value)], ...cells.map((text) => [inFold(type, text)])]);
    expect(cells.filter((_, c) => ofCells[c] === hash)).toEqual(own === undefined ? [] : [own]);
  });

  test.each([
    ['INT', '1', '2'],
    ['DECIMAL(20,4)', '1', '10000'],
    ['STRING', '', null],
  ])('values of %s do not cancel when two columns or two rows swap them', async (type, a, b) => {
    const rows = [
      [a, a],
      [b, b],
      [a, b],
      [b, a],
    ].map((row) => row.map((text) => inFold(type, text)));
    const [aa, bb, ab, ba] = await hashesOf(rows);
    expect(new Set([aa, bb, ab, ba]).size).toBe(4);
    expect(BigInt.asIntN(64, aa + bb)).not.toBe(BigInt.asIntN(64, ab + ba));
  });

  test('text has one hash in any encoding and collation, and the same bytes in another encoding do not', async () => {
    const { postgres: url = '' } = (await Project.onServers()).settings;
    await queryPostgres(
      POSTGRES,
      `CREATE DATABASE ${new URL(url).pathname.slice(1)}_l ENCODING LATIN1 LOCALE 'C' TEMPLATE template0`,
    );
    await queryPostgres(url, `CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)`);
    const [wanted, loose] = await hashesOf([[inFold('STRING', 'é')], [heldAs('STRING', 'text', `'é' COLLATE loose`)]], url);
    const inLatin = await hashesOf(
      ['chr(233)', 'chr(195) || chr(169)'].map((it) => [heldAs('STRING', 'text', it)]),
      `${url}_l`,
    );
    expect([loose, ...inLatin].map((hash) => hash === wanted)).toEqual([true, true, false]);
  });
});
