/** Whether a whole input is in another format than a pipeline says. */
import { placeOf } from '../dead-letter.js';
import { isAvro, type Format } from '../format.js';
import { rowFieldNames } from '../formats/paths.js';
import { rowColumns, type Definition, type Limits, type Pipeline } from '../pipeline.js';
import { NULL_CELL } from '../row.js';
import { counted, grouped } from '../../runtime/words.js';
import { fieldsOf, imageFields, parseJson, rowsOf, unwrap, type JsonType } from './json.js';
import { lostKey } from './lost-key.js';
import { hasBinaryKeys, recognise, streamsOf, type Recognised, type Recognition } from './recognise.js';
import { EVIDENCE, glanceAt, isNearlyAll, isTombstone, tryDecoding, valueBytes, type Sampled, type Trial } from './sample.js';
import { quotedNames, spellFormat } from './settings.js';

export interface Fault {
  readonly problem: string;
  readonly fix: string;
}

export const DOCUMENT_FIX = "Write one message a line, as `jq -c '.[]'` does with an array, and `jq -c .` with objects";

/** Enough to tell a format by, and few enough to cost nothing. */
const GLANCE = 64;

const fieldNames = ({ columns }: Definition): string[] => rowFieldNames(columns);

function settingFor(found: Exclude<Recognised, { type: 'kcat' | 'document' }>): string {
  switch (found.type) {
    case 'tuple-json':
      return '{ type: tuple-json, true_means: add }, or retract if true retracts';
    case 'avro':
      return 'avro, or debezium-avro for change events, with schema_registry.url';
    case 'kafka-streams':
      return spellFormat({ ...found, window: found.windowed && { kind: found.windowed, start: '' } });
    case 'change-csv':
      return spellFormat({ ...found, order: [] });
    default:
      return found.type;
  }
}

/** An envelope is a flat row too, to someone who wants its `after` as a column. */
function hidesColumns({ records }: Recognition, type: JsonType, definition: Definition): boolean {
  const tree = parseJson(valueBytes(records[0]));
  const names = fieldNames(definition);
  if (!tree || imageFields(type).some((name) => names.includes(name))) return false;
  const { payload } = unwrap(tree);
  const [outer, inner] = [fieldsOf(payload), fieldsOf(rowsOf(payload, type)[0])];
  return names.some((name) => inner.has(name) && !outer.has(name)) || !names.some((name) => outer.has(name));
}

/** Whether the records are in another format, even if the decoder takes them. */
function isMisread(found: Recognition, definition: Definition, isRejected: boolean): boolean {
  const [{ format: declared }, { format: seen }] = [definition, found];
  if (seen.type === 'avro' && isAvro(declared)) return false;
  if (seen.type === 'kafka-streams' && declared.type === 'kafka-streams') {
    const isOther = seen.value !== declared.value || seen.key !== declared.key || seen.windowed !== declared.window?.kind;
    const isConfused = ['long double', 'double long', 'integer float', 'float integer'].includes(
      `${seen.value} ${declared.value}`,
    );
    return isRejected ? isOther : isConfused;
  }
  if (seen.type === declared.type) return false;
  if (isRejected) return true;
  if (seen.type === 'kcat') return declared.type === 'json' && !fieldNames(definition).includes('payload');
  if (seen.type === 'ogg-json' && declared.type === 'debezium-json') return true;
  const isEnvelope = seen.type.endsWith('-json');
  return declared.type === 'json' && isEnvelope && hidesColumns(found, seen.type as JsonType, definition);
}

function misreading({ format, records, telling }: Recognition, { from, definition, whereIs }: Judged): Fault {
  const those = `${grouped(records.length)} of the first ${counted(telling, 'record')}`;
  if (format.type === 'document') return { problem: 'The input is a JSON document, not one message a line.', fix: DOCUMENT_FIX };
  if (format.type === 'kcat') {
    const fix =
      from.kind === 'file'
        ? `Write from: { kcat: PATH } in place of file (${whereIs('from')})`
        : 'Read the topic that was dumped';
    return { problem: `${those} are lines of a dump by kcat -J.`, fix };
  }
  const name = format.type === 'json' ? 'flat json' : format.type === 'avro' ? 'Confluent-framed avro' : format.type;
  const not = format.type === definition.format.type ? ' with other serdes' : `, not ${definition.format.type}`;
  return { problem: `${those} are ${name}${not}.`, fix: `Set format: ${settingFor(format)} (${whereIs('format')})` };
}

