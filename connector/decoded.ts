/** Decoded messages that can still be told apart, so that a batch can end after any of them. */
import type { Changes } from '../changelog/changes.js';
import type { DeadLetter } from '../changelog/dead-letter.js';
import type { Decode, Remark } from '../changelog/decode.js';
import type { Messages } from '../changelog/messages.js';
import { LETTER_BYTES } from '../store/ledger/dead-letters.js';

export interface Decoded {
  /** Message m has the changes from `bounds[m]` to `bounds[m + 1]`, counted from the first message's. */
  readonly bounds: Int32Array;
  /** Each message's own, which in a dump is not its chunk's. */
  readonly partitions: Int32Array;
  /** Their record times, if those are measured. */
  readonly times?: Float64Array;
  readonly remarks: readonly { readonly message: number; readonly letter: Remark }[];
}

export const NO_MESSAGES: Decoded = { bounds: new Int32Array(1), partitions: new Int32Array(0), remarks: [] };

export const letterBytes = ({ key, value }: DeadLetter): number => LETTER_BYTES + (key?.length ?? 0) + (value?.length ?? 0);

/** The record times of `earlier`, and then those of the messages. */
export function timesAfter({ times }: Decoded, { timestamps }: Messages): Float64Array {
  if (!times) return timestamps;
  const all = new Float64Array(times.length + timestamps.length);
  all.set(times);
  all.set(timestamps, times.length);
  return all;
}

/** Adds messages to `earlier`, whose changes are the last of `changes`, from `first`. If decoding throws, those go too. */
export function decodeAfter(earlier: Decoded, messages: Messages, decode: Decode, changes: Changes, first: number): Decoded {
  const before = earlier.partitions.length;
  const bounds = new Int32Array(before + messages.count + 1);
  const remarks = [...earlier.remarks];
  bounds.set(earlier.bounds);
  let { partitions } = messages;
  if (before > 0) {
    partitions = new Int32Array(before + messages.count);
    partitions.set(earlier.partitions);
    partitions.set(messages.partitions, before);
  }
  try {
    for (let i = 0; i < messages.count; i++) {
      const letter = decode(messages, i, changes);
      if (letter) remarks.push({ message: before + i, letter });
      bounds[before + i + 1] = changes.count - first;
    }
  } catch (error) {
    changes.count = first;
    throw error;
  }
  return { bounds, partitions, remarks };
}

export function messagesFrom({ bounds, partitions, times, remarks }: Decoded, start: number): Decoded {
  if (start === partitions.length) return NO_MESSAGES;
  return {
    bounds: bounds.subarray(start).map((bound) => bound - bounds[start]),
    partitions: partitions.slice(start),
    times: times?.slice(start),
    remarks: remarks
      .filter(({ message }) => message >= start)
      .map(({ message, letter }) => ({ message: message - start, letter })),
  };
}

/** Appends the rows from `first` on. */
export function appendRows(from: Changes, first: number, to: Changes): void {
  const { starts, keyEnds, widths, weights } = from;
  const shift = to.byteLength - starts[first];
  to.reserve(from.byteLength - starts[first]);
  from.bytes.u8.copy(to.bytes.u8, to.byteLength, starts[first], from.byteLength);
  for (let i = first; i < from.count; i++) {
    to.reserve(0);
    to.push(keyEnds[i] + shift, starts[i + 1] + shift, widths[i], weights[i]);
  }
}
