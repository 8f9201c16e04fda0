/** Completes an outline by what the real decoder makes of the sample. */
import { counted } from '../../runtime/words.js';
import type { Definition, Limits } from '../pipeline.js';
import { NULL_CELL, unescapeText } from '../row.js';
import { parseType } from '../type-parser.js';
import { guessed, known, type Draft, type Outline } from './draft.js';
import { historyOf } from './keys.js';
import { findMarking, trueMeansBy } from './marks.js';
import { meaningOf, type Setting } from './meaning.js';
import { tally } from './polarity.js';
import { isTombstone, needingUpsert, tryDecoding, type Sample, type Trial } from './sample.js';
import { withWindow } from './windows.js';

export interface Grounds extends Omit<Setting, 'upsert'> {
  readonly sample: Sample;
  readonly isCompacted: boolean;
  readonly partitions: number;
  readonly limits: Limits;
}

/** With no key and as a retract stream, which shows every row whole. */
function definitionOf({ format, columns }: Outline): Definition {
  return {
    input: '',
    format: format.value,
    changelog: 'retract',
    key: [],
    columns: columns.map(({ name, type, as }) => ({
      name,
      type: { ...parseType(type), nullable: true },
      ...(as && { read: { as } }),
    })),
    into: { engine: 'postgres', table: '', mode: 'sign' },
  };
}

const read = (outline: Outline, { sample, limits }: Grounds): Trial => tryDecoding(sample.records, definitionOf(outline), limits);

/** A guessed type that a value does not fit gives way to STRING, which loses nothing. That takes no array or object. */
function fitted(outline: Outline, grounds: Grounds): Outline {
  const { letters } = read(outline, grounds);
  const notes = [...outline.notes];
  const columns = outline.columns.flatMap((column) => {
    const { name, type, guess } = column;
    const own = letters.filter((it) => it.column === name && !it.reason.includes('placeholder'));
    if (own.length === 0 || guess === undefined) return column;
    if (!/^STRING|</.test(type))
      return { name, type: 'STRING', guess: `not ${type}, because of ${own[0].reason.replace(/\.$/, '')}` };
    if (own.length * 10 < grounds.sample.records.length || outline.key?.value.includes(name)) return column;
    notes.push(`WARNING: no type holds the values of the field ${name}, so it is left out. ${own[0].reason}`);
    return [];
  });
  const isSettled = outline.columns.every((column, c) => column === columns[c]);
  return isSettled ? outline : fitted({ ...outline, columns, notes }, grounds);
}

/** Finds out how retractions are marked, where the format leaves that open. */
function marked(outline: Outline, grounds: Grounds): Outline & { isUpsert?: boolean } {
  const { type } = outline.format.value;
  if (type !== 'tuple-json' && ((type !== 'json' && type !== 'avro') || outline.changelog?.isGuess === false)) return outline;
  const { changes } = read(outline, grounds);
  const byOrder = 'Read so, rows are added before they are retracted.';
  if (type === 'tuple-json')
    return { ...outline, format: guessed({ type, trueMeans: trueMeansBy(tally(changes, 'retract')) }, byOrder) };

  const names = outline.columns.map(({ name }) => name);
  const cellsOf = (cells: string[]): (string | null)[] =>
    names.map((_, c) => ((cells[c] ?? NULL_CELL) === NULL_CELL ? null : unescapeText(cells[c])));
  const marking = findMarking({ names, rows: changes.map(({ row }) => cellsOf(row.split('\t'))) });
  if (!marking || outline.key?.value.includes(marking.field)) return outline;
  const { field, marks, isUpsert } = marking;
  const metadata = marking.metadata.filter((name) => !outline.key?.value.includes(name));
  const why = `The field ${field} seems to mark retractions, and ${counted(marking.retractions, 'record')} of the sample would be one.`;
  const dropped = `These fields describe a record and not its row, so they are no columns: ${metadata.join(', ')}.`;
  return {
    ...outline,
    format: guessed({ type, ...marks }, why),
    columns: outline.columns.filter(({ name }) => name !== field && !metadata.includes(name)),
    notes: [...outline.notes, ...(metadata.length > 0 ? [dropped] : [])],
    changelog: undefined,
    isUpsert,
  };
}

function drafted(given: Outline, grounds: Grounds): Draft {
  const { key, changelog, format } = given;
  // These have their own meaning, and cannot be read with no key.
  if (key && changelog && ['kafka-streams', 'change-csv'].includes(format.value.type)) return { ...given, key, changelog };
  const { isUpsert, ...outline } = marked(fitted(given, grounds), grounds);
  const { changes, letters, truncates } = read(outline, grounds);
  const lacking = needingUpsert(letters);
  const upsert =
    (grounds.isCompacted && known('upsert' as const, "The topic is compacted, so it keeps only a key's latest record.")) ||
    (lacking.some(({ value }) => value === null) && known('upsert' as const, 'Tombstones remove keys.')) ||
    (lacking.length > 0 && known('upsert' as const, 'Updates or deletes come without their old rows.')) ||
    (isUpsert ? guessed('upsert' as const, 'With such marks, an update comes with no retraction.') : undefined);
  const draft = { ...outline, ...meaningOf(outline, historyOf(changes, grounds.sample.isWhole), { ...grounds, upsert }) };
  if (truncates === 0) return draft;
  if (grounds.partitions === 1)
    return { ...draft, onTruncate: guessed('apply', 'The sample holds a truncate, which empties the table.') };
  const stops =
    'WARNING: the sample holds a truncate, which has no order against other partitions, so run stops there. See on_truncate.';
  return { ...draft, notes: [...draft.notes, stops] };
}

export function complete(given: Outline, grounds: Grounds): Draft {
  const { records } = grounds.sample;
  return withWindow(drafted(given, grounds), (draft) => {
    const definition = { ...definitionOf(draft), key: draft.key.value, changelog: draft.changelog.value };
    const { changes } = tryDecoding(records, definition, grounds.limits);
    return { definition, changes, hasTombstones: records.some(isTombstone) };
  });
}
