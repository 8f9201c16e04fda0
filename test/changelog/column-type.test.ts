import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spellType, widens } from '../../changelog/column-type.js';
import { clickHouseWideningObstacle, typeObstacle } from '../../changelog/type-obstacles.js';
import { parseType } from '../../changelog/type-parser.js';
import { Refusal } from '../../runtime/faults.js';
import { anyNestedType, anyType, valueFor } from './any-values.js';
import { cellOf, CLICKHOUSE, POSTGRES } from './decoding.js';
import { seed } from './seed.js';

describe('a type', () => {
  test.each([
    ['string', { kind: 'string', nullable: true }],
    [' BigInt  not\tnull ', { kind: 'integer', bits: 64, nullable: false }],
    ['INTEGER NULL', { kind: 'integer', bits: 32, nullable: true }],
    ['FLOAT', { kind: 'float', bits: 32, nullable: true }],
    ['DOUBLE PRECISION', { kind: 'float', bits: 64, nullable: true }],
    ['DECIMAL', { kind: 'decimal', precision: 10, scale: 0, nullable: true }],
    ['DEC(5)', { kind: 'decimal', precision: 5, scale: 0, nullable: true }],
    ['NUMERIC ( 38 , 38 ) NOT NULL', { kind: 'decimal', precision: 38, scale: 38, nullable: false }],
    ['TIMESTAMP', { kind: 'timestamp', precision: 6, instant: false, nullable: true }],
    ['TIMESTAMP(0) WITHOUT TIME ZONE', { kind: 'timestamp', precision: 0, instant: false, nullable: true }],
    ['TIMESTAMP(9) WITH LOCAL TIME ZONE', { kind: 'timestamp', precision: 9, instant: true, nullable: true }],
    ['TIMESTAMP_LTZ(3)', { kind: 'timestamp', precision: 3, instant: true, nullable: true }],
  ])('spelled %j means what it does in Flink', (spelling, type) => {
    expect(parseType(spelling)).toEqual(type);
  });

  test.each([
    ['varchar', 'STRING'],
    ['VARCHAR(2147483647)', 'STRING'],
    ['CHARACTER VARYING (8)', 'VARCHAR(8)'],
    ['CHAR', 'CHAR(1)'],
    ['binary(16) not null', 'BINARY(16) NOT NULL'],
    ['VARBINARY(2147483647)', 'BYTES'],
    ['REAL', 'FLOAT'],
    ['TIME', 'TIME(0)'],
    ['TIME(3) WITHOUT TIME ZONE', 'TIME(3)'],
    ['TIMESTAMP(3) WITH TIME ZONE', 'TIMESTAMP_LTZ(3)'],
    ['INTERVAL YEAR(4)', 'INTERVAL YEAR TO MONTH'],
    ['interval month', 'INTERVAL YEAR TO MONTH'],
    ['INTERVAL DAY(2) TO SECOND(3) NOT NULL', 'INTERVAL DAY TO SECOND NOT NULL'],
    ['INTERVAL HOUR TO MINUTE', 'INTERVAL DAY TO SECOND'],
    ['int not null array array not null', 'ARRAY<ARRAY<INT NOT NULL>> NOT NULL'],
    ['STRING MULTISET', 'MULTISET<STRING>'],
    ['map<string not null,array<decimal(5,2)>>', 'MAP<STRING, ARRAY<DECIMAL(5,2)>>'],
    ["row(userId int 'it''s, >', `a ``b` row<date date> COMMENT 'x')", 'ROW<userId INT, `a ``b` ROW<date DATE>>'],
    ['ROW<\n  größe INT NOT NULL,\n  `null` TIME\n> ARRAY', 'ARRAY<ROW<`größe` INT NOT NULL, null TIME(0)>>'],
  ])('spelled %j is %s', (spelling, standard) => {
    expect(spellType(parseType(spelling))).toBe(standard);
  });

  test.each([
    ['DECIMAL(0)', 'needs a precision from 1 to 38'],
    ['DECIMAL(39,2)', 'needs a precision from 1 to 38'],
    ['DECIMAL(5,6)', 'a scale no greater than that'],
    ['TIMESTAMP(10)', 'needs a precision from 0 to 9'],
    ['DECIMAL(10', 'put a type that has a comma in quotes'],
    ['MAP<STRING', 'put a type that has a comma in quotes'],
    ['VARCHAR(0)', 'needs a length from 1'],
    ['TIME(10)', 'needs a precision from 0 to 9'],
    ['TIME WITH TIME ZONE', 'is not a supported type'],
    ['NULL', 'NULL is not a supported type'],
    ['VARIANT', 'VARIANT is not a supported type'],
    ["RAW('java.util.UUID', 'AAAA')", "RAW('java.util.UUID', 'AAAA') is not a supported type"],
    ['ARRAY<shop.Address>', 'is not a supported type, at "shop.Address>"'],
    ['ARRAY', 'is not a supported type'],
    ['ROW<>', 'is not a supported type'],
    ['ROW<a INT)', 'is not a supported type'],
    ['ROW<a INT, `a` INT>', 'has two fields named a'],
    ['ROW<`a\tb` INT>', 'has a control character'],
    ['MAP<ARRAY<INT>, INT>', 'has keys that are not scalar'],
    ['MULTISET<ROW<a INT>>', 'has keys that are not scalar'],
    ['TIMESTAMP_LTZ WITHOUT TIME ZONE', 'is not a supported type'],
    ['INT UNSIGNED', 'is not a supported type'],
    ['NOT NULL', 'is not a supported type'],
  ])('spelled %j is refused with "%s"', (spelling, reason) => {
    expect(() => parseType(spelling)).toThrow(Refusal);
    expect(() => parseType(spelling)).toThrow(reason);
  });

  test('is nested at most 16 deep, however that is spelled', () => {
    for (const nest of [
      (n: number) => `${'ARRAY<'.repeat(n)}INT${'>'.repeat(n)}`,
      (n: number) => `ROW<a INT${' ARRAY'.repeat(n - 1)}>`,
    ]) {
      expect(parseType(nest(16)).nullable).toBe(true);
      for (const depth of [17, 100_000]) expect(() => parseType(nest(depth))).toThrow('nested more than 16 deep');
    }
  });

  test.each([
    ['ARRAY<INT> NOT NULL', true, 'postgres', 'upsert', 'cannot be in the key of a Postgres upsert table'],
    ['ARRAY<INT>', true, 'postgres', 'sign', undefined],
    ['ARRAY<INT>', false, 'postgres', 'upsert', undefined],
    ['ARRAY<INT> NOT NULL', true, 'clickhouse', 'upsert', undefined],
    ['ROW<a ARRAY<INT>> NOT NULL', true, 'clickhouse', 'sign', 'cannot sort by'],
    ['ARRAY<ROW<`null` INT>>', false, 'clickhouse', 'sign', 'has a field named null'],
    ['MAP<INT, ROW<a INT, `a.null` INT>>', false, 'clickhouse', 'sign', 'has a field named a.null'],
    ['ROW<`a.b` INT, `a.c` INT>', false, 'clickhouse', 'sign', undefined],
  ] as const)('%s, as a key: %s, in a %s %s table meets the obstacle: %s', (type, isKey, engine, mode, obstacle) => {
    expect(typeObstacle(parseType(type), isKey, { engine, mode })).toEqual(obstacle && expect.stringContaining(obstacle));
  });

  test('that ClickHouse would take for a part of a Nested needs a name with no dot', () => {
    const obstacle = (type: string) => typeObstacle(parseType(type), false, { engine: 'clickhouse', mode: 'sign' }, 'a.b');
    expect(obstacle('ARRAY<INT> NOT NULL')).toContain('into.rename');
    expect(obstacle('ARRAY<INT>')).toBeUndefined();
  });

  test('is read back from its own spelling', () => {
    const property = fc.property(fc.oneof(anyType, anyNestedType(4)), (type) => {
      expect(parseType(spellType(type))).toEqual(type);
    });
    fc.assert(property, { seed, numRuns: 300 });
  });
});

