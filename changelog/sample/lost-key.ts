/** Under upsert or delta, records that have none of the key's columns all get the key NULL, and the table has one row. */
import { counted } from '../../runtime/words.js';
import type { Definition, Limits } from '../pipeline.js';
import { NULL_CELL } from '../row.js';
import type { Fault, Judged } from './format-fault.js';
import { fieldsOf, parseJson, unwrap } from './json.js';
import { EVIDENCE, keyBytes, tryDecoding, type Sampled, type Trial } from './sample.js';
import { quotedNames } from './settings.js';

/** Whether no record has the column, if only as null. Where it is NOT NULL, a decoder tells the two apart. */
function isAbsent(name: string, records: readonly Sampled[], definition: Definition, limits: Limits): boolean {
  const columns = definition.columns.map((column) => ({ ...column, type: { ...column.type, nullable: column.name !== name } }));
  // Upsert may reject a record for its message's key, and retract for its old row, before either comes to the column.
  const trials = (['upsert', 'retract'] as const).map((changelog) =>
    tryDecoding(records, { ...definition, changelog, columns }, limits),
  );
  const reasons = trials.map(({ letters }) => letters.filter(({ column }) => column === name).map(({ reason }) => reason));
  return (
    trials.every(({ changes }) => changes.length === 0) &&
    reasons.flat().every((reason) => reason.includes('is missing')) &&
    reasons.some(({ length }) => length >= EVIDENCE)
  );
}

/** `trial` is of the same records. */
export function lostKey(
  records: readonly Sampled[],
  trial: Trial,
  { definition, whereIs }: Judged,
  limits: Limits,
): Fault | undefined {
  const { changelog, key } = definition;
  const blank = key.map(() => NULL_CELL).join('\t');
  if (changelog === 'retract' || key.length === 0 || trial.changes.some((change) => change.key !== blank)) return undefined;
  if (!key.every((name) => isAbsent(name, records, definition, limits))) return undefined;
  const keyTree = parseJson(keyBytes(records[0]));
  const keyFields = [...fieldsOf(keyTree && unwrap(keyTree).payload).keys()];
  const sentences = [
    `None of the first ${counted(records.length, 'record')} has a column of the key (${quotedNames(key)}), so none can be told from another.`,
    trial.unknownFields.length > 0 && `Besides the columns, their rows have ${quotedNames(trial.unknownFields)}.`,
    keyFields.length > 0 && `Their keys have ${quotedNames(keyFields)}.`,
  ];
  return {
    problem: sentences.filter(Boolean).join(' '),
    fix: `Name the key's columns as the fields are named, in the same letter case, or give them a read.path (${whereIs('key')})`,
  };
}
