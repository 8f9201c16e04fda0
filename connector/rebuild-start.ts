/** Where in the input a rebuild begins. */
import type { Position, Positions } from '../changelog/messages.js';
import type { Pipeline, Start } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { offsetsOf } from '../source/ranges.js';
import { Replaced, type Source, type Survey } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { readOrigins } from '../store/ledger/positions.js';
import type { Beginning } from '../store/ledger/rebuilds.js';
import type { Sql } from '../store/postgres/postgres.js';
import { checkInput } from './partitions.js';

/** A place in a topic, or each partition's first offset. */
export type Point = Start | Readonly<Record<number, number>>;

type Offsets = ReadonlyMap<number, number>;

function checkOffsets(given: Offsets, { partitions }: Survey, source: Source): void {
  const unknown = [...given.keys()].find((partition) => !partitions.has(partition));
  if (unknown !== undefined) throw new Refusal(`The ${source.name} has no partition ${unknown}. Correct --offsets.`);
  for (const [partition, { start, end }] of partitions) {
    const offset = given.get(partition);
    if (offset !== undefined && offset >= start.offset && offset <= end) continue;
    throw new Refusal(`--offsets needs an offset from ${start.offset} to ${end} for partition ${partition} of ${source.name}.`);
  }
}

/** Where the present table began, if that was in this very topic. */
async function formerOrigins(sql: Sql, { definition }: Pipeline, source: Source, old?: Entry): Promise<Offsets | undefined> {
  if (old?.definition.input !== definition.input) return undefined;
  const origins = await readOrigins(sql, old);
  try {
    await source.survey(origins);
  } catch (error) {
    if (error instanceof Replaced) return undefined;
    throw error;
  }
  return origins.size > 0 ? new Map([...origins].map(([partition, { offset }]) => [partition, offset])) : undefined;
}

function placed({ partitions }: Survey, offsets: Offsets): Positions {
  const at = (partition: number, start: Position): Position => ({
    offset: Math.max(start.offset, offsets.get(partition) ?? 0),
    mark: start.mark,
  });
  return new Map([...partitions].map(([partition, { start }]) => [partition, at(partition, start)]));
}

export async function beginningOf(
  sql: Sql,
  pipeline: Pipeline,
  source: Source,
  { point, old, log }: { point?: Point; old?: Entry; log: Log },
): Promise<Beginning> {
  const { from } = pipeline;
  if (from.kind !== 'topic') {
    if ((point ?? 'earliest') === 'earliest')
      return { origins: placed(await source.survey(new Map()), new Map()), isRestart: false };
    throw new Refusal(
      'A file is read from its beginning. Leave out --from and --offsets, and remove the lines that are not wanted.',
    );
  }
  const survey = await checkInput({ ...pipeline, from: { ...from, start: 'earliest' } }, source, new Map());
  /** The first partition that may have lost records from these offsets on. */
  const expired = (offsets: Offsets, slack = 0): string | undefined =>
    [...survey.partitions]
      .filter(([partition, { start }]) => start.offset > Math.max(0, (offsets.get(partition) ?? 0) - slack))
      .map(([partition, { start }]) => `partition ${partition} of ${source.name} now starts at offset ${start.offset}`)
      .at(0);

  if (typeof point === 'object') {
    const offsets = new Map(Object.entries(point).map(([partition, offset]) => [Number(partition), offset]));
    checkOffsets(offsets, survey, source);
    return { origins: placed(survey, offsets), isRestart: true };
  }
  // It would mean the end, and on a busy topic the new table would not even be empty.
  if (typeof point === 'number' && point > Date.now())
    throw new Refusal('The time of --from is in the future. Correct it or its zone, or use --from latest or --offsets.');
  if (point !== undefined) {
    const offsets = await offsetsOf(point, source, survey);
    const doubt = typeof point === 'number' && expired(offsets, 1);
    if (doubt) log.warn(`No record from before that time is left, so some from after it may have expired too: ${doubt}.`);
    return { origins: placed(survey, offsets), isRestart: point !== 'earliest' };
  }

  const former = await formerOrigins(sql, pipeline, source, old);
  // What came before a restart would be counted twice, and "latest" was then.
  const isKept = former !== undefined && (old?.isRestart === true || from.start === 'latest');
  const offsets = isKept ? former : await offsetsOf(from.start, source, survey);
  // A time after the log's start leaves out what expired by choice.
  const isChosen = former ? !isKept && typeof from.start === 'number' && !expired(offsets, 1) : from.start !== undefined;
  // A compacted topic is not exempt: compaction leaves its start alone, but under "compact,delete" whole keys expire.
  const loss = isChosen ? undefined : expired(former ?? new Map());
  if (!loss) return { origins: placed(survey, offsets), isRestart: isKept && old?.isRestart === true };
  throw new Refusal(
    `The beginning of the input has expired: ${loss}. Rows from before then would be missing. ` +
      'Add --from with a time when the job began with no state, or --from earliest to accept that.',
  );
}
