/** The lines that `kcat -J` prints. */
import { isUtf8 } from 'node:buffer';
import type { Messages } from '../../changelog/messages.js';
import type { Dump } from './progress.js';

const MAX_PARTITION = 2 ** 31 - 1;
const NOT_A_DUMP = 'is not a line of kcat -J';

type Content = Buffer | string | null;

interface Envelope {
  readonly topic: string | null;
  readonly partition: number;
  readonly offset: number;
  readonly ts: number;
  readonly key: Content;
  readonly payload: Content;
}

const isWhole = (value: unknown): value is number => Number.isSafeInteger(value);
const isText = (value: unknown): value is string | null => value === null || typeof value === 'string';

function parseObject(line: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(line);
    return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

/** The line's message, or else why it has none. */
function parseEnvelope(line: Buffer): Envelope | string {
  // kcat escapes only control characters, so a binary message's other bytes are in the line as they are.
  const isBinary = !isUtf8(line);
  const spelled = line.toString(isBinary ? 'latin1' : 'utf8');
  if (isBinary && /\\u(?!00[0-7])/.test(spelled.replaceAll('\\\\', ''))) {
    return `${NOT_A_DUMP}: it has both escaped characters and bytes that are not UTF-8`;
  }
  const fields = parseObject(spelled);
  if (!fields) return `${NOT_A_DUMP}: it is not a JSON object`;
  const { topic = null, partition, offset, ts = null, key = null, payload } = fields;
  if (!isWhole(partition) || partition < 0 || partition > MAX_PARTITION || !isWhole(offset) || offset < 0) {
    return `${NOT_A_DUMP}: it needs a "partition" and an "offset". For one message value a line, use from: { file }`;
  }
  if (ts !== null && !isWhole(ts)) return `${NOT_A_DUMP}: its "ts" is not a whole number`;
  if (!isText(topic)) return `${NOT_A_DUMP}: its "topic" is not text`;
  // With -s, kcat prints null for what it could not decode, and that is no tombstone.
  if (!isText(key) || !isText(payload) || 'key_error' in fields || 'payload_error' in fields) {
    return 'needs a "payload" and a "key" that are text or null. Dump the topic with kcat -J, and without -s';
  }
  // Encoding one would turn it into U+FFFD.
  if ([key, payload].some((text) => text !== null && /\p{Surrogate}/u.test(text))) return 'holds half of a surrogate pair';
  const contentOf = (text: string | null): Content => (isBinary && text !== null ? Buffer.from(text, 'latin1') : text);
  return { topic, partition, offset, ts: Math.max(0, ts ?? 0), key: contentOf(key), payload: contentOf(payload) };
}

/** Why a message cannot belong to the dump, if it cannot. */
function judgePlace({ topic, partition, offset }: Envelope, dump: Dump): string | undefined {
  if (topic !== null && dump.topic !== null && topic !== dump.topic) {
    return `is from topic ${JSON.stringify(topic)}, but the dump began with ${JSON.stringify(dump.topic)}. Dump one topic to a file`;
  }
  const first = dump.offsets.get(partition)?.[0] ?? 0;
  // It is no repeat, so skipping it would lose it.
  if (offset < first) return `has offset ${offset}, but partition ${partition} began at ${first}. Join dumps oldest first`;
  return undefined;
}

/** Turns lines into the messages that they describe, and notes them in `dump`. `onRepeat` hears of each line that is skipped. */
export function unwrapDump(lines: Messages, dump: Dump, onRepeat: (line: number) => void): Messages {
  // A key and a payload are never longer than the line that spells them.
  const bytes = Buffer.allocUnsafeSlow(lines.bytes.length);
  const spans = new Int32Array(lines.count * 4);
  const partitions = new Int32Array(lines.count);
  const offsets = new Float64Array(lines.count);
  const timestamps = new Float64Array(lines.count);
  const unreadable = new Map<number, string>();
  let [count, size] = [0, 0];

  function put(at: number, content: Content): void {
    spans[at] = content === null ? -1 : size;
    if (content !== null) size += typeof content === 'string' ? bytes.write(content, size) : content.copy(bytes, size);
    spans[at + 1] = content === null ? -1 : size;
  }

  function append(partition: number, offset: number, ts: number, key: Content, value: Content): void {
    put(count * 4, key);
    put(count * 4 + 2, value);
    partitions[count] = partition;
    offsets[count] = offset;
    timestamps[count++] = ts;
  }

  for (let i = 0; i < lines.count; i++) {
    const line = lines.bytes.subarray(lines.spans[i * 4 + 2], lines.spans[i * 4 + 3]);
    const parsed = lines.unreadable?.get(i) ?? parseEnvelope(line);
    const message = typeof parsed === 'string' ? parsed : (judgePlace(parsed, dump) ?? parsed);
    if (typeof message === 'string') {
      unreadable.set(count, message);
      append(-1, lines.offsets[i], 0, null, line);
      continue;
    }
    const { topic, partition, offset, ts, key, payload } = message;
    const [first, last] = dump.offsets.get(partition) ?? [offset, -1];
    dump.topic ??= topic;
    if (offset <= last) {
      onRepeat(lines.offsets[i]);
    } else {
      dump.offsets.set(partition, [first, offset]);
      append(partition, offset, ts, key, payload);
    }
  }

  return {
    bytes: bytes.subarray(0, size),
    count,
    spans: spans.subarray(0, count * 4),
    partitions: partitions.subarray(0, count),
    offsets: offsets.subarray(0, count),
    timestamps: timestamps.subarray(0, count),
    ...(unreadable.size > 0 && { unreadable }),
  };
}
