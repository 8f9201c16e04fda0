/** Looks at a new pipeline's input before anything is written: a wrong format or polarity may leave no dead letter. */
import { EVIDENCE } from '../changelog/sample/sample.js';
import { FIRST_LOOK, judge, type Verdict } from '../changelog/sample/verdict.js';
import { Refusal } from '../runtime/faults.js';
import { takeSample } from '../source/sample.js';
import { readOrigins } from '../store/ledger/positions.js';
import { startAgain } from '../store/refusals.js';
import { limitsOf } from '../store/tables.js';
import type { Job } from './consume.js';

/** How many records settle it for a pipeline that began on too few. */
const SECOND_CHANCE = 4 * EVIDENCE;

export interface Guard {
  /** Call it with each chunk's count of records before they are decoded. It throws a Refusal, or logs what is only suspect. */
  admit(records: number, signal: AbortSignal): Promise<void>;
}

/** Undefined once `signal` has aborted. */
async function look(
  { pipeline, entry, postgres, source }: Job,
  signal: AbortSignal,
): Promise<(Verdict & { records: number }) | undefined> {
  const [{ from }, { definition }] = [pipeline, entry];
  const origins = await readOrigins(postgres, entry);
  const survey = await source.survey(origins);
  const isLate =
    from.kind === 'topic' &&
    ((from.start ?? 'earliest') !== 'earliest' ||
      survey.compaction !== undefined ||
      [...origins.values()].some(({ offset }) => offset > 0));

  for (let size = FIRST_LOOK; ;) {
    const sample = await takeSample(source, origins, survey, size, signal);
    if (signal.aborted) return undefined;
    const verdict = judge(sample, { ...pipeline, definition }, limitsOf(definition.into), isLate);
    const { wanted = 0 } = verdict;
    if (sample.isWhole || wanted <= size) return { ...verdict, records: sample.records.length };
    size = Math.min(wanted, size * 40);
  }
}

/** A topic may be empty at the start, so the input is judged when its first records come. If those are a handful, it is judged again. */
export function createGuard(job: Job): Guard {
  let dueAt = job.entry.batch === 0 ? 1 : Infinity;
  let seen = 0;
  return {
    async admit(records, signal) {
      if ((seen += records) < dueAt) return;
      const verdict = await job.worker.retry(() => look(job, signal), job.stop);
      if (!verdict) return;
      const { fault, warning } = verdict;
      const isFirst = dueAt === 1;
      if (fault && isFirst) throw new Refusal(`${fault.problem}\nNothing was written. ${fault.fix}.`);
      if (fault) job.log.warn(`${fault.problem} ${fault.fix}, and ${startAgain(job.entry.name)}.`);
      if (warning) job.log.warn(warning);
      dueAt = isFirst && verdict.records < EVIDENCE ? SECOND_CHANCE : Infinity;
    },
  };
}
