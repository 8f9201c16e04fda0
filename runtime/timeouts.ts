export interface Timeouts {
  /** How long a server may take to answer before it counts as away. */
  readonly requestMs: number;
  /** How long a silent worker may hold a pipeline's lock. */
  readonly frozenMs: number;
  /** The longest pause between two tries. */
  readonly backoffMs: number;
}

/** Node's timers and Postgres's timeouts both count milliseconds in 31 bits. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** How much longer than a statement's own time limit its server is waited for. */
export const GRACE_MS = 2000;
