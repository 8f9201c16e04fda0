/** From a sample, a DDL or both to a draft of each pipeline. */
import type { Input, Limits } from '../../changelog/pipeline.js';
import { guessed, type Draft, type Outline } from '../../changelog/sample/draft.js';
import { edgesOf } from '../../changelog/sample/firings.js';
import { DOCUMENT_FIX } from '../../changelog/sample/format-fault.js';
import { complete } from '../../changelog/sample/guess.js';
import type { Part } from '../../changelog/sample/json-outline.js';
import { partsOf } from '../../changelog/sample/outline.js';
import { hasBinaryKeys, streamsOf, type Recognised } from '../../changelog/sample/recognise.js';
import { beginsLate, type Sample } from '../../changelog/sample/sample.js';
import { noWindow } from '../../changelog/sample/windows.js';
import { Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { judgeFieldName } from '../config/names.js';
import { listed } from '../config/problems.js';
import type { Ddl } from './ddl.js';

export interface Look {
  readonly from: Input;
  readonly sample: Sample;
  readonly found: Recognised | undefined;
  readonly isCompacted: boolean;
  readonly partitions: number;
  /** Whether the topic's beginning has expired. */
  readonly isLate: boolean;
}

export interface TableDraft {
  /** The source table, if the input has several. */
  readonly table?: string;
  readonly draft: Draft;
}

export const bareName = (table: string): string => table.slice(table.lastIndexOf('.') + 1);

export function draftOfDdl({ outline, place }: Ddl): TableDraft {
  const { format, changelog = guessed('retract', ''), key } = outline;
  if (!format) {
    throw new Refusal(
      `${place}: The table has no format that trueup reads. Have the job write debezium-json, or give --topic or --file to sample.`,
    );
  }
  const noKey = guessed([], 'The DDL has no PRIMARY KEY, so the table is a multiset, which is right for any retract stream.');
  const notes = [
    ...outline.notes,
    ...(edgesOf(outline.columns) ? [noWindow('only a sample shows how long the windows are')] : []),
  ];
  return { draft: { ...outline, format, changelog, key: key ?? noKey, notes } };
}

/** The DDL knows the columns, and the sample knows what is really written. */
function merged(seen: Outline, { outline }: Ddl): Outline {
  const names = outline.columns.map(({ name }) => name);
  const { value } = seen.format;
  const seenKey = seen.key?.value.every((name) => names.includes(name)) ? seen.key : undefined;
  return {
    ...seen,
    format: { ...seen.format, value: 'order' in value ? { ...value, order: names } : value },
    columns: outline.columns,
    key: outline.key ?? seenKey,
    changelog: seen.changelog ?? (outline.key && outline.changelog),
    notes: outline.notes,
  };
}

function nameable(outline: Outline): Outline {
  const columns = outline.columns.filter(({ name }) => !judgeFieldName(name));
  const note = 'WARNING: a field whose name is empty, or has a NUL or half a character, is left out.';
  return columns.length === outline.columns.length ? outline : { ...outline, columns, notes: [...outline.notes, note] };
}

function chosen(parts: readonly Part[], wanted: string | undefined): readonly Part[] {
  const own = parts.filter(({ table }) => wanted === undefined || table === wanted || bareName(table ?? '') === wanted);
  if (own.length > 0) return own;
  const tables = parts.flatMap(({ table }) => table ?? []);
  throw new Refusal(
    `The sample has no table ${wanted}. ${tables.length > 0 ? `It has ${listed(tables, 'and')}` : 'Leave --table out'}.`,
  );
}

export function draftsOf(look: Look, ddl: Ddl | undefined, table: string | undefined, limits: Limits): TableDraft[] {
  const { from, sample, isCompacted, partitions } = look;
  const { records } = sample;
  // Any keyed bytes are a KTable in some serde, so that is the last resort.
  const streams = streamsOf(records);
  const isSerde = look.found?.type === 'json' && hasBinaryKeys(streams);
  const found = isSerde ? streams : (look.found ?? streams);
  if (found?.type === 'document') throw new Refusal(`The input is a JSON document, not one message a line. ${DOCUMENT_FIX}.`);
  const parts =
    found && found.type !== 'kcat' ? partsOf(records, found, { isCompacted, isTableWanted: !ddl && table !== undefined }) : [];
  if (parts.every(({ outline }) => outline.columns.length === 0)) {
    const reason = records.map(({ messages, i }) => messages.unreadable?.get(i)).find(Boolean);
    throw new Refusal(
      `No rows were found in the first ${counted(records.length, 'record')}. ` +
        (reason
          ? `A line ${reason}.`
          : 'They are in no format that trueup reads: JSON, CSV with ADD and RETRACT, print, Avro or Kafka Streams.'),
    );
  }
  const isLate = look.isLate || (from.kind === 'kcat' && beginsLate(records));
  return chosen(parts, !ddl ? table : parts.length > 1 ? ddl.table.name : undefined).map(({ table, records, outline }) => {
    const grounds = {
      sample: { ...sample, records },
      isCompacted,
      partitions,
      isLate,
      limits,
      mayHaveKeys: from.kind !== 'file',
    };
    return { table, draft: complete(ddl ? merged(outline, ddl) : nameable(outline), grounds) };
  });
}
