import type { Printout } from '../printout.js';

export interface Block {
  /** The columns of the block, which is Native in an LZ4 frame. */
  readonly structure: string;
  readonly block: Buffer;
  /** A select list of more columns, which are computed from those. */
  readonly beside?: string;
}

/** What follows FROM, given the SQL for the block's own columns. */
export function blockRelation(own: string, beside: string | undefined): string {
  return beside ? `(SELECT *, ${beside} FROM ${own})` : own;
}

/** One block's insert. Its statement is `INSERT INTO <into> SELECT <select> FROM <the block> WHERE <fence>`. */
export interface BlockInsert extends Block {
  readonly into: string;
  readonly select: string;
  readonly fence: string;
  readonly token: string;
  /** A server runs one statement of a name at a time. */
  readonly queryId: string;
}

/** A query that holds the user's SQL runs read-only, and for no longer than this. */
export interface Guard {
  readonly timeoutMs: number;
  readonly isUtc: boolean;
}

/** A server, or chdb. A fault is an Outage, a Refusal or a Rejection, whose code is ClickHouse's name for it. */
export interface ClickHouse {
  /** For messages: "ClickHouse at db:8123". */
  readonly name: string;
  /** Integers come back as numbers, so select a wide one as a string. Past the request timeout it is an Outage. */
  query<Row extends object>(text: string, guard?: Guard): Promise<Row[]>;
  /** Runs a statement that has no result, and may take any time. `queryId` is as in an insert. */
  run(text: string, queryId?: string): Promise<void>;
  /** The result as lines of TSV with no escaping, some at a time. It may take any time, and several may be read side by side. */
  lines(text: string, guard?: Guard): AsyncIterable<string[]>;
  /** False unless rows are known to be written. A server takes a block that was cut off before its first row for an empty one. */
  insert(insert: BlockInsert): Promise<boolean>;
  /** Like `query`, over a block's rows. `text` is given what follows FROM. */
  queryBlock<Row extends object>(block: Block, text: (from: string) => string): Promise<Row[]>;
  /** Runs a user's statement. */
  print(statement: string): Promise<Printout>;
  close(): Promise<void>;
}
