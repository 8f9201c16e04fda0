import type { Schemas } from './avro/schema.js';

/** A run of messages in one buffer, in the order in which they were read. There is no object for each message. */
export interface Messages {
  readonly bytes: Buffer;
  readonly count: number;
  /** Four indexes into `bytes` for each message: key start, key end, value start, value end. Null is -1, -1. */
  readonly spans: Int32Array;
  readonly partitions: Int32Array;
  /** Kafka's offsets, or a plain file's line numbers. */
  readonly offsets: Float64Array;
  /** Record times in epoch milliseconds, or 0 where the input has none. */
  readonly timestamps: Float64Array;
  /** By index, why the source could not unwrap a message. Its value is then the raw bytes. */
  readonly unreadable?: ReadonlyMap<number, string>;
  /** For the Avro formats, the schemas that the keys and values name. */
  readonly schemas?: Schemas;
}

/** How far one partition of an input has been read. */
export interface Position {
  /** The next offset to read: Kafka's, or a file's byte offset. */
  readonly offset: number;
  /** Whatever the source needs to recognise its input again, such as a topic's id. Empty before the first look. */
  readonly mark: string;
}

export type Positions = ReadonlyMap<number, Position>;
