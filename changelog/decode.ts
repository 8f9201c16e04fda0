import { avroFormat } from './avro/avro-format.js';
import { BadRecord } from './bad-record.js';
import { Bytes } from './bytes.js';
import type { Changes } from './changes.js';
import { deadLetter, type DeadLetter } from './dead-letter.js';
import { JsonFormat } from './formats/json-format.js';
import type { MessageFormat, Observer, Surprise } from './formats/message-format.js';
import type { Messages } from './messages.js';
import type { Definition, Limits } from './pipeline.js';
import { streamsFormat } from './streams/streams-format.js';
import { textFormat } from './text/text-format.js';

/** A message that cannot be applied as it stands, with the dead letter that it becomes unless its surprise is dealt with. */
export interface Remark extends DeadLetter {
  readonly surprise?: Surprise;
}

/** Appends the changes of message `i`: all of them, or else none, and then it returns a dead letter with no surprise. */
export type Decode = (messages: Messages, i: number, into: Changes) => Remark | undefined;

const SURPRISES: Record<Surprise, string> = {
  truncate: 'is a truncate, which can only be applied in its turn',
  partial:
    'has a placeholder for a value that did not change, and no such value is stored for its key. ' +
    'Set REPLICA IDENTITY FULL on the source table, and have the row written again',
};

/** Far more than any column's name, and little enough for an index. */
const MAX_NAME_LENGTH = 300;

/** A field's name is input like any other, and the ledger stores it as text. */
function storableName(name: string): string {
  const short = name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH)}…` : name;
  return short.replace(/[\0\p{Surrogate}]/gu, '\ufffd');
}

function formatOf(definition: Definition, limits: Limits, observer: Observer): MessageFormat {
  const { format } = definition;
  switch (format.type) {
    case 'flink-print':
    case 'action-csv':
    case 'change-csv':
      return textFormat(format, definition, limits, observer);
    case 'kafka-streams':
      return streamsFormat(format, definition, limits, observer);
    case 'avro':
    case 'debezium-avro':
      return avroFormat(format, definition, limits, observer);
    default:
      return new JsonFormat(format, definition, limits, observer);
  }
}

export function createDecoder(definition: Definition, limits: Limits, observer?: Observer): Decode {
  const format = formatOf(definition, limits, {
    onUnknownField: (name) => observer?.onUnknownField(storableName(name)),
    onTable: (name, isKept) => observer?.onTable?.(storableName(name), isKept),
  });
  let bytes = Bytes.ofSize(0);
  return (messages, i, into) => {
    const unreadable = messages.unreadable?.get(i);
    if (unreadable !== undefined) return { ...deadLetter(messages, i, new BadRecord(unreadable), []), isRaw: true };
    if (bytes.u8 !== messages.bytes) bytes = new Bytes(messages.bytes);
    const { count } = into;
    try {
      const surprise = format.decode(bytes, messages, i, into);
      if (!surprise) return undefined;
      return { ...deadLetter(messages, i, new BadRecord(SURPRISES[surprise]), format.keyPatterns(bytes)), surprise };
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      into.count = count;
      return deadLetter(messages, i, error, format.keyPatterns(bytes));
    }
  };
}
