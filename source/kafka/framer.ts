import { Refusal } from '../../runtime/faults.js';
import { MAX_BATCH_BYTES } from './codecs.js';

const SIZE_BYTES = 4;
const TLS_ALERT = 0x1503;
/** The first answer only lists versions. Another protocol's greeting, read as a size, is far more than this. */
const MAX_FIRST_ANSWER_BYTES = 1 << 20;
/** A smaller answer gets memory of its own. */
const LARGE_BYTES = 64 << 10;

/**
 * Cuts a connection's bytes into answers. The socket reads straight into each answer's buffer: kafkajs would hold all its pieces
 * and then their copy, and keep the answer alive for as long as the connection is idle.
 */
export interface Framer {
  /** Where the next bytes are to be read. */
  space(): Buffer;
  /** Notes that so many were, and gives the answer if they end one. */
  take(count: number): Buffer | undefined;
  /** Lets a later answer overwrite the one that this is a part of. */
  recycle(part: Buffer): void;
}

/** Answers of up to about `usualBytes` share their memory. Fresh memory for each would keep the garbage collector busy. */
export function createFramer(address: string, usualBytes: number): Framer {
  const size = Buffer.alloc(SIZE_BYTES);
  const roomyBytes = usualBytes + LARGE_BYTES;
  const lent = new WeakSet<ArrayBufferLike>();
  const spare: ArrayBufferLike[] = [];
  // A broker sends its first batch whole, however few bytes were asked for.
  const mostBytes = roomyBytes + MAX_BATCH_BYTES;
  let target: Buffer = size;
  let filled = 0;
  let limit = MAX_FIRST_ANSWER_BYTES;

  function allocate(length: number): Buffer {
    if (length < LARGE_BYTES || length > roomyBytes) return Buffer.allocUnsafe(length);
    let memory = spare.pop();
    if (!memory || memory.byteLength < length) memory = Buffer.allocUnsafeSlow(Math.min(roomyBytes, 2 * length)).buffer;
    lent.add(memory);
    return Buffer.from(memory, 0, length);
  }

  function readLength(): number {
    const length = size.readInt32BE();
    if (length >= SIZE_BYTES && length <= limit) return length;
    if (limit === mostBytes && length < SIZE_BYTES) throw new Error(`an answer claims to have ${length} bytes`);
    if (limit === mostBytes) {
      throw new Refusal(
        `The broker at ${address} sent an answer of ${length >> 20} MiB, and a record batch may have ${MAX_BATCH_BYTES >> 20} MiB. ` +
          `Nothing was skipped. Have the producer write smaller messages, and start after this one.`,
      );
    }
    if (size.readUInt16BE() === TLS_ALERT) throw new Refusal(`The broker at ${address} expects TLS. Set kafka.tls: true.`);
    throw new Refusal(`${address} does not speak Kafka's protocol. Check the port in kafka.brokers.`);
  }

  return {
    space: () => target.subarray(filled),
    take(count) {
      filled += count;
      if (filled < target.length) return undefined;
      filled = 0;
      const answer = target === size ? undefined : target;
      target = answer ? size : allocate(readLength());
      limit = mostBytes;
      return answer;
    },
    recycle({ buffer }) {
      if (lent.delete(buffer)) spare.push(buffer);
    },
  };
}
