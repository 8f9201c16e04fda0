import type { BadRecord } from './bad-record.js';
import type { KeyPattern } from './formats/images.js';
import type { Messages } from './messages.js';
import type { Input } from './pipeline.js';

/** A rejected message, with all that is needed to find it and to try it again. */
export interface DeadLetter {
  readonly partition: number;
  readonly offset: number;
  readonly timestamp: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly column: string | null;
  readonly reason: string;
  readonly keyPatterns: readonly KeyPattern[];
  /** The source could not unwrap it, so its value is no message, and no fix of the pipeline makes it one. */
  readonly isRaw?: boolean;
}

/** "partition 2, offset 17", or "line 5". A line of a dump that could not be read has no partition. */
export function placeOf({ partition, offset }: Pick<DeadLetter, 'partition' | 'offset'>, input: Input['kind']): string {
  return input === 'file' || partition < 0 ? `line ${offset}` : `partition ${partition}, offset ${offset}`;
}

function copySpan({ bytes, spans }: Messages, at: number): Buffer | null {
  return spans[at] < 0 ? null : Buffer.from(bytes.subarray(spans[at], spans[at + 1]));
}

export function deadLetter(messages: Messages, i: number, fault: BadRecord, keyPatterns: KeyPattern[]): DeadLetter {
  return {
    partition: messages.partitions[i],
    offset: messages.offsets[i],
    timestamp: messages.timestamps[i],
    key: copySpan(messages, i * 4),
    value: copySpan(messages, i * 4 + 2),
    column: fault.column ?? null,
    reason: `${fault.column === undefined ? 'The record' : `${fault.column}:`} ${fault.message}.`,
    keyPatterns,
  };
}
