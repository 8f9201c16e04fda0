/** The JSON that the text formats hand over: Debezium's envelope around rows whose values are strings. */
import { BadRecord } from '../bad-record.js';
import type { Meaning } from '../format.js';
import type { Column, Definition } from '../pipeline.js';

/** A column, or a field that is none. */
export interface Slot {
  readonly name: string;
  /** The name in JSON, with its colon. */
  readonly label: string;
  readonly column?: Column;
  readonly isKey: boolean;
}

export function slotOf(name: string, { columns, key }: Definition): Slot {
  const column = columns.find((it) => it.name === name);
  return { name, label: `${JSON.stringify(name)}:`, column, isKey: key.includes(name) };
}

/** One line as it is being read. A value that cannot be read does not end that, so that the dead letter can name its key. */
export interface Line {
  /** If not, each of its characters stands for a byte. */
  readonly isUtf8: boolean;
  /** Whether it is at offset 0 of a partition. */
  readonly isFirst: boolean;
  fault?: BadRecord;
}

/** Gives a line as JSON, or undefined if it holds no record. `header` is the one that it is under. */
export type LineReader = (text: string, line: Line, header?: string) => string | undefined;

/** No scalar's cell takes it, so it matches any key. */
const UNREADABLE = '[[]]';

export function reject(line: Line, column: string, problem: string): string {
  line.fault ??= Object.assign(new BadRecord(problem), { column });
  return UNREADABLE;
}

export const envelope = (before: string, after: string, op: 'c' | 'd' | 'u'): string =>
  `{"op":"${op}","before":${before},"after":${after}}`;

export const changeOf = (action: Meaning, row: string): string =>
  action === 'add' ? envelope('null', row, 'c') : envelope(row, 'null', 'd');
