/** What the ledger keeps of a pipeline's keys, so that later records apply. The connector, a repair and an audit all go by this. */
import type { Definition } from './pipeline.js';

/** Whether what a record does depends on those before it, beyond replacing its key's row. */
export const hasFirings = ({ changelog, merging }: Definition): boolean => changelog === 'delta' || merging !== undefined;

/** The counts that a table with one row for each key cannot show. */
export const hasSideRows = ({ changelog, into }: Definition): boolean => changelog === 'retract' && into.mode === 'upsert';

/**
 * A copy of each key's row, where a record needs it and the table cannot give it within the commit. Totals are never read back
 * from a table, since one that a TTL had removed would start again from nothing.
 */
export function hasKeyRows(definition: Definition): boolean {
  const { changelog, into } = definition;
  if (changelog === 'retract') return hasSideRows(definition) && into.engine === 'clickhouse';
  return changelog === 'delta' || into.mode === 'sign';
}
