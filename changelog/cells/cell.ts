import { badValue } from '../bad-record.js';
import { Bytes, copyBytes } from '../bytes.js';
import { isNested, spellType, typeName, type ColumnType, type ScalarType } from '../column-type.js';
import { ARRAY, ESCAPED, FALSE, OBJECT, PLAIN, TRUE, tokenText } from '../json/tokens.js';
import type { Limits } from '../pipeline.js';
import { writeBase64 } from './base64.js';
import { exactRange, writeExact } from './exact.js';
import { writeFloat } from './float.js';
import { nestedCell } from './nested.js';
import { countCharacters, writeText } from './text.js';
import { timeRange, writeDate, writeTimeOfDay, writeTimestamp } from './time.js';

/**
 * Checks one value, which is not null, against its column, and writes its canonical cell at `at`. Returns where the cell
 * ends, or throws BadRecord. `kind` is one of json/tokens.ts.
 */
export type CellWriter = (kind: number, from: Bytes, start: number, end: number, to: Bytes, at: number) => number;

const BOOLEANS = new Bytes(Buffer.from('truefalse'));
const BOOLEAN_SPELLINGS = new Map(Object.entries({ true: true, 1: true, false: false, 0: false }));

/** true, false, 1 or 0, bare or as a string. Undefined for anything else. */
export function booleanOf(kind: number, bytes: Buffer, start: number, end: number): boolean | undefined {
  if (kind === TRUE || kind === FALSE) return kind === TRUE;
  return BOOLEAN_SPELLINGS.get(tokenText(bytes, kind, start, end).toLowerCase());
}

function readBoolean(kind: number, bytes: Buffer, start: number, end: number): boolean {
  const value = booleanOf(kind, bytes, start, end);
  if (value === undefined) throw badValue(bytes, start, end, 'is not true or false');
  return value;
}

function shortTextWriter(type: ScalarType, length: number, limits: Limits): CellWriter {
  return (kind, from, start, end, to, at) => {
    const last = writeText(limits, kind, from, start, end, to, at);
    const count = last - at > length ? countCharacters(to.u8, at, last) : 0;
    if (count <= length) return last;
    throw badValue(from.u8, start, end, `has ${count} characters, too many for ${typeName(type)}. Declare the column STRING`);
  };
}

function scalarWriter(type: ScalarType, isKey: boolean, limits: Limits): CellWriter {
  switch (type.kind) {
    case 'bytes':
      return (kind, from, start, end, to, at) => writeBase64(type, kind, from, start, end, to, at);
    case 'string':
      if (type.length !== undefined) return shortTextWriter(type, type.length, limits);
      return (kind, from, start, end, to, at) => writeText(limits, kind, from, start, end, to, at);
    case 'boolean':
      return (kind, from, start, end, to, at) =>
        readBoolean(kind, from.u8, start, end) ? copyBytes(BOOLEANS, 0, 4, to, at) : copyBytes(BOOLEANS, 4, 9, to, at);
    case 'integer':
    case 'interval':
    case 'decimal': {
      const range = exactRange(type);
      return (_, from, start, end, to, at) => writeExact(range, from, start, end, to, at);
    }
    case 'float': {
      const rule = { isSingle: type.bits === 32, isKey };
      return (_, from, start, end, to, at) => writeFloat(rule, from, start, end, to, at);
    }
    case 'date':
    case 'time':
    case 'timestamp': {
      const [range, write] = [
        timeRange(type, limits),
        { date: writeDate, time: writeTimeOfDay, timestamp: writeTimestamp }[type.kind],
      ];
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
  if (isNested(type)) return nestedCell(type, (scalar, isMapKey) => cellFor(scalar, isKey || isMapKey, limits));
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
