import type { Printout } from '../printout.js';

/** A Buffer is sent in binary. Arrays are made by arrays.ts. */
export type Parameter = string | number | boolean | null | Buffer;

/** `bigint` comes back as a number, `bytea` as a Buffer, and `json` parsed. A fault is an Outage, a Refusal or a Rejection. */
export interface Sql {
  query<Row extends object>(text: string, parameters?: readonly Parameter[]): Promise<Row[]>;
}

export interface Transaction extends Sql {
  /** Runs several statements that have no parameters. */
  script(text: string): Promise<void>;
}

export interface TransactionKind {
  /** What follows BEGIN. */
  readonly mode?: 'ISOLATION LEVEL REPEATABLE READ' | 'ISOLATION LEVEL REPEATABLE READ READ ONLY';
  /** Its statements may take any time. Otherwise one that outlasts the request timeout is an Outage. */
  readonly isPatient?: boolean;
  /** Set when it takes a lock that other workers need. It is then ended if this process falls silent. */
  readonly lockName?: string;
}

export const SNAPSHOT: TransactionKind = { mode: 'ISOLATION LEVEL REPEATABLE READ', isPatient: true };

/** A server, or PGlite. PGlite has one connection, so a transaction's work must use only the transaction. */
export interface Postgres extends Sql {
  /** For messages: "Postgres at db:5432". */
  readonly name: string;
  readonly isEmbedded: boolean;
  readonly frozenMs: number;
  transaction<T>(kind: TransactionKind, work: (sql: Transaction) => Promise<T>): Promise<T>;
  /** Runs `work` once no other process runs any under this name. */
  exclusively<T>(name: string, onWait: () => void, work: () => Promise<T>): Promise<T>;
  /** Runs a user's statement. */
  print(statement: string): Promise<Printout>;
  close(): Promise<void>;
}
