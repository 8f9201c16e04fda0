/** The cells of ARRAY, MAP and ROW. While one is built a character stands for a byte, so that text sorts as it does in the engines. */
import { BadRecord, badValue, excerpt } from '../bad-record.js';
import { Bytes } from '../bytes.js';
import { isNested, typeName, type ColumnType, type NestedType, type ScalarType } from '../column-type.js';
import { ABSENT, ARRAY, ESCAPED, NULL, OBJECT, PLAIN, tokenText } from '../json/tokens.js';
import { checkJson, JsonCursor } from '../json/tree.js';
import { NULL_CELL } from '../row.js';
import type { Cell } from './cell.js';
import { MAX_CELL_GROWTH } from './exact.js';
import { checkUtf8 } from './text.js';

/** A few bytes can stand for a ROW of many NULLs, so the size of a message is no bound on that of its cell. */
export const MAX_NESTED_VALUES = 1_000_000;

export type ScalarCells = (type: ScalarType, isMapKey: boolean) => Cell;

interface Walk {
  readonly cursor: JsonCursor;
  /** The steps to the value that is being read. */
  readonly path: (string | number)[];
  values: number;
}

/** Reads the value at which the cursor stands, and leaves the cursor at its last token. */
type Reader = (walk: Walk) => string;

const SMALL = Bytes.ofSize(4096);

function count(walk: Walk, values: number): void {
  if ((walk.values += values) <= MAX_NESTED_VALUES) return;
  walk.path.length = 0;
  throw new BadRecord(`holds more than ${MAX_NESTED_VALUES} values. Have the job write them as rows`);
}

function misfit({ cursor }: Walk, type: ColumnType): BadRecord {
  const { kind, bytes, start, end } = cursor;
  const found = kind === ARRAY ? 'an array' : kind === OBJECT ? 'an object' : excerpt(bytes.u8, start, end);
  return new BadRecord(`has ${found} in place of ${typeName(type)}`);
}

function nullCell(type: ColumnType, how: string): string {
  if (type.nullable) return NULL_CELL;
  throw new BadRecord(`is ${how}, but is declared NOT NULL`);
}

function scalarReader(type: ScalarType, { writePlain, writeAny, render }: Cell): Reader {
  return ({ cursor }) => {
    const isContainer = cursor.kind === ARRAY || cursor.kind === OBJECT;
    if (isContainer) cursor.takeWhole();
    const { kind, bytes, start, end } = cursor;
    let cell: string;
    if (render) cell = Buffer.from(render(kind, bytes, start, end)).toString('latin1');
    else {
      const to = SMALL.withRoom(0, end - start + MAX_CELL_GROWTH);
      cell = to.u8.toString(
        'latin1',
        0,
        (isContainer || kind === ESCAPED ? writeAny : writePlain)(kind, bytes, start, end, to, 0),
      );
    }
    if (type.kind === 'string') return `"${cell.replaceAll('"', '\\"')}"`;
    return type.kind === 'bytes' ? `"${cell}"` : cell;
  };
}

function arrayReader(item: Reader): Reader {
  return (walk) => {
    const items: string[] = [];
    while (walk.cursor.next() !== ABSENT) {
      count(walk, 1);
      walk.path.push(items.length);
      items.push(item(walk));
      walk.path.pop();
    }
    return `[${items.join()}]`;
  };
}

/** Kafka Connect writes a map whose keys are not text as an array of pairs. */
function mapReader(type: NestedType, key: Reader, value: Reader): Reader {
  return (walk) => {
    const { cursor, path } = walk;
    const isPairs = cursor.kind === ARRAY;
    const entries = new Map<string, string>();
    const notAPair = (): BadRecord =>
      new BadRecord(`has an array in place of ${typeName(type)}, and not one of [key, value] pairs`);
    while (cursor.next() !== ABSENT) {
      count(walk, 2);
      if (isPairs && (cursor.kind !== ARRAY || cursor.next() === ABSENT)) throw notAPair();
      path.push(cursor.text());
      const own = key(walk);
      if (entries.has(own)) throw new BadRecord('has a key twice');
      if (cursor.next() === ABSENT) throw notAPair();
      entries.set(own, `${own},${value(walk)}`);
      if (isPairs && cursor.next() !== ABSENT) throw notAPair();
      path.pop();
    }
    return `[${[...entries.values()].sort().join()}]`;
  };
}

