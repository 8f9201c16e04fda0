/** Which kind of changelog a stream is, and which key it has. */
import { counted } from '../../runtime/words.js';
import { NULL_CELL } from '../row.js';
import { guessed, known, type Draft, type Noted, type Outline } from './draft.js';
import { asFirings } from './firings.js';
import { findKey, isIdName, isOwnId, isUnique, keyAt, replacements, type History, type Places } from './keys.js';
import { upsertSigns } from './kind.js';

export type Meaning = Pick<Draft, 'key' | 'changelog'>;

export interface Setting {
  /** Why the stream can only be an upsert stream, if it can. */
  readonly upsert?: Noted<'upsert'>;
  /** Whether the input can have keys, as a plain file cannot. */
  readonly mayHaveKeys: boolean;
  readonly isLate: boolean;
}

const NO_KEY = 'No columns were seen to identify a row, so the table is a multiset, which is right for any retract stream.';
const UNIQUE = 'No two live rows of the sample share it. If two ever do, a Postgres table shows one. [] is always safe.';
const APPENDS =
  'Nothing was retracted, so every record is taken to add a row. If a later one replaces it, use upsert with a key.';

/** The columns that every retraction has, if no retraction equals a row and they all leave the others NULL. */
function removalKey({ changes, cells }: History, candidates: Places): Places | undefined {
  const added = new Set(changes.filter(({ weight }) => weight > 0).map(({ row }) => row));
  const removals = cells.filter((_, i) => changes[i].weight < 0 && !added.has(changes[i].row));
  const isSet = (rows: History['cells'], c: number): boolean => rows.some((row) => (row[c] ?? NULL_CELL) !== NULL_CELL);
  const places = candidates.filter((c) => isSet(removals, c));
  const width = cells.reduce((most, { length }) => Math.max(most, length), 0);
  const isPartial = Array.from({ length: width }).some(
    (_, c) => !isSet(removals, c) && cells.every((row, i) => changes[i].weight < 0 || isSet([row], c)),
  );
  return removals.length * 2 > changes.filter(({ weight }) => weight < 0).length && isPartial && places.length > 0
    ? places
    : undefined;
}

export function meaningOf(outline: Outline, history: History, { upsert, mayHaveKeys, isLate }: Setting): Meaning {
  const { columns, key: given, isCapture } = outline;
  const { retractions } = history;
  const names = columns.map(({ name }) => name);
  const candidates = columns.flatMap(({ type }, c) =>
    /^(?:FLOAT|DOUBLE|ARRAY|MAP|MULTISET|ROW|DECIMAL\(\d+, ?[1-9])/.test(type) ? [] : [c],
  );
  const keyOf = (places: Places, why: string): Meaning['key'] =>
    guessed(
      places.map((c) => names[c]),
      why,
    );
  const stated = given?.value.map((name) => names.indexOf(name));
  const isFlat = !outline.format.value.type.includes('-') && retractions === 0;
  const [id] = [...candidates.filter((c) => isOwnId(names[c])), ...candidates.filter((c) => isIdName(names[c]))];
  const removed = removalKey(history, candidates);
  const found = (): ReturnType<typeof findKey> => findKey(history, names, candidates);

  const certain = outline.changelog?.value === 'upsert' ? outline.changelog : upsert;
  const changelog = certain ?? (removed && guessed('upsert' as const, 'Retractions hold only a part of their rows.'));
  if (changelog) {
    if (given) return { changelog, key: given };
    const ids = removed?.filter((c) => isIdName(names[c]));
    const places = ids?.length ? ids : (removed ?? (id === undefined ? (found()?.places ?? [candidates[0] ?? 0]) : [id]));
    return { changelog, key: keyOf(places, 'Upsert needs a key, and the messages name none. A wrong one loses rows: check it.') };
  }

  const repeats = "A database's change capture may repeat records after a restart, which is harmless only by key.";
  if (isCapture && given) return { changelog: known('upsert', repeats), key: given };
  // Debezium gives a key to every record of a table that has one.
  if (isCapture && mayHaveKeys && outline.format.value.type.startsWith('debezium')) {
    return {
      changelog: guessed('retract', 'The source table seems to have no primary key.'),
      key: known([], 'The records have no keys.'),
    };
  }

  const haveOwnIds = isOwnId(names[id] ?? '') && isUnique(history, [id]);
  // A PRIMARY KEY is the row's key, whatever it leaves out. Events may name their session, and are no firings.
  const firings =
    retractions === 0 && !isCapture && !outline.changelog && !haveOwnIds ? asFirings(columns, given?.value) : undefined;
  if (firings) return firings;

  const retract =
    retractions > 0
      ? known('retract' as const, `${counted(retractions, 'record')} of the sample retract a whole row.`)
      : guessed('retract' as const, APPENDS);
  const replaced = (count: number): Noted<'upsert'> =>
    guessed('upsert', `${counted(count, 'row')} came for a key that had one, with no retraction.`);
  if (given && stated) {
    const keyed = history.changes.map((change, i) => ({ ...change, key: keyAt(history.cells[i], stated) }));
    if (!isLate && upsertSigns(keyed).partial * 2 > retractions && retractions > 0) {
      return { changelog: guessed('upsert', 'Retractions do not equal the rows of their keys.'), key: given };
    }
    // A key of events, such as their user, only chooses a partition.
    const areEvents = isFlat && haveOwnIds && !stated.includes(id);
    const count = replacements(history, stated);
    if (isUnique(history, stated) && (!isFlat || outline.changelog)) return { changelog: retract, key: given };
    if (!areEvents && count > 0) return { changelog: replaced(count), key: given };
    if (!areEvents && isFlat) return { changelog: guessed('upsert', 'The rows have keys, and none is retracted.'), key: given };
    if (outline.changelog) return { changelog: retract, key: given };
  }

  const best = found();
  if (best?.isUpsert)
    return {
      changelog: replaced(replacements(history, best.places)),
      key: keyOf(best.places, 'Its retractions are always of its latest row.'),
    };
  if (best && isCapture && best.places.every((c) => isIdName(names[c]))) {
    return { changelog: guessed('upsert', repeats), key: keyOf(best.places, "It should be the source table's primary key.") };
  }
  if (best) return { changelog: retract, key: keyOf(best.places, UNIQUE) };
  const count = retractions === 0 && isOwnId(names[id] ?? '') ? replacements(history, [id]) : 0;
  if (count > 0) return { changelog: replaced(count), key: keyOf([id], 'By its name.') };
  return { changelog: retract, key: guessed([], NO_KEY) };
}
