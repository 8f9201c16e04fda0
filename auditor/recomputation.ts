/** The result as `audit.source` recomputes it. */
import type { Period } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { withAuditSource } from '../store/audit-source.js';
import { countStrays } from '../store/events-late.js';
import type { Loaded, Loads } from '../store/events-ledger.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Transaction } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Auditor } from './auditor.js';
import { loadEvents } from './events.js';

/** Every fault says that it is the source's. */
export interface Recomputation {
  /** Comes before each look, with no transaction of the ledger open. It reads whatever events are new. */
  refresh(): Promise<void>;
  /**
   * Gives `work` the result as of one moment, over all the events or those that came in time. `sql` is a transaction on the ledger, which
   * `work` goes on reading and writing in.
   */
  look<T>(sql: Transaction, work: (relation: Relation) => Promise<T>, events?: 'in time'): Promise<T>;
  /** Whether the side output had any event at the last refresh. */
  hasLate(): boolean;
  /** The late events in scope that have no equal row among the events. No transaction of the ledger may be open. */
  countStrays(): Promise<number>;
}

/** Undefined if the pipeline has no source. `period` is what `:from` and `:to` stand for. */
export function recomputationOf(auditor: Auditor, pipeline: Pipeline, entry: Entry, period?: Period): Recomputation | undefined {
  const { stores } = auditor;
  const { source } = pipeline.audit;
  if (!source) return undefined;
  let loads: Loads | undefined;
  const anyLate = (): Loaded | undefined => (loads?.late?.step ? loads.late : undefined);
  return {
    async refresh() {
      if ('events' in source) loads = await loadEvents(auditor, pipeline, source.events, entry);
    },
    look(sql, use, events) {
      if ('events' in source && !loads) throw new Error('The events were looked at before they were loaded.');
      const asking = { source, definition: entry.definition, period, loaded: loads?.all, late: events && anyLate(), sql };
      return withAuditSource(stores, asking, use);
    },
    hasLate: () => anyLate() !== undefined,
    async countStrays() {
      const late = anyLate();
      return loads && late ? countStrays(stores, loads.all, late, period) : 0;
    },
  };
}
