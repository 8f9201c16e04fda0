/** Decides what becomes of each dead letter in a replay. Under `upsert`, one must never overwrite a later record of its key. */
import { Changes } from '../changelog/changes.js';
import type { Decode } from '../changelog/decode.js';
import type { Messages } from '../changelog/messages.js';
import { keyOf } from '../changelog/row.js';
import { filledRows, hasUnsent, type Stretch, type Widths } from '../changelog/unsent.js';
import type { StoredLetter } from '../store/ledger/dead-letters.js';
import { FoldInput } from '../store/ledger/fold-input.js';
import { sureRows, type LastRecord } from '../store/ledger/fold-keys.js';

const WRITE_AGAIN = 'Have the producer write the row again, and then replay or discard this one.';
export const NEWER_UNKNOWN = 'records after it expired or were compacted away before an audit read them, and one may be newer';
const LEANED_ON = 'a later one of its key left out values as unchanged, which this one may have set';

export type Fault = Pick<StoredLetter, 'column' | 'reason'>;
export type Outcome = Fault | 'replayed' | 'superseded';
export type Place = Pick<StoredLetter, 'partition' | 'offset' | 'timestamp'>;

/** Keeps open a letter that has no fault of its own. */
export const obstacle = (clause: string, fix = WRITE_AGAIN): Fault => ({
  column: null,
  reason: `The record can be read now, but ${clause}. ${fix}`,
});

/** A letter, and its changes under the present configuration. */
export interface Tried extends Stretch {
  readonly letter: StoredLetter;
  readonly fault?: Fault;
  /** The fault holds only if its key has no row. */
  readonly isPartial: boolean;
}

/** What the fold knows. Under `retract` order does not matter, and it has no `last`. */
export interface Known {
  readonly noted: ReadonlySet<number>;
  readonly last?: Map<string, LastRecord[]>;
}

export interface Sorted {
  readonly changes: Changes;
  /** The changes of the letters that the fold has gone past. It takes the others when it comes to their records. */
  readonly forFold: FoldInput;
  readonly replayed: number[];
  readonly superseded: number[];
  readonly open: StoredLetter[];
}

export function tryLetters(letters: readonly StoredLetter[], messages: Messages, decode: Decode, into: Changes): Tried[] {
  return letters.map((letter, i) => {
    const first = into.count;
    const remark = letter.isRaw ? undefined : decode(messages, i, into);
    return { letter, first, end: into.count, fault: letter.isRaw ? letter : remark, isPartial: remark?.surprise === 'partial' };
  });
}

/** Across partitions only the records' times give an order, and a tie goes to what is in the table. */
export function isAfter(letter: Place, record: Place): boolean {
  return record.partition === letter.partition ? record.offset > letter.offset : record.timestamp >= letter.timestamp;
}

/** `sort` gives a letter's outcome, and adds the changes of one that is replayed. */
export function sortEach(tried: readonly Tried[], sort: (it: Tried, into: Sorted) => Outcome): Sorted {
  const sorted: Sorted = { changes: new Changes(), forFold: new FoldInput(), replayed: [], superseded: [], open: [] };
  for (const it of tried) {
    const outcome = sort(it, sorted);
    if (typeof outcome === 'string') sorted[outcome].push(it.letter.id);
    else sorted.open.push({ ...it.letter, column: outcome.column, reason: outcome.reason });
  }
  return sorted;
}

export function sortLetters(from: Changes, tried: readonly Tried[], widths: Widths, { noted, last }: Known): Sorted {
  const keyWidth = widths.key;
  const rows = new Map<string, string | undefined>(sureRows(last ?? new Map()).map((row) => [keyOf(row, keyWidth), row]));

  return sortEach(tried, (it, sorted) => {
    const { letter, first, fault, isPartial } = it;
    if (fault && !isPartial) return fault;
    const changes = filledRows(from, it, widths, rows).map((row, n) => {
      const key = from.keyText(first + n);
      return { row, key, weight: from.weights[first + n], later: last?.get(key)?.find((record) => isAfter(letter, record)) };
    });
    const due = changes.filter(({ later }) => !later);
    if (changes.some(({ later }) => later?.isPartial)) return obstacle(LEANED_ON);
    if (due.length === 0) return changes.length > 0 ? 'superseded' : 'replayed';
    if (last && !noted.has(letter.id)) return obstacle(NEWER_UNKNOWN);
    // An old key that has been used again no longer has the values that were to move to the new one.
    if (fault && (due.length < changes.length || due.some(({ row }) => hasUnsent(row)))) return fault;

    for (const { row, key, weight } of due) {
      rows.set(key, weight > 0 ? row : undefined);
      last?.set(key, [{ ...letter, key, row, isPartial, isSure: true }, ...(last.get(key) ?? [])]);
      sorted.changes.pushText(row, keyWidth, weight);
      if (noted.has(letter.id)) sorted.forFold.changes.pushText(row, keyWidth, weight);
    }
    sorted.forFold.place(letter.partition, letter.offset, letter.timestamp, letter.offset, isPartial);
    return 'replayed';
  });
}
