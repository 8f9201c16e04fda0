import { expect, test } from 'vitest';
import type { Reading } from '../../changelog/reading/reading.js';
import { define, message, outcomes } from './decoding.js';
import { columnOf } from './reading.js';

const inserts = [{ v: 'varbinary(8)' }, undefined, null].map((mysqlType) =>
  message(JSON.stringify({ data: [{ v: 'user_123' }], mysqlType, type: 'INSERT' })),
);
const read = (reading?: Reading) =>
  outcomes(define({}, { format: { type: 'canal-json' }, columns: [columnOf('BYTES', reading)] }), [
    ...inserts,
    ...inserts,
  ]).flat();
const [LATIN, BASE64] = [`+${btoa('user_123')}`, '+user/123'];

test("Canal's bytes are Latin-1, and Flink's are base64", () => {
  expect(read()).toEqual([LATIN, BASE64, BASE64, LATIN, BASE64, BASE64]);
});

test("the user's encoding wins", () => {
  expect(new Set(read({ as: 'base64' }))).toEqual(new Set([BASE64]));
});
