/** Looks at a new pipeline's input before anything is written: a wrong format or polarity may leave no dead letter. */
import type { Pipeline } from '../changelog/pipeline.js';
import { FIRST_LOOK, judge } from '../changelog/sample/verdict.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { takeSample } from '../source/sample.js';
import type { Source } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { readOrigins } from '../store/ledger/positions.js';
import type { Postgres } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';

/** Throws a Refusal, or logs what is only suspect. Once `signal` has aborted it returns with no verdict. */
export async function guard(
  pipeline: Pipeline,
  entry: Entry,
  postgres: Postgres,
  source: Source,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  const [{ from }, { definition }] = [pipeline, entry];
  const origins = await readOrigins(postgres, entry);
  const survey = await source.survey(origins);
  const isLate =
    from.kind === 'topic' &&
    (from.start !== undefined || survey.compaction !== undefined || [...origins.values()].some(({ offset }) => offset > 0));

  for (let size = FIRST_LOOK; ;) {
    const sample = await takeSample(source, origins, survey, size, signal);
    if (signal.aborted) return;
    const { fault, warning, remark, wanted = 0 } = judge(sample, { ...pipeline, definition }, limitsOf(definition.into), isLate);
    if (!sample.isWhole && wanted > size) {
      size = Math.min(wanted, size * 40);
      continue;
    }
    if (fault) throw new Refusal(`${fault.problem}\nNothing was written. ${fault.fix}.`);
    if (warning) log.warn(warning);
    if (remark) log.info(remark);
    return;
  }
}
