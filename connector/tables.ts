/** Tells a user of the source tables in a topic, since a misspelt `table` skips everything, and a missing one mixes tables up. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';

const MOST_NAMES = 20;

export interface TableWatch {
  readonly onOtherTable: (name: string) => void;
  /** `hasRows` is whether the batch had any record of the pipeline's own table. */
  onBatch(hasRows: boolean): void;
}

export function watchTables({ definition: { format }, whereIs }: Pipeline, log: Log): TableWatch {
  const wanted = 'table' in format ? JSON.stringify(format.table) : undefined;
  const names = new Set<string>();
  let mayBeMisspelt = wanted !== undefined;
  const listed = (): string => [...names].map((name) => JSON.stringify(name)).join(', ');
  return {
    onOtherTable(name) {
      if (names.has(name) || names.size >= MOST_NAMES) return;
      names.add(name);
      if (wanted) log.info(`Skipping the records of the table ${JSON.stringify(name)}.`);
      else if (names.size === 2) {
        log.warn(
          `Records of several source tables (${listed()}) all go into this one, where rows with equal keys are taken for one. ` +
            `Unless they are shards of one table, set format.table (${whereIs('format')}).`,
        );
      }
    },
    onBatch(hasRows) {
      if (hasRows) mayBeMisspelt = false;
      if (!mayBeMisspelt || names.size === 0) return;
      mayBeMisspelt = false;
      log.warn(`No record so far is of the table ${wanted} (${whereIs('format', 'table')}). They are of: ${listed()}.`);
    },
  };
}
