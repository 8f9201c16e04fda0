import { BadRecord } from '../bad-record.js';
import { Bytes } from '../bytes.js';
import type { Messages } from '../messages.js';
import type { JsonFormat } from './json-format.js';
import type { MessageFormat } from './message-format.js';

/** No UTF-16 code unit takes more as UTF-8. */
const MAX_UNIT_BYTES = 3;

/** A message as JSON text. A null value is a tombstone. */
export interface Transcript {
  readonly key: string | null;
  readonly value: string | null;
  /** The message is rejected for this. Its key and value hold what could be read, which may tell the keys that it touches. */
  readonly fault?: BadRecord;
}

/** Writes message `i` as JSON, or throws BadRecord. */
export type Transcode = (bytes: Bytes, messages: Messages, i: number) => Transcript | 'skip';

/** A format whose messages are handed to `json`, so that types, keys and the kinds of changelog have one meaning. */
export function transcoded(json: JsonFormat, transcode: Transcode): MessageFormat {
  let scratch = Bytes.ofSize(0);
  let isHandedOver = false;
  const spans = new Int32Array(4);
  const zero = new Float64Array(1);
  const one = { bytes: scratch.u8, count: 1, spans, partitions: new Int32Array(1), offsets: zero, timestamps: zero };

  function put(span: number, text: string | null, at: number): number {
    const end = text === null ? at : at + scratch.u8.write(text, at);
    spans[span] = text === null ? -1 : at;
    spans[span + 1] = text === null ? -1 : end;
    return end;
  }

  return {
    decode(bytes, messages, i, into) {
      isHandedOver = false;
      const transcript = transcode(bytes, messages, i);
      if (transcript === 'skip') return;
      const { key, value, fault } = transcript;
      scratch = scratch.withRoom(0, ((key?.length ?? 0) + (value?.length ?? 0)) * MAX_UNIT_BYTES);
      one.bytes = scratch.u8;
      put(2, value, put(0, key, 0));
      isHandedOver = true;
      if (!fault) return json.decode(scratch, one, 0, into);
      try {
        json.decode(scratch, one, 0, into);
      } catch (error) {
        if (!(error instanceof BadRecord)) throw error;
      }
      throw fault;
    },

    // Otherwise `json` would answer for the message before.
    keyPatterns: () => (isHandedOver ? json.keyPatterns(scratch) : []),
  };
}