describe('a widening', () => {
  test.each([
    ['TINYINT', 'SMALLINT'],
    ['INT NOT NULL', 'BIGINT NOT NULL'],
    ['STRING NOT NULL', 'STRING'],
    ['INT', 'DECIMAL(12,2)'],
    ['BIGINT', 'DECIMAL(19,0)'],
    ['DECIMAL(10,2)', 'DECIMAL(12,4)'],
    ['TIMESTAMP_LTZ(3)', 'TIMESTAMP_LTZ(6)'],
    ['TIME', 'TIME(3)'],
    ['CHAR(3)', 'VARCHAR(4)'],
    ['VARBINARY(8)', 'BYTES'],
    ['MULTISET<VARCHAR(3)>', 'MAP<STRING, BIGINT>'],
    ['ARRAY<ROW<a INT NOT NULL>>', 'ARRAY<ROW<a BIGINT>>'],
  ])('leads from %s to %s, and not back', (narrow, wide) => {
    expect(widens(parseType(narrow), parseType(wide))).toBe(true);
    expect(widens(parseType(wide), parseType(narrow))).toBe(false);
  });

  test.each([
    ['FLOAT', 'DOUBLE'],
    ['INT', 'DOUBLE'],
    ['INT', 'STRING'],
    ['INT', 'BIGINT NOT NULL'],
    ['BIGINT', 'DECIMAL(20,2)'],
    ['DECIMAL(10,2)', 'DECIMAL(10,4)'],
    ['DECIMAL(10,2)', 'DECIMAL(38,1)'],
    ['DATE', 'TIMESTAMP'],
    ['VARCHAR(3)', 'BYTES'],
    ['INTERVAL MONTH', 'INTERVAL DAY'],
    ['ARRAY<FLOAT>', 'ARRAY<DOUBLE>'],
    ['ROW<a INT>', 'ROW<b INT>'],
    ['ROW<a INT>', 'ROW<a INT, b INT>'],
    ['ROW<a INT>', 'ARRAY<INT>'],
    ['TIMESTAMP(3)', 'TIMESTAMP_LTZ(6)'],
  ])('does not lead from %s to %s', (from, to) => {
    expect(widens(parseType(from), parseType(to))).toBe(false);
  });

  test.each([
    ['TIMESTAMP(3)', 'TIMESTAMP(9)', 'fewer years'],
    ['ARRAY<TIMESTAMP(3)> NOT NULL', 'ARRAY<TIMESTAMP(9)> NOT NULL', 'fewer years'],
    ['ARRAY<INT>', 'ARRAY<BIGINT>', 'inside a Variant'],
    ['ARRAY<ARRAY<INT> NOT NULL> NOT NULL', 'ARRAY<ARRAY<INT>> NOT NULL', 'inside a Variant'],
  ])('from %s to %s is not for ClickHouse', (from, to, obstacle) => {
    expect(clickHouseWideningObstacle(parseType(from), parseType(to))).toContain(obstacle);
  });

  test('changes the cell of no value that fitted', () => {
    const types = fc.sample(anyType, { seed, numRuns: 200, unbiased: true });
    const cases = fc
      .constantFrom(...types)
      .chain((from) => fc.tuple(fc.constant(from), fc.constantFrom(...types.filter((to) => widens(from, to))), valueFor(from)));
    // Nanoseconds hold fewer years in ClickHouse, which is for evolve to refuse.
    const anyLimits = fc.constantFrom(POSTGRES, { ...CLICKHOUSE, lastNanosecondYear: CLICKHOUSE.lastYear });
    const property = fc.property(cases, anyLimits, ([from, to, json], limits) => {
      const cell = cellOf(spellType(from), json, limits);
      fc.pre(!/^(v:|The record) /.test(cell));
      expect(cellOf(spellType(to), json, limits)).toBe(cell);
    });
    fc.assert(property, { seed, numRuns: 2000, unbiased: true });
  });
});
