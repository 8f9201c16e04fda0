/** What a user should hear when a pipeline starts. */
import type { Log } from '../runtime/log.js';
import type { Source } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { startAgain } from '../store/refusals.js';
import { cutTimes } from '../store/tables.js';
import { goalOf } from './goal.js';
import type { Standing } from './partitions.js';

export function warnAtStart({ name, definition, committedAt }: Entry, source: Source, standing: Standing, log: Log): void {
  for (const warning of cutTimes(definition)) log.warn(warning);

  const retentionMs = standing.survey.compaction?.tombstoneRetentionMs ?? Infinity;
  const isBehind = goalOf(standing).share(standing.positions) < 1;
  if (isBehind && committedAt && Date.now() - committedAt.getTime() > retentionMs) {
    log.warn(
      `The last commit is older than delete.retention.ms of ${source.name}, so compaction may have dropped tombstones that were never read. ` +
        `To be sure that no removed key stays, ${startAgain(name)}.`,
    );
  }
}
