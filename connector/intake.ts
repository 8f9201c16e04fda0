/** Decodes a pipeline's messages under its settings for bad records and unknown fields. */
import { createDecoder, placeOf, type DeadLetter, type Decode } from '../changelog/decode.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { counted } from '../runtime/words.js';
import { ANY_FIELD } from '../store/ledger/ignored-fields.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { limitsOf } from '../store/tables.js';

const MOST_FIELDS = 1000;
const MOST_FIELD_WARNINGS = 20;
const LETTER_WARNING_MS = 10_000;

export interface Intake {
  /** A decoder reports an unknown field once, so every new reading of the input needs a new one. */
  newDecoder(): Decode;
  /** The ignored fields that the ledger may not know of. */
  unsavedFields(): string[];
  committed(fields: readonly string[], letters: readonly DeadLetter[]): void;
}

export function createIntake({ name, from, onBadRecord, onNewColumn }: Pipeline, { definition }: Entry, log: Log): Intake {
  const seen = new Set<string>();
  const unsaved = new Set<string>();
  let warnedAt = -Infinity;

  function onUnknownField(field: string): void {
    if (seen.has(field) || seen.has(ANY_FIELD)) return;
    const problem = `Records have a field ${JSON.stringify(field)}, which is not among the columns.`;
    if (onNewColumn === 'stop') throw new Refusal(`${problem} Add it to columns, or set on_new_column: ignore.`);
    if (field === ANY_FIELD) return;
    if (seen.size < MOST_FIELD_WARNINGS) log.warn(`${problem} It is ignored.`);
    const kept = seen.size < MOST_FIELDS ? field : ANY_FIELD;
    seen.add(kept);
    unsaved.add(kept);
  }

  const orStop =
    (decode: Decode): Decode =>
    (messages, i, into) => {
      const letter = decode(messages, i, into);
      if (!letter) return undefined;
      throw new Refusal(
        `Stopped before a bad record at ${placeOf(letter, from.kind)}. ${letter.reason} ` +
          'Change the column to fit it, or set on_bad_record: dead_letter to put it aside and go on.',
      );
    };

  return {
    newDecoder() {
      const decode = createDecoder(definition, limitsOf(definition.into), { onUnknownField });
      return onBadRecord === 'stop' ? orStop(decode) : decode;
    },
    unsavedFields: () => [...unsaved],
    committed(fields, letters) {
      for (const field of fields) unsaved.delete(field);
      if (letters.length === 0 || Date.now() - warnedAt < LETTER_WARNING_MS) return;
      warnedAt = Date.now();
      log.warn(
        `Rejected ${counted(letters.length, 'record')}, the first at ${placeOf(letters[0], from.kind)}. ${letters[0].reason} ` +
          `See "trueup dead-letters ${name}".`,
      );
    },
  };
}
