/** The input of `audit.source.events`: how it is decoded, what is left to read of it, and the faults that end an audit. */
import type { Events } from '../changelog/audit-plan.js';
import type { Changes } from '../changelog/changes.js';
import { createDecoder, placeOf } from '../changelog/decode.js';
import type { Messages, Positions } from '../changelog/messages.js';
import type { Definition, Engine, Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { Expired, Replaced, type Chunk, type Source, type Survey } from '../source/source.js';
import type { Loaded } from '../store/events-ledger.js';
import { limitsOf } from '../store/tables.js';
import type { Auditor } from './auditor.js';

const START = 'audit.source.events.from.start';

/** Where a load stands, and what it is of. */
export type Standing = Pick<Loaded, 'input' | 'columns' | 'origins' | 'positions'>;

export interface Plan {
  /** False if what was loaded must give way. */
  readonly isKept: boolean;
  readonly standing: Standing;
  /** Appends the events that are yet to be read to `into`, and gives the positions after each chunk of them. */
  read(into: Changes, signal: AbortSignal): AsyncGenerator<Positions>;
}

export interface EventsInput {
  readonly definition: Definition;
  /** Writes nothing. It refuses before anything is dropped, since the input may no longer have what was loaded. */
  plan(loaded: Loaded | undefined, isIntact: boolean): Promise<Plan>;
}

/** A multiset that only grows. The mode is the one whose blocks need no hashes. */
function definitionOf({ from, columns }: Events, engine: Engine): Definition {
  const input = from.kind === 'topic' ? `topic ${from.topic} from ${from.start ?? 'its beginning'}` : from.kind;
  const into = { engine, table: 'events', mode: engine === 'clickhouse' ? 'upsert' : 'sign' } as const;
  return { input, format: { type: 'json' }, changelog: 'retract', key: [], columns, into };
}

function decoderOf({ from }: Events, definition: Definition, source: Source): (messages: Messages, into: Changes) => void {
  const decode = createDecoder(definition, limitsOf(definition.into));
  const fix =
    from.kind === 'topic'
      ? `or set ${START} to a time after it, which gives up the events before it`
      : 'or the line. If it is the last and is still being written, audit again';
  return (messages, into) => {
    for (let i = 0; i < messages.count; i++) {
      const letter = decode(messages, i, into);
      if (!letter) continue;
      throw new Refusal(
        `The event at ${placeOf(letter, from.kind)} of ${source.name} cannot be read. ` +
          `${letter.value ? letter.reason : 'It is a tombstone.'} Correct columns or read under audit.source.events, ${fix}.`,
      );
    }
  };
}

function compacted({ name }: Source): Refusal {
  return new Refusal(
    `The ${name} is or was compacted, which drops events. Set cleanup.policy=delete on it, and ${START} to a time after that.`,
  );
}

function expired({ name }: Source, { message }: Expired): Refusal {
  return new Refusal(
    `In ${name}, ${message}, so some events cannot be loaded. If you changed audit.source.events, change it back to keep those that were. ` +
      `To go on without them, set ${START} to a later time, and audit.scope to rows that need no earlier event. ` +
      "Audit more often than the topic's retention.",
  );
}

async function originsOf({ from }: Events, source: Source, { partitions }: Survey): Promise<Positions> {
  const wanted = from.kind === 'topic' ? from.start : undefined;
  const timed = typeof wanted === 'number' ? await source.offsetsAt(wanted) : undefined;
  const origins = [...partitions].map(([partition, { start, end }]) => {
    const offset = wanted === undefined ? 0 : Math.max(start.offset, wanted === 'latest' ? end : (timed?.get(partition) ?? 0));
    return [partition, { offset, mark: start.mark }] as const;
  });
  return new Map(origins);
}

/** Whether it is the topic that the origins are of, even if it has lost the end of its log. Their marks are its id. */
function isSameTopic({ from }: Events, origins: Positions, { partitions }: Survey): boolean {
  return from.kind === 'topic' && [...origins].every(([p, { mark }]) => mark === partitions.get(p)?.start.mark);
}

export async function openEventsInput(auditor: Auditor, pipeline: Pipeline, events: Events): Promise<EventsInput> {
  const definition = definitionOf(events, pipeline.definition.into.engine);
  const source = await auditor.source({ name: pipeline.name, from: events.from, definition });
  const decode = decoderOf(events, definition, source);
  const { input } = definition;
  const columns = JSON.stringify(events.columns);

  /** Undefined unless it is the input that was loaded. */
  async function surveyAgain(loaded: Loaded | undefined): Promise<Survey | undefined> {
    try {
      return loaded?.input === input ? await source.survey(loaded.positions) : undefined;
    } catch (error) {
      if (!(error instanceof Replaced)) throw error;
      // A file is taken as complete, but the job may well count the events of the topic that is gone.
      if (loaded && events.from.kind === 'topic' && !isSameTopic(events, loaded.origins, await source.survey(new Map()))) {
        throw new Refusal(
          `The events are not those that were loaded: ${error.message}. To give those up and load the new ones, set ${START} anew, ` +
            'say to a time before the first of them. If the job still counts the old ones, set audit.scope to rows that do not.',
        );
      }
      auditor.log.warn(`The events are not those that were loaded: ${error.message}. They are loaded afresh.`);
      return undefined;
    }
  }

  function explained(error: unknown): unknown {
    if (error instanceof Expired) return expired(source, error);
    if (!(error instanceof Replaced)) return error;
    const fix = events.from.kind === 'topic' ? ` If this lasts, set ${START} anew, which loads them afresh.` : '';
    return new Refusal(`The events changed as they were read: ${error.message}. Audit again.${fix}`);
  }

  async function plan(loaded: Loaded | undefined, isIntact: boolean): Promise<Plan> {
    const again = await surveyAgain(loaded);
    const survey = again ?? (await source.survey(new Map()));
    if (survey.compaction) throw compacted(source);
    const isKept = Boolean(again) && isIntact && loaded?.columns === columns && loaded.engine === definition.into.engine;
    // A load of the same input begins where the last did. If it began later, the events between would be missed in silence.
    const isSame = loaded?.input === input && (again !== undefined || isSameTopic(events, loaded.origins, survey));
    const origins = isSame ? loaded.origins : await originsOf(events, source, survey);
    const positions = isKept ? loaded.positions : origins;
    const ranges = [...survey.partitions].map(([partition, { start, end }]) => {
      const from = positions.get(partition) ?? { offset: 0, mark: start.mark };
      if (from.offset < start.offset) throw expired(source, new Expired(partition, from.offset, start.offset));
      return [partition, { from, to: end }] as const;
    });
    const unread = new Map(ranges.filter(([, { from, to }]) => from.offset < to));

    async function* read(into: Changes, signal: AbortSignal): AsyncGenerator<Positions> {
      const reached = new Map(positions);
      const chunks: AsyncIterable<Chunk> | [] = unread.size > 0 ? source.read(unread, signal) : [];
      try {
        for await (const { partition, to, messages, hasGaps } of chunks) {
          if (hasGaps) throw compacted(source);
          decode(messages, into);
          yield new Map(reached.set(partition, to));
        }
      } catch (error) {
        throw explained(error);
      }
      signal.throwIfAborted();
    }
    return { isKept, standing: { input, columns, origins, positions }, read };
  }

  return { definition, plan };
}
