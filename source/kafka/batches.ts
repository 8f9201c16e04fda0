import { crc32c } from '@node-rs/crc32';
import type { Messages } from '../../changelog/messages.js';
import { messageOf, Refusal } from '../../runtime/faults.js';
import { decompress } from './codecs.js';
import { Malformed, MIN_RECORD_BYTES, walkRecords, type Body } from './records.js';

/** A run ends with the batch that takes it past this size. */
const RUN_BYTES = 1 << 20;

// Where a record batch's header keeps each field.
const LENGTH = 8;
const LEADER_EPOCH = 12;
const MAGIC = 16;
const CRC = 17;
const ATTRIBUTES = 21;
const LAST_OFFSET_DELTA = 23;
const BASE_TIMESTAMP = 27;
const MAX_TIMESTAMP = 35;
const PRODUCER_ID = 43;
const COUNT = 57;
const HEADER_BYTES = 61;

const CODEC = 0x07;
const APPEND_TIME = 0x08;
const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;
const ABORT_MARKER = 0;

/** A batch that cannot be read. It may have been damaged on its way, so it is fetched again before this is believed. */
export class Unreadable extends Refusal {}

export interface AbortedTransaction {
  readonly producerId: bigint;
  readonly firstOffset: number;
}

/** What a fetch returned for one partition, and the offsets that are wanted of it. */
export interface Slice {
  readonly topic: string;
  readonly partition: number;
  readonly from: number;
  readonly to: number;
  readonly records: Buffer;
  readonly aborted: readonly AbortedTransaction[];
}

/** How far some batches reach: the next offset, and the leader epoch of the record before it or -1. */
export interface Reach {
  readonly offset: number;
  readonly epoch: number;
}

export interface Outline extends Reach {
  /** How many bytes are whole batches that begin before `to`. */
  readonly size: number;
  readonly codecs: ReadonlySet<number>;
}

/** The leader epoch of the records from an offset on. */
export type Epochs = [from: number, epoch: number][];

export interface Run extends Reach {
  readonly epochs: Epochs;
  readonly hasGaps: boolean;
  readonly from: number;
  readonly messages: Messages;
}

const int64 = (bytes: Buffer, at: number): number => bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);

/** Reads only the batches' headers and checksums, so that the next fetch can leave before any record is unpacked. */
export function outline(slice: Slice): Outline {
  const { records, to } = slice;
  const codecs = new Set<number>();
  let offset = slice.from;
  let epoch = -1;
  let size = 0;
  while (size + MAGIC < records.length && offset < to) {
    const end = size + LEADER_EPOCH + records.readInt32BE(size + LENGTH);
    // The broker cuts its answer at a number of bytes, wherever that falls.
    if (end > records.length) break;
    const fault = faultOf(slice, size, end, offset);
    if (fault && size === 0) throw fault;
    // What came before it is sound, and the next fetch gets this batch afresh.
    if (fault) break;
    // The range ends in a gap, so the epoch of its last offset is not known.
    if (int64(records, size) >= to) return { offset: to, epoch: -1, size, codecs };
    codecs.add(records[size + ATTRIBUTES + 1] & CODEC);
    // By the header, not by the last record: compaction may have left none.
    offset = Math.min(lastOffset(records, size) + 1, to);
    epoch = records.readInt32BE(size + LEADER_EPOCH);
    size = end;
  }
  return { offset, epoch, size, codecs };
}

/** What is wrong with the batch from `at` to `end`, which should hold `offset` or follow it. */
function faultOf(slice: Slice, at: number, end: number, offset: number): Unreadable | undefined {
  const { records } = slice;
  const base = int64(records, at);
  const magic = records[at + MAGIC];
  if (magic < 2) return oldFormat(slice, base, magic);
  if (magic > 2 || end < at + HEADER_BYTES) return unreadable(slice, offset, 'its header is malformed');
  if (crc32c(records.subarray(at + ATTRIBUTES, end)) !== records.readUInt32BE(at + CRC)) {
    return unreadable(slice, base, 'its checksum is wrong');
  }
  // The checksum does not cover the base offset.
  const next = lastOffset(records, at) + 1;
  const isInOrder = base >= (at === 0 ? 0 : offset) && next > Math.max(base, offset) && Number.isSafeInteger(next);
  return isInOrder ? undefined : unreadable(slice, offset, 'its offsets are out of order');
}

