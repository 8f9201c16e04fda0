/** The result as `audit.source` recomputes it. */
import type { Period } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { withAuditSource } from '../store/audit-source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Transaction } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Auditor } from './auditor.js';

/** Every fault says that it is the source's. */
export interface Recomputation {
  /** Comes before each look, with no transaction of the ledger open. It reads whatever events are new. */
  refresh(): Promise<void>;
  /** Gives `work` the result as of one moment. `sql` is a transaction on the ledger, which `work` goes on reading and writing in. */
  look<T>(sql: Transaction, work: (relation: Relation) => Promise<T>): Promise<T>;
}

/** Runs `work` with the pipeline's source, if it has one. `period` is what `:from` and `:to` stand for. */
export function withRecomputation<T>(
  { stores }: Auditor,
  { audit: { source } }: Pipeline,
  { entry }: { readonly entry: Entry; readonly period?: Period },
  work: (recomputation?: Recomputation) => Promise<T>,
): Promise<T> {
  if (!source) return work();
  return work({
    refresh: () => Promise.resolve(),
    look: (_, use) => withAuditSource(source, entry.definition, stores.timeouts, use),
  });
}
