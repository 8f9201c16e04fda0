import { Refusal } from '../runtime/faults.js';
import type { ColumnType, Nested, RowField, Scalar, ScalarType } from './column-type.js';

const MAX_DECIMAL_DIGITS = 38;
const MAX_SECOND_DIGITS = 9;
const MAX_LENGTH = 2 ** 31 - 1;
export const MAX_NESTING = 16;

const COUNT: ColumnType = { kind: 'integer', bits: 32, nullable: false };
const SUPPORTED =
  'STRING, CHAR(n), VARCHAR(n), BYTES, BINARY(n), VARBINARY(n), BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, ' +
  'DECIMAL(p,s), DATE, TIME(p), TIMESTAMP(p), TIMESTAMP_LTZ(p), INTERVAL, ARRAY<t>, MAP<k, v>, MULTISET<t> or ROW<name t, ...>';

/** The groups of a pattern. One that took no part is undefined. */
type Found = readonly (string | undefined)[];

function sized(kind: 'string' | 'bytes', isFixed: boolean, [text, digits]: Found): Scalar {
  // Flink's SQL parser takes a VARCHAR with no length for a STRING.
  const length = Number(digits ?? (isFixed ? 1 : MAX_LENGTH));
  if (length < 1 || length > MAX_LENGTH) throw new Refusal(`${text} needs a length from 1 to ${MAX_LENGTH}`);
  return length === MAX_LENGTH ? { kind } : { kind, length, ...(isFixed && { isFixed }) };
}

function decimal([text, digits = '10', fraction = '0']: Found): Scalar {
  const [precision, scale] = [Number(digits), Number(fraction)];
  if (precision >= 1 && precision <= MAX_DECIMAL_DIGITS && scale <= precision) return { kind: 'decimal', precision, scale };
  throw new Refusal(`${text} needs a precision from 1 to ${MAX_DECIMAL_DIGITS}, and a scale no greater than that`);
}

function secondDigits([text, digits]: Found, byDefault: number): number {
  const precision = Number(digits ?? byDefault);
  if (precision <= MAX_SECOND_DIGITS) return precision;
  throw new Refusal(`${text} needs a precision from 0 to ${MAX_SECOND_DIGITS}`);
}

const timestamp = (instant: boolean) => (found: Found) =>
  ({ kind: 'timestamp', precision: secondDigits(found, 6), instant }) as const;

/** In these patterns a space stands for any white space, and # for a number in brackets that may be left out. */
const SCALARS = Object.entries<Scalar | ((found: Found) => Scalar)>({
  STRING: { kind: 'string' },
  BYTES: { kind: 'bytes' },
  '(?:VARCHAR|CHAR(?:ACTER)? VARYING)#': (found) => sized('string', false, found),
  'CHAR(?:ACTER)?#': (found) => sized('string', true, found),
  '(?:VARBINARY|BINARY VARYING)#': (found) => sized('bytes', false, found),
  'BINARY#': (found) => sized('bytes', true, found),
  BOOLEAN: { kind: 'boolean' },
  DATE: { kind: 'date' },
  TINYINT: { kind: 'integer', bits: 8 },
  SMALLINT: { kind: 'integer', bits: 16 },
  'INT(?:EGER)?': { kind: 'integer', bits: 32 },
  BIGINT: { kind: 'integer', bits: 64 },
  'FLOAT|REAL': { kind: 'float', bits: 32 },
  'DOUBLE(?: PRECISION)?': { kind: 'float', bits: 64 },
  [String.raw`(?:DECIMAL|DEC|NUMERIC)(?:\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?`]: decimal,
  'TIME#(?: WITHOUT TIME ZONE)?': (found) => ({ kind: 'time', precision: secondDigits(found, 0) }),
  'TIMESTAMP_LTZ#(?: WITH LOCAL TIME ZONE)?': timestamp(true),
  'TIMESTAMP# WITH(?: LOCAL)? TIME ZONE': timestamp(true),
  'TIMESTAMP#(?: WITHOUT TIME ZONE)?': timestamp(false),
  'INTERVAL (?:YEAR#(?: TO MONTH)?|MONTH#)': { kind: 'interval', unit: 'months' },
  'INTERVAL (?:DAY#(?: TO (?:HOUR|MINUTE|SECOND#))?|HOUR#(?: TO (?:MINUTE|SECOND#))?|MINUTE#(?: TO SECOND#)?|SECOND#)': {
    kind: 'interval',
    unit: 'millis',
  },
}).map(([words, make]) => {
  const source = words.replaceAll(' ', String.raw`\s+`).replaceAll('#', String.raw`(?:\s*\(\s*(\d+)\s*\))?`);
  return [new RegExp(String.raw`^(?:${source})(?!\w|\s*\()`, 'i'), make] as const;
});

