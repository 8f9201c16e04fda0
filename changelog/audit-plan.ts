/** A pipeline's `audit` settings. */
import type { Column, Engine, Input } from './pipeline.js';

/** The job's raw input, as flat JSON rows. */
export interface Events {
  readonly from: Input;
  readonly columns: readonly Column[];
  /** The column with an event's time, where that is known. */
  readonly time?: string;
  /** The job's side output of events that came too late. It comes with a `time`. */
  readonly late?: Input;
}

export type AuditSource = { readonly query: string; readonly timeoutMs: number } & (
  { readonly engine: Engine; readonly url: string } | { readonly events: Events }
);

/** An audit covers the `lastMs` that ended `settleMs` ago, by the time in `column`. */
export interface Scope {
  readonly column: string;
  readonly lastMs: number;
  readonly settleMs: number;
  /** Set if the rows are windows: their length, and which of their edges `column` is. */
  readonly window?: { readonly sizeMs: number; readonly edge: 'start' | 'end' };
}

/** A value may differ from the source's by the larger of the two. */
export interface Tolerance {
  readonly absolute: number;
  readonly relative: number;
}

export type Schedule = { readonly everyMs: number } | { readonly cron: string; readonly zone: string };

export interface AutoRepair {
  readonly causes: readonly ('sink' | 'job' | 'late')[];
  /** If an audit finds more keys than this to mend, none is mended. */
  readonly maxRows: number;
}

export interface AuditPlan {
  readonly source?: AuditSource;
  readonly scope?: Scope;
  readonly tolerance: ReadonlyMap<string, Tolerance>;
  readonly patienceMs: number;
  readonly maxUnsettled: { readonly keys: number } | { readonly share: number };
  readonly schedule?: Schedule;
  readonly autoRepair?: AutoRepair;
  readonly webhook?: string;
  /** How long the audit log keeps a run. For ever, if unset. */
  readonly keepMs?: number;
}
