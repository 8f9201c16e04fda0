import { expect } from 'vitest';
import type { Column } from '../../changelog/pipeline.js';
import type { Reading } from '../../changelog/reading/reading.js';
import { parseType } from '../../changelog/type-parser.js';
import { POSTGRES, decodeAll, define, message, pack } from './decoding.js';

export const columnOf = (type: string, read?: Reading): Column => ({ name: 'v', type: parseType(type), ...(read && { read }) });

/** What the decoder makes of a JSON value in the column `v`. */
export function outcomeOf(column: Column, json: string | Buffer, limits = POSTGRES): { cell: string } | { reason: string } {
  const row = Buffer.concat([Buffer.from('{"v":'), Buffer.from(json), Buffer.from('}')]);
  // The second copy meets the skeleton that the first one left.
  const { results } = decodeAll(define({}, { columns: [column] }), pack([message(row), message(row), message(row)]), limits);
  const [first, ...others] = results.map(({ letter, changes }) =>
    letter ? { reason: letter.reason } : { cell: changes[0].row },
  );
  expect(others).toEqual([first, first]);
  return first;
}

/** The value must land as its standard spelling does in a column with no reading. */
export function expectRead(column: Column, json: string, standard: string, limits = POSTGRES): void {
  const expected = outcomeOf({ name: 'v', type: column.type }, standard, limits);
  expect(expected).toHaveProperty('cell');
  expect(outcomeOf(column, json, limits)).toEqual(expected);
}

export function reasonOf(column: Column, json: string | Buffer, limits = POSTGRES): string {
  const outcome = outcomeOf(column, json, limits);
  if ('cell' in outcome) throw new Error(`The value landed as ${outcome.cell}.`);
  return outcome.reason;
}
