/** What `import ... from 'trueup'` gives. This file is shipped as it is as the declarations, so it imports nothing and has no code. */

export interface Options {
  /** The configuration's file. By default `trueup.yaml` in the working folder. */
  readonly config?: string;
  /** Where the configuration's `${VAR}` come from. By default `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Stops the call. Nothing is lost: the next one goes on from the last commit. */
  readonly signal?: AbortSignal;
  /** Is given what the command would log, such as warnings and outages. Without it nothing is logged. It must not throw. */
  readonly onLog?: (entry: LogEntry) => void;
}

export interface LogEntry {
  readonly level: 'info' | 'warn' | 'error';
  /** ISO 8601, as every time here is. */
  readonly time: string;
  readonly msg: string;
  readonly pipeline?: string;
}

export interface RunResult {
  readonly pipeline: string;
  /** The records that this call read. */
  readonly records: number;
  /** The records that were rejected meanwhile, by any worker. */
  readonly new_dead_letters: number;
}

export type Cause = 'sink' | 'rejected' | 'job' | 'late';

/** A line of `trueup audit --json`, with the findings. */
export interface AuditResult {
  readonly pipeline: string;
  readonly verdict: 'match' | 'drift' | 'inconclusive';
  readonly reason: string | null;
  /** Its number in the audit log. */
  readonly run: number;
  readonly started_at: string;
  readonly finished_at: string;
  /** How many keys are wrong. */
  readonly causes: Readonly<Record<Cause, number>>;
  /** The keys that were still changing when the audit ended. */
  readonly unsettled: number;
  /** The keys that have a correction in force. */
  readonly corrections: number;
  /** What the wrong keys have in common, in words. */
  readonly patterns: readonly string[];
  readonly scope: { readonly from: string; readonly to: string } | null;
  /** The keys that differ from the source in windows that are not final by `event_time`. */
  readonly open_keys: number | null;
  readonly event_time: string | null;
  readonly table_rows: number;
  readonly source_rows: number | null;
  /** Those that are open. */
  readonly dead_letters: number;
  /** The cut: the last batch that the table reflected, and each partition's next offset. */
  readonly batch: number;
  readonly positions: Readonly<Record<string, number>>;
  /** At most 1,000 of each cause. */
  readonly findings: readonly Finding[];
}

/** By column, as `trueup export` writes them: BIGINT, DECIMAL and times are strings. */
export type Row = Readonly<Record<string, unknown>>;

/** A line of `trueup findings --json`. */
export interface Finding {
  readonly run: number;
  readonly cause: Cause | 'unsettled';
  readonly kind: 'missing' | 'extra' | 'different' | 'conflict' | 'unmatched_retraction' | 'dead_letter';
  readonly key: Row;
  /** Those that differ, where one row was expected and one was found. */
  readonly columns: readonly string[];
  readonly expected: readonly { readonly row: Row; readonly count: number }[];
  readonly actual: readonly { readonly row: Row; readonly count: number }[];
  /** Whether `actual` is a correction's. */
  readonly corrected: boolean;
}

/** All that a call rejects with. The message holds the fix. */
export declare class TrueupError extends Error {
  /**
   * `refused`: something needs mending, or the audit's source failed. `unavailable`: another server is away.
   * `stopped`: the signal aborted. `unexpected`: a bug in trueup.
   */
  readonly code: 'refused' | 'unavailable' | 'stopped' | 'unexpected';
  constructor(code: TrueupError['code'], message: string);
}

/** Creates what is missing, and applies the changelog until `signal` aborts. It waits out outages, and runs no audit. */
export declare function run(pipeline: string, options?: Options): Promise<void>;

/** Like `run`, but only until the table has all that the input held at the start. If it is stopped before that, it rejects. */
export declare function runOnce(pipeline: string, options?: Options): Promise<RunResult>;

/** Audits now, and writes the audit log. Drift is a result, not an error. */
export declare function audit(pipeline: string, options?: Options): Promise<AuditResult>;
