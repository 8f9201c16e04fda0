/** What is added to a fold, and how a statement is given it. */
import { allRows, Changes } from '../../changelog/changes.js';
import { bigintArray, intArray, rowArray } from '../postgres/arrays.js';
import { keyHashOf } from '../postgres/key-hash.js';

/** Changes in the order in which they were read. The arrays run alongside, and a retract changelog does not need them. */
export class FoldInput {
  readonly changes = new Changes();
  readonly partitions: number[] = [];
  readonly offsets: number[] = [];
  readonly times: number[] = [];
  /** Breaks a tie between two partitions' times. */
  readonly arrivals: number[] = [];
  readonly arePartial: number[] = [];

  /** Says of the changes since the last call which record they came from. */
  place(partition: number, offset: number, time: number, arrival: number, isPartial: boolean): void {
    while (this.partitions.length < this.changes.count) {
      this.partitions.push(partition);
      this.offsets.push(offset);
      this.times.push(time);
      this.arrivals.push(arrival);
      this.arePartial.push(Number(isPartial));
    }
  }
}

export type Input = Omit<FoldInput, 'place'>;

/** One column of the changes: its name, the casts of its parameter, and its array. */
export type Field = readonly [name: string, type: string, values: Buffer];

export interface Given {
  /** What follows FROM. Beside its fields it has `key_hash`, and each change's `place` in the order. */
  readonly from: string;
  readonly parameters: readonly Buffer[];
}

/** That of a row which a restart of the fold took from the table. No record has it. */
export const NO_PARTITION = -1;

export const TEXTS = 'text[] COLLATE "C"';
export const RECORD = ['record_offset', 'record_time_ms', 'arrival', 'is_partial'];

export const idOf = (text: string): string => `substr(sha256(convert_to(${text}, 'UTF8')), 1, 16)`;

export function recordFields({ partitions, offsets, times, arrivals, arePartial }: Input): Field[] {
  return [
    ['partition', 'int[]', intArray(partitions)],
    ['record_offset', 'bigint[]', bigintArray(offsets)],
    ['record_time_ms', 'bigint[]', bigintArray(times)],
    ['arrival', 'bigint[]', bigintArray(arrivals)],
    ['is_partial', 'int[]::boolean[]', intArray(arePartial)],
  ];
}

/** With no further fields it has the columns of a retract changelog's fold, but for `id`. The first parameter is the keys. */
export function givenChanges(changes: Changes, more: readonly Field[]): Given {
  const rows = allRows(changes);
  const fields: Field[] = [
    ['key_text', TEXTS, rowArray(rows, 'key')],
    ['row_text', TEXTS, rowArray(rows, 'row')],
    ['width', 'int[]', intArray(changes.widths.subarray(0, changes.count))],
    ['count', 'int[]', intArray(changes.weights.subarray(0, changes.count))],
    ...more,
  ];
  return {
    from: `(SELECT ${keyHashOf('key_text')} AS key_hash, * FROM unnest(${fields.map(([, type], f) => `$${f + 1}::${type}`).join()})
      WITH ORDINALITY AS given (${fields.map(([name]) => name).join()}, place) OFFSET 0) change`,
    parameters: fields.map(([, , values]) => values),
  };
}
