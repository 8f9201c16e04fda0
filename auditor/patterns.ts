/** What all the wrong keys of one cause have in common. Each key can only rule a pattern out, so none is kept. */
import type { KeyPattern } from '../changelog/formats/images.js';
import { rowColumns, type Column, type Definition } from '../changelog/pipeline.js';
import { cellJson } from '../changelog/row-json.js';
import { NULL_CELL } from '../changelog/row.js';
import { LONGEST_CELL, type Sample } from '../store/ledger/fold-sample.js';
import type { Difference } from './blame.js';

const MOST_COLUMNS = 3;
/** Two keys are often neighbours by chance. */
const FEWEST_IN_ONE_PLACE = 3;
/** A stretch of time is narrow if it is no more than this share of the table's range. */
const NARROW = 1 / 4;

const KINDS: Partial<Record<Difference['kind'], string>> = {
  missing: 'only missing rows',
  extra: 'only extra rows',
  conflict: 'only keys with several live rows',
  unmatched_retraction: 'only retractions of rows that were never added',
};

export interface Patterns {
  add(key: KeyPattern, difference: Difference): void;
  /** The places in a row where the keys lie close together, which only a sample can tell from the whole table's doing so. */
  places(): number[];
  /** None unless all `count` keys were added. */
  describe(count: number, sample: Sample): string[];
}

interface Span {
  first?: string;
  last?: string;
}

/** Those in which one expected row differs from the one that was found. */
export function differingColumns(columns: readonly Column[], difference: Difference): readonly string[] {
  const { expected, actual } = difference;
  if (difference.columns) return difference.columns;
  if (expected.size !== 1 || actual.size !== 1) return [];
  const [wanted, found] = [expected, actual].map((counts) => [...counts.keys()][0].split('\t'));
  return columns.filter((_, c) => (wanted[c] ?? NULL_CELL) !== (found[c] ?? NULL_CELL)).map(({ name }) => name);
}

const isTime = ({ type }: Column): boolean => type.kind === 'date' || type.kind === 'timestamp';
const msOf = (cell: string): number => Date.parse(cell.includes(' ') ? `${cell.replace(' ', 'T')}Z` : cell);

function placeOf(column: Column, { first = '', last = '' }: Span, cells: readonly string[]): string[] {
  const inside = cells.filter((cell) => cell >= first && cell <= last).length;
  if (cells.length === 0 || inside > cells.length / 2) return [];
  const [from, to] = [first, last].map((cell) => cellJson(cell, column.type));
  if (first === last) return [`only where ${column.name} is ${from}`];
  // The outermost times are left out, since one of 1970 would make any stretch seem narrow.
  const times = cells.map(msOf).filter(Number.isFinite);
  const trim = Math.floor(times.sort((a, b) => a - b).length / 20);
  const isNarrow = msOf(last) - msOf(first) <= NARROW * (times[times.length - 1 - trim] - times[trim]);
  return isNarrow ? [`only where ${column.name} is from ${from} to ${to}`] : [];
}

export function trackPatterns(definition: Definition): Patterns {
  const columns = rowColumns(definition);
  const keyWidth = definition.key.length || columns.length;
  const kinds = new Set<Difference['kind']>();
  /** Time columns, while every row has a time there, and key columns, while every key has the same value there. */
  const spans = new Map<number, Span>(columns.flatMap((it, c) => (isTime(it) || c < keyWidth ? [[c, {}]] : [])));
  let differing: Set<string> | undefined = new Set();
  let added = 0;

  function widen(place: number, span: Span, cell: string | null): void {
    const isOpen = isTime(columns[place]) ? cell !== NULL_CELL : (span.first ?? cell) === cell;
    if (cell === null || cell.length > LONGEST_CELL || !isOpen) return void spans.delete(place);
    if (span.first === undefined || cell < span.first) span.first = cell;
    if (span.last === undefined || cell > span.last) span.last = cell;
  }

  function noteColumns(union: Set<string>, difference: Difference): void {
    const [[wanted], [found]] = [difference.expected.values(), difference.actual.values()];
    const names = difference.kind === 'different' && wanted === found ? differingColumns(columns, difference) : [];
    for (const name of names) union.add(name);
    if (names.length === 0 || union.size > MOST_COLUMNS) differing = undefined;
  }

  const places = (): number[] => (added < FEWEST_IN_ONE_PLACE ? [] : [...spans.keys()]);

  return {
    places,

    add(key, difference) {
      added++;
      kinds.add(difference.kind);
      if (differing) noteColumns(differing, difference);
      let rows: string[][] | undefined;
      for (const [place, span] of spans) {
        if (place < keyWidth) widen(place, span, place < key.length ? key[place] : NULL_CELL);
        else {
          rows ??= [...difference.expected.keys(), ...difference.actual.keys()].map((row) => row.split('\t'));
          if (rows.length === 0) spans.delete(place);
          for (const cells of rows) widen(place, span, cells[place] ?? NULL_CELL);
        }
      }
    },

    describe(count, sample) {
      if (count !== added || count < 2) return [];
      const names = columns.map(({ name }) => name).filter((name) => differing?.has(name));
      const isFew = names.length === 1 || (names.length > 1 && names.length < columns.length - keyWidth);
      return [
        ...(kinds.size === 1 ? [...kinds].flatMap((kind) => KINDS[kind] ?? []) : []),
        ...(isFew ? [`only the ${names.length === 1 ? 'column' : 'columns'} ${names.join(', ')}`] : []),
        ...places().flatMap((place) => placeOf(columns[place], spans.get(place) ?? {}, sample.get(place) ?? [])),
      ];
    },
  };
}
