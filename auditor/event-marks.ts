/** The rows that are stored for events: as they are, or where lateness matters, after their marks. */
import { copyBytes } from '../changelog/bytes.js';
import { IS_NULL, splitColumns } from '../changelog/cells/split.js';
import { Changes, indexes } from '../changelog/changes.js';
import type { Column } from '../changelog/pipeline.js';
import { HASH_WORDS, hashRows } from '../changelog/row-hash.js';
import { NULL_CELL } from '../changelog/row.js';
import { cellMs } from '../changelog/window.js';
import { MARKS } from '../store/events-table.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Feed, OnEvent } from './events-input.js';

/** A BIGINT beyond the years 1 to 9999 is no time in milliseconds. */
const [FIRST_MS, LAST_MS] = [Date.parse('0001-01-01T00:00Z'), Date.parse('9999-12-31T23:59:59.999Z')];

/** What a load makes of the events that it has decoded. */
export interface Intake {
  readonly onEvent?: OnEvent;
  /** Gives a step's rows, and what else belongs in its transaction. It raises `highest`, which is committed with them. */
  take(
    events: Changes,
    highest: Map<number, number>,
    inputName: string,
  ): Promise<{ rows: Changes; log?(sql: Sql): Promise<void> }>;
}

export function storedColumns({ columns, time, isLate }: Feed): readonly Column[] {
  if (time === undefined) return columns;
  const bigints = (...names: string[]): Column[] =>
    names.map((name) => ({ name, type: { kind: 'integer', bits: 64, nullable: name !== MARKS.hash } }));
  return isLate ? bigints(MARKS.hash, MARKS.time) : [...bigints(MARKS.hash, MARKS.time, MARKS.seen), ...columns];
}

/** Gives an event's hash, as a cell, and its time if it has one. An object for each of a step's events would swell the heap. */
export function marksOf({ columns, time }: Feed, events: Changes): (i: number) => { hash: string; timeMs?: number } {
  const place = columns.findIndex(({ name }) => name === time);
  const nextColumn = splitColumns(events, indexes(events.count));
  for (let c = 0; c < place; c++) nextColumn();
  const { bytes, starts, ends } = nextColumn();
  const hashes = hashRows(events, 'row');
  return (i) => {
    const ms = starts[i] === IS_NULL ? NaN : cellMs(bytes.u8.toString('latin1', starts[i], ends[i]), columns[place].type);
    const hash = (BigInt(hashes[i * HASH_WORDS]) << 32n) | BigInt(hashes[i * HASH_WORDS + 1] >>> 0);
    return { hash: hash.toString(), timeMs: ms >= FIRST_MS && ms <= LAST_MS ? ms : undefined };
  };
}

export function eventIntake(feed: Feed): Intake {
  if (feed.time === undefined) return { take: (rows) => Promise.resolve({ rows }) };
  const partitions: number[] = [];
  const rows = new Changes();
  return {
    onEvent: (messages, i) => void partitions.push(messages.partitions[i]),
    take(events, highest) {
      rows.count = 0;
      const marksAt = marksOf(feed, events);
      for (let i = 0; i < events.count; i++) {
        const { hash, timeMs } = marksAt(i);
        if (timeMs !== undefined && timeMs > (highest.get(partitions[i]) ?? -Infinity)) highest.set(partitions[i], timeMs);
        const marks = `${hash}\t${timeMs ?? NULL_CELL}\t${highest.get(partitions[i]) ?? NULL_CELL}\t`;
        const [start, end] = [events.starts[i], events.starts[i + 1]];
        rows.reserve(marks.length + end - start);
        const at = rows.byteLength + rows.bytes.u8.write(marks, rows.byteLength, 'latin1');
        const rowEnd = copyBytes(events.bytes, start, end, rows.bytes, at);
        rows.push(rowEnd, rowEnd, events.widths[i] + 3, 1);
      }
      partitions.length = 0;
      return Promise.resolve({ rows });
    },
  };
}
