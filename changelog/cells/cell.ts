import { badValue } from '../bad-record.js';
import { Bytes, copyBytes } from '../bytes.js';
import { spellType, type ColumnType } from '../column-type.js';
import { ARRAY, ESCAPED, FALSE, OBJECT, PLAIN, TRUE, tokenText } from '../json/tokens.js';
import type { Limits } from '../pipeline.js';
import { exactRange, writeExact } from './exact.js';
import { writeFloat } from './float.js';
import { writeText } from './text.js';
import { timeRange, writeDate, writeTimestamp } from './time.js';

/**
 * Checks one value, which is not null, against its column, and writes its canonical cell at `at`. Returns where the cell
 * ends, or throws BadRecord. `kind` is one of json/tokens.ts.
 */
export type CellWriter = (kind: number, from: Bytes, start: number, end: number, to: Bytes, at: number) => number;

/** No cell, with its tab, is longer than its value by more than this: 1e37 has 38 digits. */
export const MAX_CELL_GROWTH = 48;

const BOOLEANS = new Bytes(Buffer.from('truefalse'));
const BOOLEAN_SPELLINGS = new Map(Object.entries({ true: true, 1: true, false: false, 0: false }));

/** true, false, 1 or 0, bare or as a string. Undefined for anything else. */
export function booleanOf(kind: number, bytes: Buffer, start: number, end: number): boolean | undefined {
  if (kind === TRUE || kind === FALSE) return kind === TRUE;
  return BOOLEAN_SPELLINGS.get(tokenText(bytes, kind, start, end).toLowerCase());
}

export function readBoolean(kind: number, bytes: Buffer, start: number, end: number): boolean {
  const value = booleanOf(kind, bytes, start, end);
  if (value === undefined) throw badValue(bytes, start, end, 'is not true or false');
  return value;
}

function scalarWriter(type: ColumnType, isKey: boolean, limits: Limits): CellWriter {
  switch (type.kind) {
    case 'string':
      return (kind, from, start, end, to, at) => writeText(limits, kind, from, start, end, to, at);
    case 'boolean':
      return (kind, from, start, end, to, at) =>
        readBoolean(kind, from.u8, start, end) ? copyBytes(BOOLEANS, 0, 4, to, at) : copyBytes(BOOLEANS, 4, 9, to, at);
    case 'integer':
    case 'decimal': {
      const range = exactRange(type);
      return (_, from, start, end, to, at) => writeExact(range, from, start, end, to, at);
    }
    case 'float': {
      const rule = { isSingle: type.bits === 32, isKey };
      return (_, from, start, end, to, at) => writeFloat(rule, from, start, end, to, at);
    }
    case 'date':
    case 'timestamp': {
      const [range, write] = [timeRange(type, limits), type.kind === 'date' ? writeDate : writeTimestamp];
      return (_, from, start, end, to, at) => write(range, from, start, end, to, at);
    }
  }
}

export interface Cell {
  /** For a number, a literal, or a string with no escape. */
  readonly writePlain: CellWriter;
  readonly writeAny: CellWriter;
  /** Where a cell can outgrow MAX_CELL_GROWTH, this gives it as a string, and is called in place of the writers. */
  readonly render?: (kind: number, from: Bytes, start: number, end: number) => string;
}

export function cellFor(type: ColumnType, isKey: boolean, limits: Limits): Cell {
  const writePlain = scalarWriter(type, isKey, limits);
  const writeAny: CellWriter = (kind, from, start, end, to, at) => {
    if (kind === OBJECT || kind === ARRAY) {
      throw badValue(from.u8, start, end, `is ${kind === OBJECT ? 'an object' : 'an array'}, not a ${spellType(type)}`);
    }
    if (kind !== ESCAPED || type.kind === 'string') return writePlain(kind, from, start, end, to, at);
    // Some writers escape even the + of a zone.
    const text = new Bytes(Buffer.from(tokenText(from.u8, kind, start, end)));
    return writePlain(PLAIN, text, 0, text.u8.length, to, at);
  };
  return { writePlain, writeAny };
}
