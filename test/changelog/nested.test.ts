import { describe, expect, test } from 'vitest';
import { Bytes } from '../../changelog/bytes.js';
import { readTree } from '../../changelog/json/tree.js';
import { cellJson } from '../../changelog/row-json.js';
import { parseType } from '../../changelog/type-parser.js';
import { cellOf, CLICKHOUSE } from './decoding.js';

describe('a value', () => {
  test.each([
    ['VARCHAR(2)', '"😀\\n"', '😀\\n'],
    ['BYTES', '"-_8"', '+/8='],
    ['BYTES', '"\\/w=="', '/w=='],
    ['TIME', '"10:00"', '10:00:00'],
    ['TIME(9)', '"10:00:00.1234567"', '10:00:00.123456'],
    ['INTERVAL DAY', '"1E+3"', '1000'],
    ['ARRAY<STRING>', '["a\\"\\t", null, ""]', '["a\\"\\t",\\N,""]'],
    ['ARRAY<DECIMAL(5,2)>', '"[1E+2, 0.50]"', '[100,0.5]'],
    ['MAP<STRING, INT>', '{"😀":1,"\\uffff":2,"a":null}', '["a",\\N,"\uffff",2,"😀",1]'],
    ['MAP<INT, BOOLEAN>', '[[2,true],[10,0]]', '[10,false,2,true]'],
    ['ROW<a INT, b ROW<c INT>>', '{"b":{},"other":null}', '[\\N,[\\N]]'],
  ])('of %s that is written %s has the cell %s', (type, json, cell) => {
    expect(cellOf(type, json)).toBe(cell);
  });

  test.each([
    ['VARCHAR(2)', '"abc"', 'has 3 characters, too many for VARCHAR(2). Declare the column STRING'],
    ['BINARY(1)', '"AAA="', 'has 2 bytes, too many for BINARY(1)'],
    ['BYTES', '"AA==AA=="', 'is not base64'],
    ['BYTES', '1234', 'is not base64'],
    ['TIME', '"24:00:00"', 'is not a time of day'],
    ['TIME', '"10:00:00.5"', 'has more digits of a second than TIME(0) keeps'],
    ['INTERVAL MONTH', '2147483648', 'is out of range for INTERVAL YEAR TO MONTH'],
    ['ARRAY<INT>', '{}', 'has an object in place of ARRAY<INT>'],
    ['ARRAY<INT>', '"1;2"', 'is not JSON for ARRAY<INT>'],
    ['ARRAY<INT>', '"[1,"', 'is not valid JSON'],
    ['ARRAY<INT>', '[1,[2]]', '"[2]" is an array, not a INT (at [1])'],
    ['ARRAY<ROW<n TINYINT>>', '[{"n":1},{"n":300}]', '"300" is out of range for TINYINT (at [1]["n"])'],
    ['ARRAY<INT NOT NULL>', '[null]', 'is null, but is declared NOT NULL (at [0])'],
    ['ARRAY<STRING>', '["\\u0000"]', 'has a NUL character'],
    ['ROW<n INT NOT NULL>', '{}', 'is missing, but is declared NOT NULL (at ["n"])'],
    ['ROW<n INT>', '{"N":1}', 'has a field that its ROW lacks. Add the field to the type (at ["N"])'],
    ['ROW<n INT>', '{"n":1,"n":1}', 'has a field twice'],
    ['MAP<INT, INT>', '{"1":1,"01":1}', 'has a key twice (at ["01"])'],
    ['MAP<DOUBLE, INT>', '{"0":1,"-0.0":1}', 'has a key twice'],
    ['MAP<INT, INT>', '[[1,2,3]]', 'not one of [key, value] pairs'],
    ['MULTISET<STRING>', '{"a":null}', 'is null, but is declared NOT NULL'],
  ])('of %s that is written %s is refused: %s', (type, json, reason) => {
    expect(cellOf(type, json)).toContain(reason);
  });

  test('may hold a million values, of which a ROW has one for each field', () => {
    const type = `ARRAY<ROW<${Array.from({ length: 999 }, (_, f) => `f${f} INT`).join()}>>`;
    const rows = (count: number) => `[${Array(count).fill('{}').join()}]`;
    expect(cellOf(type, rows(1000))).toHaveLength(1000 * (999 * 3 + 2) + 1);
    expect(cellOf(type, rows(1_000_000))).toContain('holds more than 1000000 values');
  });

  test.each(['BIGINT', 'DECIMAL(38,2)', 'FLOAT', 'DOUBLE', 'INTERVAL DAY'])('of %s is never worked out if it is vast', (type) => {
    const many = '7'.repeat(4 << 20);
    for (const json of ['1e999999999', `1e${many}`]) expect(cellOf(type, json)).toContain('is out of range');
    expect(cellOf(type, '1e-999999999')).toMatch(/is out of range|more digits after the point/);
    // The last is nearly halfway between two floats, where every digit would count.
    for (const json of [many, `0.${many}`, `16777217.${'0'.repeat(1000)}${many}`]) {
      expect(cellOf(type, json, CLICKHOUSE)).toContain('has more than 1000 significant digits');
    }
  });
});

test('export writes a nested cell with its fields by name, and what an engine could not render as text', () => {
  const type = parseType('ROW<n BIGINT, m MAP<INT, BYTES>, xs ARRAY<ARRAY<TIME(3)>>>');
  expect(cellJson('[1,[10,"",2,\\N],[[10:00:00.5],[],?"{\\"a\\": [1, 2]}"]]', type)).toBe(
    '{"n":"1","m":{"10":"","2":null},"xs":[["10:00:00.500"],[],"{\\"a\\": [1, 2]}"]}',
  );
});

test('a JSON tree keeps numbers as they were written, and fields that share a name', () => {
  const tree = (text: string) => readTree(new Bytes(Buffer.from(text)));
  expect(tree(' {"a": [9007199254740993, 1E+2, true], "\\u0061": "]\\"", "b": null}')).toMatchObject({
    fields: [
      ['a', { start: 7, end: 37, items: [{ text: '9007199254740993' }, { kind: 'number', text: '1E+2' }, { kind: 'boolean' }] }],
      ['a', { kind: 'string', text: ']"' }],
      ['b', { kind: 'null' }],
    ],
  });
  expect(() => tree('[1 2]')).toThrow('is not valid JSON');
});