/** The committed messages of a slice, in contiguous runs up to `whole.offset`. Its codecs must have been loaded. */
export function* unpack(slice: Slice, whole: Outline): Generator<Run, void> {
  const { records } = slice;
  const isCommitted = createFilter(slice);
  let at = 0;
  for (let from = slice.from; from < whole.offset;) {
    const bodies: Body[] = [];
    const epochs: Epochs = [];
    let last = at;
    let unbrokenTo = from;
    for (let bytes = 0; at < whole.size && bytes < RUN_BYTES;) {
      const end = at + LEADER_EPOCH + records.readInt32BE(at + LENGTH);
      const body = isCommitted(at, end) ? bodyOf(slice, at, end) : undefined;
      if (body) bodies.push(body);
      const epoch = records.readInt32BE(at + LEADER_EPOCH);
      if (epoch !== epochs.at(-1)?.[1]) epochs.push([int64(records, at), epoch]);
      bytes += Math.max(end - at, body ? body.end - body.start : 0);
      const isWhole = records.readInt32BE(at + COUNT) > records.readInt32BE(at + LAST_OFFSET_DELTA);
      if (isWhole && int64(records, at) <= unbrokenTo) unbrokenTo = lastOffset(records, at) + 1;
      last = at;
      at = end;
    }
    const { offset, epoch } =
      at === whole.size ? whole : { offset: lastOffset(records, last) + 1, epoch: records.readInt32BE(last + LEADER_EPOCH) };
    yield { from, offset, epoch, epochs, messages: walk(slice, bodies), hasGaps: unbrokenTo < offset };
    from = offset;
  }
}

function lastOffset(records: Buffer, at: number): number {
  return int64(records, at) + records.readInt32BE(at + LAST_OFFSET_DELTA);
}

/** Returns a test, to be called on each batch in order, of whether it holds committed data. */
function createFilter(slice: Slice): (at: number, end: number) => boolean {
  const { records } = slice;
  // The broker lists them in the order in which they ended. Here the next to begin is last.
  const upcoming = slice.aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  return (at, end) => {
    const attributes = records[at + ATTRIBUTES + 1];
    if (!(attributes & TRANSACTIONAL) || upcoming.length + aborting.size === 0) return !(attributes & CONTROL);
    const last = lastOffset(records, at);
    for (let next; (next = upcoming.at(-1)) && next.firstOffset <= last; upcoming.pop()) aborting.add(next.producerId);
    const producerId = records.readBigInt64BE(at + PRODUCER_ID);
    // Only the flag makes a marker: a user's key can look just like a marker's.
    if (!(attributes & CONTROL)) return !aborting.has(producerId);
    if (aborting.has(producerId) && isAbortMarker(slice, at, end)) aborting.delete(producerId);
    return false;
  };
}

function isAbortMarker(slice: Slice, at: number, end: number): boolean {
  const { count, bytes, spans } = walk({ ...slice, from: 0, to: Infinity }, [bodyOf(slice, at, end)]);
  if (count > 0 && spans[1] - spans[0] < 4) throw unreadable(slice, int64(slice.records, at), 'its marker is malformed');
  return count > 0 && bytes.readInt16BE(spans[0] + 2) === ABORT_MARKER;
}

function bodyOf(slice: Slice, at: number, end: number): Body {
  const { records } = slice;
  const attributes = records[at + ATTRIBUTES + 1];
  const body = {
    bytes: records,
    start: at + HEADER_BYTES,
    end,
    count: records.readInt32BE(at + COUNT),
    baseOffset: int64(records, at),
    lastOffsetDelta: records.readInt32BE(at + LAST_OFFSET_DELTA),
    timestamp: int64(records, at + (attributes & APPEND_TIME ? MAX_TIMESTAMP : BASE_TIMESTAMP)),
    hasOneTime: (attributes & APPEND_TIME) !== 0,
  };
  if (attributes & CODEC && body.start < end) {
    try {
      body.bytes = decompress(attributes & CODEC, records.subarray(body.start, end));
    } catch (error) {
      throw unreadable(
        slice,
        body.baseOffset,
        error instanceof RangeError ? 'its compressed data ends too soon' : messageOf(error),
      );
    }
    body.start = 0;
    body.end = body.bytes.length;
  }
  if (body.count < 0 || body.count * MIN_RECORD_BYTES > body.end - body.start) {
    throw unreadable(slice, body.baseOffset, `it cannot hold ${body.count} records`);
  }
  return body;
}

function walk(slice: Slice, bodies: readonly Body[]): Messages {
  try {
    return walkRecords(bodies, slice.partition, slice.from, slice.to);
  } catch (error) {
    throw error instanceof Malformed ? unreadable(slice, error.baseOffset, error.message) : error;
  }
}

function unreadable({ topic, partition }: Slice, offset: number, why: string): Unreadable {
  return new Unreadable(
    `The record batch at offset ${offset} of topic ${topic}, partition ${partition}, cannot be read: ${why}. ` +
      `Nothing was skipped. Look at it on the partition's leader with kafka-dump-log.`,
  );
}

function oldFormat({ topic, partition }: Slice, offset: number, magic: number): Unreadable {
  return new Unreadable(
    `Offset ${offset} of topic ${topic}, partition ${partition}, is in message format v${magic}, from before Kafka 0.11. ` +
      `Only v2 is read. Copy the topic to a new one, or start after these records.`,
  );
}