function rowReader({ fields }: NestedType & { kind: 'row' }, cellOf: ScalarCells): Reader {
  const places = new Map(fields.map(({ name }, f) => [name, f]));
  const readers = fields.map(({ type }) => readerOf(type, cellOf));
  return (walk) => {
    const { cursor, path } = walk;
    const cells: (string | undefined)[] = [];
    count(walk, fields.length);
    while (cursor.next() !== ABSENT) {
      const name = cursor.text();
      const f = places.get(name);
      path.push(name);
      const isNull = cursor.next() === NULL;
      if (f === undefined) {
        // Dropping it would alter the value.
        if (!isNull) throw new BadRecord('has a field that its ROW lacks. Add the field to the type');
      } else if (cells[f] === undefined) cells[f] = readers[f](walk);
      else throw new BadRecord('has a field twice');
      path.pop();
    }
    const all = fields.map(({ name, type }, f) => {
      if (cells[f] === undefined && !type.nullable) path.push(name);
      return cells[f] ?? nullCell(type, 'missing');
    });
    return `[${all.join()}]`;
  };
}

function valueReader(type: ColumnType, cellOf: ScalarCells, isMapKey: boolean): Reader {
  if (!isNested(type)) return scalarReader(type, cellOf(type, isMapKey));
  if (type.kind === 'row') return rowReader(type, cellOf);
  if (type.kind === 'array') return arrayReader(readerOf(type.item, cellOf));
  return mapReader(type, readerOf(type.key, cellOf, true), readerOf(type.value, cellOf));
}

function readerOf(type: ColumnType, cellOf: ScalarCells, isMapKey = false): Reader {
  const read = valueReader(type, cellOf, isMapKey);
  const openings = isNested(type) ? { array: [ARRAY], map: [OBJECT, ARRAY], row: [OBJECT] }[type.kind] : undefined;
  return (walk) => {
    const { kind } = walk.cursor;
    if (kind === NULL) return nullCell(type, 'null');
    if (openings?.includes(kind) === false) throw misfit(walk, type);
    return read(walk);
  };
}

/** Text formats, and Debezium for a json or hstore column, give the JSON inside a string. */
function cursorAt(type: NestedType, kind: number, from: Bytes, start: number, end: number): JsonCursor {
  if (kind < PLAIN) return new JsonCursor(from, start, end);
  checkUtf8(kind, from.u8, start, end);
  const text = tokenText(from.u8, kind, start, end);
  if (!/^\s*[[{]/.test(text) || /\p{Surrogate}/u.test(text))
    throw badValue(from.u8, start, end, `is not JSON for ${typeName(type)}`);
  const json = new Bytes(Buffer.from(text));
  checkJson(json, 0, json.u8.length);
  return new JsonCursor(json, 0, json.u8.length);
}

const showStep = (step: string | number): string => `[${JSON.stringify(typeof step === 'string' ? step.slice(0, 60) : step)}]`;

/** `cellOf` gives the cell of each scalar inside. */
export function nestedCell(type: NestedType, cellOf: ScalarCells): Required<Cell> {
  const read = readerOf(type, cellOf);
  function render(kind: number, from: Bytes, start: number, end: number): string {
    const walk: Walk = { cursor: cursorAt(type, kind, from, start, end), path: [], values: 0 };
    walk.cursor.next();
    try {
      const cell = read(walk);
      return /[\x80-\xff]/.test(cell) ? Buffer.from(cell, 'latin1').toString() : cell;
    } catch (error) {
      if (error instanceof BadRecord && walk.path.length > 0) error.message += ` (at ${walk.path.map(showStep).join('')})`;
      throw error;
    }
  }
  function write(): never {
    throw new Error('A nested cell has no bound on its size, so it can only be rendered');
  }
  return { render, writePlain: write, writeAny: write };
}
