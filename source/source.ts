import type { Messages, Position, Positions } from '../changelog/messages.js';

/** The messages of one partition from offset `from` up to `to`. It may hold none: offset gaps are legal. */
export interface Chunk {
  readonly partition: number;
  readonly from: number;
  readonly to: Position;
  readonly messages: Messages;
  /** Whether records may have been removed from it, as by compaction. Markers and aborted records are no gaps. */
  readonly hasGaps?: boolean;
  /** Whether the range is known to go on, so that the partition's next chunk waits for no producer. */
  readonly hasMore: boolean;
  /** The position after some of the messages: at least one, and not all. It still works once the bytes are overwritten. */
  readonly positionAfter: (count: number) => Position;
}

export interface Range {
  readonly from: Position;
  /** The offset to stop before. Infinity follows the input until the read is aborted. */
  readonly to: number;
}

/** What one partition holds now. For Kafka the end is the last stable offset. */
export interface Extent {
  readonly start: Position;
  readonly end: number;
}

export interface Survey {
  readonly partitions: ReadonlyMap<number, Extent>;
  /** Set for a compacted topic: how long it keeps a tombstone. */
  readonly compaction?: { readonly tombstoneRetentionMs: number };
}

/** A worker's partitions of one pipeline. `revoked` aborts when they change, or when the share has failed. */
export interface Assignment {
  readonly partitions: readonly number[];
  readonly revoked: AbortSignal;
}

/** A worker's part in one pipeline. It only spreads the work: the ledger is what fences a stale owner. */
export interface Share {
  /** The assignment in force, waiting through a rebalance or an outage if need be. It may hold no partition. */
  assignment(signal: AbortSignal): Promise<Assignment>;
  /** Copies the ledger's positions to where lag tools look, soon and in the background. Never fails. */
  mirror(positions: Positions): void;
  /** Sends the last mirrored positions and gives the partitions up. Never fails, and takes a few seconds at most. */
  leave(): Promise<void>;
}

/** The records at a position are gone from the input. */
export class Expired extends Error {
  override readonly name = 'Expired';

  constructor(
    readonly partition: number,
    readonly wanted: number,
    readonly earliest: number,
  ) {
    super(`offsets ${wanted} to ${earliest - 1} of partition ${partition} have expired`);
  }
}

/** The input is not the one that the positions came from: a recreated topic, a truncated log, a rewritten file. */
export class Replaced extends Error {
  override readonly name = 'Replaced';
}

/**
 * An input, for the connector and the auditor alike. Besides Expired and Replaced, which the caller explains, its
 * methods reject with a Refusal or an Outage.
 */
export interface Source {
  /** For messages: "topic orders", "file /data/orders.jsonl". */
  readonly name: string;
  /** Looks at the input, and checks that `known` belongs to it (Replaced). */
  survey(known: Positions): Promise<Survey>;
  /** For each partition, the first offset at or after a record time, or else its end. */
  offsetsAt(epochMs: number): Promise<ReadonlyMap<number, number>>;
  /**
   * Reads committed messages. A partition's chunks are contiguous, and the last one ends exactly at the range's end.
   * A chunk's bytes may be overwritten once the next chunk is asked for.
   * It waits out outages, reads a bounded amount ahead, and ends quietly as soon as `signal` aborts.
   */
  read(ranges: ReadonlyMap<number, Range>, signal: AbortSignal): AsyncIterable<Chunk>;
  /** Gives messages from elsewhere, such as dead letters, what `read` attaches for the decoder. It waits out no outage. */
  annotate?(messages: Messages): Promise<Messages>;
  /** Joins the workers of the pipeline that has this id in the ledger. */
  share(pipelineId: string): Share;
}
