/** The result as `audit.source` recomputes it. */
import type { Period } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Outage, Refusal } from '../runtime/faults.js';
import { sourceFault, withAuditSource } from '../store/audit-source.js';
import type { Loaded } from '../store/events-ledger.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Transaction } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Auditor } from './auditor.js';
import { loadEvents } from './events.js';

/** Every fault says that it is the source's. */
export interface Recomputation {
  /** Comes before each look, with no transaction of the ledger open. It reads whatever events are new. */
  refresh(): Promise<void>;
  /** Gives `work` the result as of one moment. `sql` is a transaction on the ledger, which `work` goes on reading and writing in. */
  look<T>(sql: Transaction, work: (relation: Relation) => Promise<T>): Promise<T>;
}

/** Undefined if the pipeline has no source. `period` is what `:from` and `:to` stand for. */
export function recomputationOf(auditor: Auditor, pipeline: Pipeline, entry: Entry, period?: Period): Recomputation | undefined {
  const { source } = pipeline.audit;
  if (!source) return undefined;
  let loaded: Loaded | undefined;
  return {
    async refresh() {
      if (!('events' in source)) return;
      loaded = await loadEvents(auditor, pipeline, source.events, entry.address).catch((error: unknown) => {
        throw error instanceof Refusal || error instanceof Outage ? sourceFault(error) : error;
      });
    },
    look(sql, use) {
      if ('events' in source && !loaded) throw new Error('The events were looked at before they were loaded.');
      return withAuditSource(auditor.stores, { source, definition: entry.definition, period, loaded, sql }, use);
    },
  };
}