function depthOf(type: Scalar | Nested): number {
  if (type.kind === 'row') return 1 + type.fields.reduce((most, field) => Math.max(most, depthOf(field.type)), 0);
  return type.kind === 'array' ? 1 + depthOf(type.item) : type.kind === 'map' ? 1 + depthOf(type.value) : 0;
}

/** Reads a Flink SQL type, such as `DECIMAL(10,2) NOT NULL` or `ARRAY<ROW<id INT, name STRING>>`. */
export function parseType(spelling: string): ColumnType {
  const whole = spelling.trim();
  let rest = whole;
  const tooDeep = (): Refusal => new Refusal(`The type is nested more than ${MAX_NESTING} deep. Flatten it in the job`);

  function take(pattern: RegExp): Found | undefined {
    const found = pattern.exec(rest) ?? undefined;
    if (found) rest = rest.slice(found[0].length).trimStart();
    return found;
  }

  function unsupported(): Refusal {
    // In `{ total: DECIMAL(10,2) }` YAML ends the value at the comma.
    if (whole.split(/[(<]/).length > whole.split(/[)>]/).length) {
      return new Refusal(`${whole} is cut short. Inside { }, put a type that has a comma in quotes`);
    }
    const where = rest === whole || rest === '' ? '' : `, at "${rest}"`;
    return new Refusal(`${whole.replace(/\s+/g, ' ')} is not a supported type${where}. Use ${SUPPORTED}`);
  }

  function need(pattern: RegExp): Found {
    const found = take(pattern);
    if (!found) throw unsupported();
    return found;
  }

  function map(key: ColumnType, value: ColumnType): Nested & { kind: 'map' } {
    if (depthOf(key) > 0)
      throw new Refusal(`${whole} has keys that are not scalar, which JSON cannot write. Use an ARRAY of ROW`);
    return { kind: 'map', key: { ...(key as ScalarType), nullable: false }, value };
  }

  const collection = (word: string | undefined, item: ColumnType): Nested =>
    word?.toUpperCase() === 'ARRAY' ? { kind: 'array', item } : { ...map(item, COUNT), isMultiset: true };

  function row(depth: number): Nested {
    const fields = new Map<string, RowField>();
    do {
      const [bare = '', quoted] = need(/^(?:`((?:[^`]|``)+)`|[\p{L}_$][\p{L}\p{N}_$]*)/u);
      const name = quoted?.replaceAll('``', '`') ?? bare;
      if (fields.has(name)) throw new Refusal(`${whole} has two fields named ${name}`);
      if (/[\p{Cc}\p{Cs}]/u.test(name))
        throw new Refusal(`The field ${JSON.stringify(name)} has a control character in its name`);
      fields.set(name, { name, type: type(depth) });
      take(/^(?:COMMENT\s*)?'(?:[^']|'')*'/i);
    } while (take(/^,/));
    return { kind: 'row', fields: [...fields.values()] };
  }

  function bare(depth: number): Scalar | Nested {
    const [, word, opening] = take(/^(ARRAY|MULTISET|MAP|ROW)\s*(<|(?<=ROW\s*)\()/i) ?? [];
    if (word === undefined) {
      for (const [pattern, make] of SCALARS) {
        const found = take(pattern);
        if (found) return typeof make === 'function' ? make(found) : make;
      }
      throw unsupported();
    }
    if (depth >= MAX_NESTING) throw tooDeep();
    let nested: Nested;
    if (/^ROW$/i.test(word)) nested = row(depth + 1);
    else {
      const first = type(depth + 1);
      nested = /^MAP$/i.test(word) ? (need(/^,/), map(first, type(depth + 1))) : collection(word, first);
    }
    need(opening === '<' ? /^>/ : /^\)/);
    return nested;
  }

  function type(depth: number): ColumnType {
    for (let read = bare(depth); ;) {
      if (depth + depthOf(read) > MAX_NESTING) throw tooDeep();
      const full = { ...read, nullable: !take(/^(NOT\s+)?NULL\b/i)?.[1] };
      const suffix = take(/^(?:ARRAY|MULTISET)\b/i);
      if (!suffix) return full;
      read = collection(suffix[0], full);
    }
  }

  const parsed = type(0);
  need(/^$/);
  return parsed;
}
