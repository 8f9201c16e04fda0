import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import type { Messages } from '../messages.js';
import type { KeyPattern } from './images.js';

/**
 * What a message means beyond the changes that were appended. After `truncate` there are none. After `partial` a row has
 * UNSENT_CELL in place of a value that the producer left out because it had not changed.
 */
export type Surprise = 'truncate' | 'partial';

/** A format's decoder. What it makes of a message must not depend on the ones before, since any may be the first that is read. */
export interface MessageFormat {
  /** Appends the changes of message `i`. `bytes` are those of `messages`. After a BadRecord, some may have been appended. */
  decode(bytes: Bytes, messages: Messages, i: number, into: Changes): Surprise | void;
  /** The keys that the message which was just decoded or rejected would change, as far as they can be told. */
  keyPatterns(bytes: Bytes): KeyPattern[];
}

/** What a decoder tells of its messages, beyond their changes. */
export interface Observer {
  /** A field of a row has a value but no column. As a rule it is told once. */
  onUnknownField(name: string): void;
  /** Messages name this source table, and unless it is kept they are skipped. As a rule each name is told once. */
  onTable?(name: string, isKept: boolean): void;
}
