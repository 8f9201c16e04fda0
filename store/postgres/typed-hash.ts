/**
 * A row's hash from its values as Postgres holds them, which takes a quarter of the time that rendering it and MD5 do. A row in a
 * table or a source has the hash of a row in the fold if they have the same cells, and otherwise only by chance.
 */
import { createHash } from 'node:crypto';
import { isNested, type ColumnType } from '../../changelog/column-type.js';
import { NULL_CELL, UNSENT_CELL } from '../../changelog/row.js';
import { literal } from './quote.js';

/** The SQL for one column of a row. */
export interface Value {
  readonly type: ColumnType;
  /** It may be NULL for NULL. */
  readonly cell: string;
  /** What the cell is rendered from, and its type as `regtype` spells it. The fold has only cells, which the decoder has checked. */
  readonly held?: { readonly type: string; readonly value: string };
}

/** How to get a value of the column's own type, and when there is none. */
interface Reading {
  readonly value: string;
  readonly isNull: string;
  readonly isStray?: string;
}

export const INTEGER_TYPES = ['smallint', 'integer', 'bigint'];
const TEXT_TYPES = ['text', 'character varying', 'uuid'];
const LONGEST_TIMESTAMP = '2026-01-01 00:00:00.000000'.length;

export const timestampType = (instant: boolean): string => `timestamp ${instant ? 'with' : 'without'} time zone`;

const seedOf = (name: string): string => `'${createHash('md5').update(name).digest().readBigInt64BE()}'::bigint`;
const replace = (text: string, [from, to]: string[]): string => `replace(${text}, ${literal(from)}, ${literal(to)})`;

/** The hash of bytea cannot be called by its name. That of an array of one is 31 more. */
const ofBytes = (bytes: string, seed: string): string => `(hash_array_extended(ARRAY[${bytes}], ${seed}) - 31)`;
const ofUtf8 = (text: string, seed: string): string => ofBytes(`convert_to(${text}, 'UTF8')`, seed);
const ofStoredText = (text: string, seed: string): string => `hashtextextended(${text} COLLATE "C", ${seed})`;

function readText(cell: string): Reading {
  // Once an escaped backslash is out of the way, every backslash begins an escape.
  const marked = replace(cell, ['\\\\', '\\b']);
  const text = [
    ['\\t', '\t'],
    ['\\n', '\n'],
    ['\\r', '\r'],
    ['\\b', '\\'],
  ].reduce(replace, marked);
  return {
    value: `CASE WHEN strpos(${cell}, ${literal('\\')}) = 0 THEN ${cell} ELSE ${text} END`,
    isNull: `${cell} IS NULL`,
    // ClickHouse takes a NUL, which no text of Postgres has.
    isStray: `${cell} = ${literal(UNSENT_CELL)} OR strpos(${marked}, ${literal('\\0')}) > 0`,
  };
}

function readCell(type: ColumnType, cell: string): Reading {
  const [isNull, isUnsent] = [`${cell} IS NULL`, `${cell} = ${literal(UNSENT_CELL)}`];
  if (type.kind !== 'timestamp')
    return { value: `${cell}::${type.kind === 'integer' ? 'bigint' : 'numeric'}`, isNull, isStray: isUnsent };
  const value = `(${cell}${type.instant ? ` || '+00'` : ''})::${timestampType(type.instant)}`;
  // Postgres would round nanoseconds, and so find them equal to another time.
  return { value, isNull, isStray: `${isUnsent} OR length(${cell}) > ${LONGEST_TIMESTAMP}` };
}

/** Undefined where the column is held in a type that none of its values has. */
function read({ type, cell, held }: Value): Reading | undefined {
  if (type.kind === 'string' && !TEXT_TYPES.includes(held?.type ?? '')) return readText(cell);
  if (!held) return readCell(type, cell);
  const { value } = held;
  const isNull = `${value} IS NULL`;
  if (type.kind === 'string') return { value: `${value}::text`, isNull };
  if (type.kind === 'timestamp') return held.type === timestampType(type.instant) ? { value, isNull } : undefined;
  if (held.type !== 'numeric' && !INTEGER_TYPES.includes(held.type)) return undefined;
  if (type.kind === 'decimal') return { value: `${value}::numeric`, isNull };
  const isStray = `${value} <> trunc(${value}) OR ${value} NOT BETWEEN ${-(2n ** 63n)} AND ${2n ** 63n - 1n}`;
  return { value: `${value}::bigint`, isNull, ...(held.type === 'numeric' && { isStray }) };
}

function ofValue(type: ColumnType, value: string, seed: string): string {
  switch (type.kind) {
    // hashint8 folds the high half into the low one, so the seed takes it too.
    case 'integer':
      return `hashint8extended(${value}, ${seed} # (${value} >> 32))`;
    // hash_numeric leaves out the sign.
    case 'decimal':
      return `hashint4extended(numeric_cmp(${value}, 0), hash_numeric_extended(${value}, ${seed}))`;
    // timestamp_hash is hashint8.
    case 'timestamp':
      return ofBytes(`${type.instant ? 'timestamptz' : 'timestamp'}_send(${value})`, seed);
    // Two encodings may store different texts as the same bytes.
    default:
      return `CASE WHEN (SELECT getdatabaseencoding() = 'UTF8') THEN ${ofStoredText(`(${value})`, seed)} ELSE ${ofUtf8(value, seed)} END`;
  }
}

function ofColumn(column: Value, c: number): string {
  const { type } = column;
  const [seed, cell] = [seedOf(`value ${c}`), `coalesce(${column.cell}, ${literal(NULL_CELL)})`];
  if (isNested(type)) return ofUtf8(cell, seed);
  // The others' cells are ASCII. Their own hashes would take -0 for 0, and a month for 30 days.
  if (!['integer', 'decimal', 'timestamp', 'string'].includes(type.kind)) return ofStoredText(cell, seed);
  const [reading, ofStray] = [read(column), ofUtf8(cell, seedOf(`stray ${c}`))];
  if (!reading) return ofStray;
  const { value, isNull, isStray } = reading;
  return `CASE WHEN ${isNull} THEN ${seedOf(`null ${c}`)} ${isStray ? `WHEN ${isStray} THEN ${ofStray}` : ''}
    ELSE ${ofValue(type, value, seed)} END`;
}

/** Each column has a seed of its own. Without the last hash, values that two rows had swapped could cancel in a sum. */
export function typedHash(values: readonly Value[]): string {
  return `hashint4extended(0, ${values.map(ofColumn).join(' # ')})`;
}
