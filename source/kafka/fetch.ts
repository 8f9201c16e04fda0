import type { AbortedTransaction } from './batches.js';
import { Code } from './error-codes.js';
import type { Link } from './link.js';
import { requestMetadata, type TopicMetadata } from './metadata.js';
import { Reader, Writer } from './wire.js';

const OLDEST = 5;
const FLEXIBLE = 12;
const BY_ID = 13;
export const READ_COMMITTED = 1;
const DIVERGING_EPOCH_TAG = 0;

/** Where a partition is read from. `epoch` is the leader epoch of the record before `offset`, or -1. */
export interface Place {
  readonly partition: number;
  readonly offset: number;
  readonly epoch: number;
}

export interface FetchLimits {
  readonly waitMs: number;
  readonly bytes: number;
  readonly partitionBytes: number;
}

export interface Fetched {
  readonly errorCode: number;
  readonly stableOffset: number;
  /** Set when the log no longer holds the record before the place: the offset from which it differs. */
  readonly divergesAt: number | undefined;
  readonly aborted: readonly AbortedTransaction[];
  readonly records: Buffer;
}

export interface FetchAnswer {
  readonly errorCode: number;
  /** How long a quota makes the client wait. The answer may then leave partitions out. */
  readonly throttleMs: number;
  readonly partitions: ReadonlyMap<number, Fetched>;
}

/** The broker fills its answer in the order of `places`, and sends the first batch whole whatever its size. */
export async function requestFetch(
  link: Link,
  topic: TopicMetadata,
  places: readonly Place[],
  limits: FetchLimits,
): Promise<FetchAnswer> {
  const version = link.version('Fetch', OLDEST, topic.id ? BY_ID : BY_ID - 1);
  const body = encode(version, topic, places, limits);
  const answer = await link.send('Fetch', version, body, (payload) => decode(version, payload), limits.waitMs);
  if (version >= BY_ID || !topic.id) return answer;
  // Asked by name, the broker would serve a recreated topic without a word. Ids never return, so one look afterwards is proof.
  const { topics } = await requestMetadata(link, [topic.name]);
  return topics.at(0)?.id === topic.id ? answer : { errorCode: Code.INCONSISTENT_TOPIC_ID, throttleMs: 0, partitions: new Map() };
}

function encode(version: number, topic: TopicMetadata, places: readonly Place[], limits: FetchLimits): Buffer {
  const out = new Writer(version >= FLEXIBLE);

  function place({ partition, offset, epoch }: Place): void {
    out.int32(partition);
    if (version >= 9) out.int32(topic.leaders.get(partition)?.epoch ?? -1);
    out.int64(offset);
    if (version >= 12) out.int32(epoch);
    out.int64(-1); // a follower's log start
    out.int32(limits.partitionBytes);
  }

  out.int32(-1); // not a replica
  out.int32(limits.waitMs);
  out.int32(1); // the fewest bytes worth an answer
  out.int32(limits.bytes).int8(READ_COMMITTED);
  if (version >= 7) out.int32(0).int32(-1); // no fetch session
  out.structs([topic], ({ id, name }) => (version >= BY_ID ? out.uuid(id) : out.string(name)).structs(places, place));
  if (version >= 7) out.structs([], () => undefined); // topics that leave the session
  if (version >= 11) out.string(''); // no rack, so the leader itself answers
  return out.finish();
}

function decode(version: number, payload: Buffer): FetchAnswer {
  const input = new Reader(payload, version >= FLEXIBLE);

  function transaction(): AbortedTransaction {
    const aborted = { producerId: input.bigint(), firstOffset: input.int64() };
    input.endStruct();
    return aborted;
  }

  function partition(): [number, Fetched] {
    const index = input.int32();
    const errorCode = input.int16();
    input.int64(); // high watermark
    const stableOffset = input.int64();
    input.int64(); // log start, which is -1 just when it is wanted: beside OFFSET_OUT_OF_RANGE
    const aborted = input.structs(transaction);
    if (version >= 11) input.int32(); // preferred replica
    const records = input.bytes();
    const epochEnd = Number(input.endStruct().get(DIVERGING_EPOCH_TAG)?.readBigInt64BE(4) ?? -1);
    return [index, { errorCode, stableOffset, aborted, records, divergesAt: epochEnd >= 0 ? epochEnd : undefined }];
  }

  function topic(): [number, Fetched][] {
    if (version >= BY_ID) input.uuid();
    else input.string();
    const partitions = input.structs(partition);
    input.endStruct();
    return partitions;
  }

  const throttleMs = input.int32();
  const errorCode = version >= 7 ? input.int16() : 0;
  if (version >= 7) input.int32(); // session
  return { errorCode, throttleMs, partitions: new Map(input.structs(topic).flat()) };
}
