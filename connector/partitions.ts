/** Where a pipeline stands in its input, and the faults of an input that make it stop. */
import type { Position, Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { offsetsOf } from '../source/ranges.js';
import { Expired, Replaced, type Source, type Survey } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { addPartitions, readPositions } from '../store/ledger/positions.js';
import type { Postgres } from '../store/postgres/postgres.js';
import { startAgain } from '../store/refusals.js';

export interface Standing {
  readonly positions: Positions;
  readonly survey: Survey;
}

/** Surveys the input, and refuses one that cannot give a right table from these positions. It writes nothing. */
export async function checkInput({ from, definition }: Pipeline, source: Source, positions: Positions): Promise<Survey> {
  const survey = await source.survey(positions);
  if (definition.changelog === 'upsert') return survey;
  const isDelta = definition.changelog === 'delta';
  if (survey.compaction) {
    const needed = isDelta ? 'records that a delta' : 'rows and retractions that a retract';
    throw new Refusal(
      `The ${source.name} is compacted, which drops ${needed} changelog needs. ` +
        'Set cleanup.policy=delete on it, or use changelog: upsert if the last record of a key is all that counts.',
    );
  }
  const lacking = [...survey.partitions].find(([, extent]) => extent.start.offset > 0);
  if (lacking && positions.size === 0 && from.kind === 'topic' && from.start === undefined) {
    throw new Refusal(
      `The beginning of ${source.name} has expired: partition ${lacking[0]} starts at offset ${lacking[1].start.offset}. ` +
        `${isDelta ? 'Amounts' : 'Rows'} that were added before then would be missing. ` +
        'To accept that, set from.start to earliest, latest or a time.',
    );
  }
  return survey;
}

/** Reads the ledger's positions, checks them against the input, and gives a position to every partition that has none. */
export async function findStanding(postgres: Postgres, entry: Entry, pipeline: Pipeline, source: Source): Promise<Standing> {
  for (;;) {
    const positions = await readPositions(postgres, entry);
    const survey = await checkInput(pipeline, source, positions);
    const added = [...survey.partitions].filter(([partition]) => !positions.has(partition));
    if (added.length === 0) return { positions, survey };
    // A partition that is added later has nothing from before the pipeline's start, so all of it is read.
    const { from } = pipeline;
    const offsets = positions.size === 0 && from.kind === 'topic' ? await offsetsOf(from.start, source, survey) : undefined;
    const origins = added.map(([partition, { start }]): [number, Position] => [
      partition,
      { offset: offsets?.get(partition) ?? 0, mark: start.mark },
    ]);
    await addPartitions(postgres, entry, positions.size, new Map(origins));
  }
}

/** Puts the fix to a fault of the input. Any other error is returned as it is. */
export function explainInputFault(error: unknown, { name, from: { kind } }: Pipeline, source: Source): unknown {
  if (error instanceof Expired) {
    return new Refusal(
      `In ${source.name}, ${error.message} before they were read, so the table cannot be made right by going on. ` +
        `Raise the topic's retention, have the job write its result again, and with the time when it began ${startAgain(name, '--from TIME')}.`,
    );
  }
  if (!(error instanceof Replaced)) return error;
  const undo =
    kind === 'topic'
      ? 'Point kafka.brokers at the cluster that has the old one'
      : 'Put the old content back and only append to it';
  return new Refusal(`The input is not the one that was read so far: ${error.message}. ${undo}, or ${startAgain(name)}.`);
}