/** Rows of nothing but NULLs leave no dead letter. */
function strangeFields(records: readonly Sampled[], { definition, whereIs }: Judged, limits: Limits): Fault | undefined {
  const columns = rowColumns(definition).map((column) => ({ ...column, type: { ...column.type, nullable: true } }));
  const { changes, letters, unknownFields } = tryDecoding(
    records,
    { ...definition, changelog: 'retract', key: [], columns },
    limits,
  );
  const blanks = changes.filter(({ row }) => row === NULL_CELL).length;
  if (blanks < EVIDENCE || !isNearlyAll(blanks, changes.length + letters.filter(({ column }) => column !== null).length))
    return undefined;
  if (changes.length > blanks) return undefined;
  const problem = `No field of the first ${counted(records.length, 'record')} is a column. They have ${quotedNames(unknownFields)}.`;
  if (definition.format.type === 'avro' && unknownFields.includes('after')) {
    return { problem, fix: `For change events, set format: debezium-avro (${whereIs('format')})` };
  }
  return { problem, fix: `Name the columns as the fields are named, in the same letter case (${whereIs('columns')})` };
}

export type Judged = Pick<Pipeline, 'from' | 'definition' | 'window'> & { readonly whereIs: (...path: string[]) => string };

const hasMarks = (format: Format): boolean => ['flag', 'op', 'weight'].some((mark) => mark in format);
const hasFields = ({ type }: Format): boolean => /json|avro/.test(type);

/** A small document has few lines, and is evidence by being valid as a whole. */
function isOneDocument(records: readonly Sampled[]): boolean {
  const tree = parseJson(Buffer.concat(records.flatMap((record) => valueBytes(record) ?? [])));
  return records.length > 1 ? tree !== undefined && 'text' in tree === false : tree?.kind === 'array' && tree.items.length > 2;
}

/** `trial` is of the same records. */
export function formatFault(records: readonly Sampled[], trial: Trial, pipeline: Judged, limits: Limits): Fault | undefined {
  const { definition, from, whereIs } = pipeline;
  const valued = records.filter((record) => !isTombstone(record));
  const letters = trial.letters.filter(({ value }) => value !== null);
  const isRejected = isNearlyAll(letters.length, valued.length);
  const found = recognise(isRejected ? valued : glanceAt(valued, GLANCE));
  if (isRejected && from.kind === 'file' && found?.format.type === 'document') {
    if (valued.length >= EVIDENCE || isOneDocument(valued)) return misreading(found, pipeline);
  }
  if (valued.length < EVIDENCE) return undefined;

  const isUnanimous = found !== undefined && isNearlyAll(found.records.length, found.telling);
  // Rows in JSON may come under keys in a serde of Kafka's.
  const streams = isRejected && (!found || found.format.type === 'json') ? streamsOf(valued) : undefined;
  if (streams && hasBinaryKeys(streams) && definition.format.type === 'json') {
    return misreading({ format: streams, records: valued, telling: valued.length }, pipeline);
  }
  if (isUnanimous && isMisread(found, definition, isRejected)) {
    const isKTable = definition.format.type === 'kafka-streams' && found.format.type === 'json';
    const all = isKTable ? { ...found, format: streams ?? found.format } : isRejected ? found : (recognise(valued) ?? found);
    if (!isKTable || isMisread(all, definition, isRejected)) return misreading(all, pipeline);
  }

  const keyFault = hasFields(definition.format) ? lostKey(valued, trial, pipeline, limits) : undefined;
  const unsplit = letters.filter(({ column }) => column === null);
  if (
    !keyFault &&
    isNearlyAll(unsplit.length, valued.length) &&
    (!isUnanimous || hasMarks(definition.format) || (from.kind === 'kcat' && unsplit[0].partition < 0))
  ) {
    return {
      problem: `${grouped(unsplit.length)} of the first ${counted(valued.length, 'record')} cannot be read as ${definition.format.type}. At ${placeOf(unsplit[0], from.kind)}: ${unsplit[0].reason}`,
      fix: `Correct format (${whereIs('format')}) or from (${whereIs('from')}). "trueup init" tells what an input is in`,
    };
  }
  if (!hasFields(definition.format)) return undefined;
  return (trial.unknownFields.length > 0 ? strangeFields(valued, pipeline, limits) : undefined) ?? keyFault;
}
