import { Outage } from '../../runtime/faults.js';
import { pause } from '../../runtime/retry.js';
import { outline, type Outline, type Slice } from './batches.js';
import type { Cluster } from './cluster.js';
import { serverOf } from './error-codes.js';
import { requestFetch } from './fetch.js';
import type { Link } from './link.js';
import type { TopicMetadata } from './metadata.js';
import { checkAnswer, describeCompaction } from './topic.js';

/** New records end a long poll at once, so its length only sets what an idle pipeline costs. */
const LONG_POLL_MS = 5000;
const STALLED_POLL_MS = 100;
const STALLS_TO_BELIEVE = 3;
/** Kafka's usual limit on a batch. With less for each partition, most of an answer could be batches cut short. */
const MIN_PARTITION_BYTES = 1 << 20;

/** How far a read has taken one partition. */
export interface Cursor {
  readonly partition: number;
  readonly to: number;
  offset: number;
  epoch: number;
  /** How many answers in a row have held nothing although the log goes on. */
  stalls: number;
}

/** The partitions of one read that one broker leads, and the link that is kept for them. */
export interface Lane {
  readonly link: Link;
  readonly topic: TopicMetadata;
  readonly bytes: number;
  /** The unfinished ones, those served longest ago first. */
  cursors: Cursor[];
}

export interface Piece {
  readonly cursor: Cursor;
  readonly slice: Slice;
  readonly whole: Outline;
  /** How far the range could be read when this was fetched. */
  readonly end: number;
}

/** Fetches once. No cursor moves until `advance`, so the pieces can be dropped if another lane fails. */
export async function fetchPieces(cluster: Cluster, lane: Lane, mayWait: boolean, signal: AbortSignal): Promise<Piece[]> {
  const { link, topic, bytes, cursors } = lane;
  const waitMs = !mayWait ? 0 : cursors.some((cursor) => cursor.stalls > 0) ? STALLED_POLL_MS : LONG_POLL_MS;
  const partitionBytes = Math.min(bytes, Math.max(MIN_PARTITION_BYTES, Math.ceil(bytes / cursors.length)));
  const answer = await requestFetch(link, topic, cursors, { waitMs, bytes, partitionBytes });
  await checkAnswer(cluster, topic, cursors, answer);
  // The broker reads nothing from a throttled connection, so a request sent sooner could only time out.
  if (answer.throttleMs > 0) await pause(answer.throttleMs, signal);

  const pieces: Piece[] = [];
  let hadRoom = answer.throttleMs === 0;
  for (const cursor of cursors) {
    const fetched = answer.partitions.get(cursor.partition);
    if (!fetched) continue;
    const { records, aborted, stableOffset } = fetched;
    const slice = { topic: topic.name, partition: cursor.partition, from: cursor.offset, to: cursor.to, records, aborted };
    let whole = outline(slice);
    if (whole.offset > cursor.offset || stableOffset <= cursor.offset) cursor.stalls = 0;
    else if (hadRoom && ++cursor.stalls >= STALLS_TO_BELIEVE) whole = await crossGap(cluster, slice, stableOffset);
    if (whole.offset > cursor.offset) pieces.push({ cursor, slice, whole, end: Math.min(stableOffset, cursor.to) });
    hadRoom &&= records.length === 0;
  }
  return pieces;
}

/**
 * Compaction can remove a log's last batches whole, and the broker then has nothing to send below its stable offset.
 * On any other topic the same answer means records that it cannot reach yet, as in tiered storage: never skip those.
 */
async function crossGap(
  cluster: Cluster,
  { topic, partition, from, to, records }: Slice,
  stableOffset: number,
): Promise<Outline> {
  if (records.length === 0 && typeof (await describeCompaction(cluster, topic)) === 'number') {
    return { offset: Math.min(stableOffset, to), epoch: -1, size: 0, codecs: new Set() };
  }
  const reason = `topic ${topic}, partition ${partition}: no records are sent from offset ${from}, though it ends at ${stableOffset}`;
  throw new Outage(serverOf(cluster.settings), reason);
}

/** Moves the cursors past the pieces, and those that were served to the back, so that none is starved. */
export function advance(lane: Lane, pieces: readonly Piece[]): void {
  for (const { cursor, whole } of pieces) Object.assign(cursor, { offset: whole.offset, epoch: whole.epoch, stalls: 0 });
  const served = new Set(pieces.map((piece) => piece.cursor));
  lane.cursors = [...lane.cursors.filter((cursor) => !served.has(cursor)), ...served].filter(({ offset, to }) => offset < to);
}
