/** Tells a user of the source tables in a topic, since a misspelt `table` skips everything, and a missing one mixes tables up. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';

const MOST_NAMES = 20;

export interface TableWatch {
  onTable(name: string, isKept: boolean): void;
  onBatch(): void;
}

const listed = (names: Set<string>): string => [...names].map((name) => JSON.stringify(name)).join(', ');

export function watchTables({ whereIs }: Pipeline, log: Log): TableWatch {
  const [kept, skipped] = [new Set<string>(), new Set<string>()];
  let hasWarned = false;
  return {
    onTable(name, isKept) {
      const names = isKept ? kept : skipped;
      if (names.has(name) || names.size >= MOST_NAMES) return;
      names.add(name);
      if (!isKept) log.info(`Skipping the records of the table ${JSON.stringify(name)}.`);
      else if (kept.size === 2) {
        log.warn(
          `Records of several source tables (${listed(kept)}) all go into this one, where rows with equal keys are taken for one. ` +
            `Unless they are shards of one table, name one in format.table (${whereIs('format')}).`,
        );
      }
    },
    onBatch() {
      if (hasWarned || kept.size > 0 || skipped.size === 0) return;
      hasWarned = true;
      log.warn(
        `No record so far is of the table in format.table (${whereIs('format', 'table')}). They are of: ${listed(skipped)}.`,
      );
    },
  };
}
