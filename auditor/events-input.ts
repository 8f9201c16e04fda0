/** An input of events, or of late ones: how it is decoded, what is left to read of it, and the faults that end an audit. */
import type { Events } from '../changelog/audit-plan.js';
import type { Changes } from '../changelog/changes.js';
import { placeOf } from '../changelog/dead-letter.js';
import { createDecoder } from '../changelog/decode.js';
import type { Messages, Positions } from '../changelog/messages.js';
import type { Column, Definition, Engine, Input, Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { offsetsOf, readOn } from '../source/ranges.js';
import { Expired, Replaced, type Source, type Survey } from '../source/source.js';
import type { Loaded } from '../store/events-ledger.js';
import { limitsOf } from '../store/tables.js';
import type { Auditor } from './auditor.js';

/** One of the two inputs, with the words for it. */
export interface Feed {
  readonly isLate: boolean;
  readonly from: Input;
  readonly columns: readonly Column[];
  /** Set where lateness matters, so that its table has marks: the column with an event's time. */
  readonly time?: string;
  readonly noun: string;
  /** The setting that says where it begins. */
  readonly start: string;
}

export function feedsOf({ window }: Pipeline, { from, columns, time, late }: Events): { all: Feed; late?: Feed } {
  const both = { columns, time: (window ?? late) && time };
  return {
    all: { ...both, isLate: false, from, noun: 'event', start: 'audit.source.events.from.start' },
    late: late && { ...both, isLate: true, from: late, noun: 'late event', start: 'audit.late.start' },
  };
}

/** Hears of each event that is decoded, by its message. */
export type OnEvent = (messages: Messages, i: number) => void;

/** Where a load stands, and what it is of. */
export type Standing = Pick<Loaded, 'input' | 'columns' | 'origins' | 'positions'>;

export interface Plan {
  /** False if what was loaded must give way. */
  readonly isKept: boolean;
  /** The input still has, in the same places, the records that were loaded. */
  readonly isContinued: boolean;
  readonly standing: Standing;
  /** Appends the events that are yet to be read to `into`, and gives the positions after each chunk of them. */
  read(into: Changes, signal: AbortSignal, onEvent?: OnEvent): AsyncGenerator<Positions>;
}

export interface EventsInput {
  readonly name: string;
  readonly definition: Definition;
  /** Writes nothing. It refuses before anything is dropped, since the input may no longer have what was loaded. */
  plan(loaded: Loaded | undefined, isIntact: boolean): Promise<Plan>;
}

/** A multiset that only grows. The mode is the one whose blocks need no hashes. */
function definitionOf({ from, columns }: Feed, engine: Engine): Definition {
  const input = from.kind === 'topic' ? `topic ${from.topic} from ${from.start ?? 'its beginning'}` : from.kind;
  const into = { engine, table: 'events', mode: engine === 'clickhouse' ? 'upsert' : 'sign' } as const;
  return { input, format: { type: 'json' }, changelog: 'retract', key: [], columns, into };
}

function decoderOf(
  { from, noun, start }: Feed,
  definition: Definition,
  source: Source,
): (messages: Messages, into: Changes, onEvent?: OnEvent) => void {
  const decode = createDecoder(definition, limitsOf(definition.into));
  const fix =
    from.kind === 'topic'
      ? `or set ${start} to a time after it, which gives up the ${noun}s before it`
      : 'or the line. If it is the last and is still being written, audit again';
  return (messages, into, onEvent) => {
    for (let i = 0; i < messages.count; i++) {
      const { count } = into;
      const letter = decode(messages, i, into);
      if (into.count > count) onEvent?.(messages, i);
      if (!letter) continue;
      throw new Refusal(
        `The ${noun} at ${placeOf(letter, from.kind)} of ${source.name} cannot be read. ` +
          `${letter.value ? letter.reason : 'It is a tombstone.'} Correct columns or read under audit.source.events, ${fix}.`,
      );
    }
  };
}

function compacted({ start }: Feed, { name }: Source): Refusal {
  return new Refusal(
    `The ${name} is or was compacted, which drops events. Set cleanup.policy=delete on it, and ${start} to a time after that.`,
  );
}

function expired({ noun, start }: Feed, { name }: Source, { message }: Expired): Refusal {
  return new Refusal(
    `In ${name}, ${message}, so some ${noun}s cannot be loaded. If you changed audit.source.events, change it back to keep those that were. ` +
      `To go on without them, set ${start} to a later time, and audit.scope to rows that need no earlier event. ` +
      "Audit more often than the topic's retention.",
  );
}

/** With no `start` they are 0, so that a beginning that has expired is refused. */
async function originsOf({ from }: Feed, source: Source, survey: Survey): Promise<Positions> {
  const offsets = from.kind === 'topic' && from.start !== undefined ? await offsetsOf(from.start, source, survey) : undefined;
  return new Map([...survey.partitions].map(([p, { start }]) => [p, { offset: offsets?.get(p) ?? 0, mark: start.mark }]));
}

/** Whether it is the topic that the origins are of, even if it has lost the end of its log. Their marks are its id. */
function isSameTopic({ from }: Feed, origins: Positions, { partitions }: Survey): boolean {
  return from.kind === 'topic' && [...origins].every(([p, { mark }]) => mark === partitions.get(p)?.start.mark);
}

export async function openEventsInput(auditor: Auditor, pipeline: Pipeline, feed: Feed): Promise<EventsInput> {
  const { from, noun, start, time } = feed;
  const definition = definitionOf(feed, pipeline.definition.into.engine);
  const source = await auditor.source({ name: pipeline.name, from, definition });
  const decode = decoderOf(feed, definition, source);
  const { input } = definition;
  const columns = JSON.stringify({ columns: feed.columns, time });

  /** Undefined unless it is the input that was loaded. */
  async function surveyAgain(loaded: Loaded | undefined): Promise<Survey | undefined> {
    try {
      return loaded?.input === input ? await source.survey(loaded.positions) : undefined;
    } catch (error) {
      if (!(error instanceof Replaced)) throw error;
      // A file is taken as complete, but the job may well count the events of the topic that is gone.
      if (loaded && from.kind === 'topic' && !isSameTopic(feed, loaded.origins, await source.survey(new Map()))) {
        throw new Refusal(
          `The ${noun}s are not those that were loaded: ${error.message}. To give those up and load the new ones, set ${start} anew, ` +
            'say to a time before the first of them. If the job still counts the old ones, set audit.scope to rows that do not.',
        );
      }
      auditor.log.warn(`The ${noun}s are not those that were loaded: ${error.message}. They are loaded afresh.`);
      return undefined;
    }
  }

  function explained(error: unknown): unknown {
    if (error instanceof Expired) return expired(feed, source, error);
    if (!(error instanceof Replaced)) return error;
    const fix = from.kind === 'topic' ? ` If this lasts, set ${start} anew, which loads them afresh.` : '';
    return new Refusal(`The ${noun}s changed as they were read: ${error.message}. Audit again.${fix}`);
  }

  async function plan(loaded: Loaded | undefined, isIntact: boolean): Promise<Plan> {
    const again = await surveyAgain(loaded);
    const survey = again ?? (await source.survey(new Map()));
    if (survey.compaction) throw compacted(feed, source);
    const isKept = Boolean(again) && isIntact && loaded?.columns === columns && loaded.engine === definition.into.engine;
    // A load of the same input begins where the last did. If it began later, the events between would be missed in silence.
    const isSame = loaded?.input === input && (again !== undefined || isSameTopic(feed, loaded.origins, survey));
    const origins = isSame ? loaded.origins : await originsOf(feed, source, survey);
    const positions = isKept ? loaded.positions : origins;
    for (const [partition, extent] of survey.partitions) {
      const offset = positions.get(partition)?.offset ?? 0;
      if (offset < extent.start.offset) throw expired(feed, source, new Expired(partition, offset, extent.start.offset));
    }

    async function* read(into: Changes, signal: AbortSignal, onEvent?: OnEvent): AsyncGenerator<Positions> {
      const reached = new Map(positions);
      try {
        for await (const { partition, to, messages, hasGaps } of readOn(source, positions, survey, signal)) {
          if (hasGaps) throw compacted(feed, source);
          decode(messages, into, onEvent);
          yield new Map(reached.set(partition, to));
        }
      } catch (error) {
        throw explained(error);
      }
    }
    return { isKept, isContinued: again !== undefined, standing: { input, columns, origins, positions }, read };
  }

  return { name: source.name, definition, plan };
}
