/**
 * How a fold holds firings: deltas, and sessions that merge. For each key and partition it has the last firing, the `sums` of those
 * since the key was last removed, and the last tombstone. So it comes to the same whichever partition it reads first.
 */
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { NULL_CELL, UNSENT_CELL } from '../../changelog/row.js';
import { literal } from '../postgres/quote.js';

/** Where the summed columns are in a row. One that is added comes last, so the others keep their places in `sums`. */
export function sumPlaces(definition: Definition): number[] {
  return rowColumns(definition).flatMap(({ name }, place) => (definition.sum?.includes(name) ? [place] : []));
}

/** An array of sums. `of` is given a subscript in such an array, and the column's place in a row. */
export function eachSum(definition: Definition, of: (subscript: string, place: number) => string): string {
  const sums = sumPlaces(definition).map((place, s) => of(`[${s + 1}]`, place));
  return `ARRAY[${sums.join()}]::numeric[]`;
}

/** A row has no cells for the NULLs at its end. */
export function sumsIn(definition: Definition, row: string): string {
  const cell = (place: number): string => `nullif(split_part(${row}, ${literal('\t')}, ${place + 1}), '')`;
  return eachSum(definition, (_, place) => `nullif(${cell(place)}, ${literal(NULL_CELL)})::numeric`);
}

export function plus(definition: Definition, a: string, b: string): string {
  return eachSum(definition, (s) => `coalesce(${a}${s} + ${b}${s}, ${a}${s}, ${b}${s})`);
}

/** A sum that the fold cannot know. It stays so whatever is added, and is read as a value that was not sent. */
export const UNKNOWN = `'NaN'`;

/** The cell at this place, from `sums` if it is summed. */
export function cellOrSum(definition: Definition, place: number, cell: string): string {
  const s = sumPlaces(definition).indexOf(place);
  if (s < 0) return cell;
  return `coalesce(replace(trim_scale(sums[${s + 1}])::text, ${UNKNOWN}, ${literal(UNSENT_CELL)}), ${literal(NULL_CELL)})`;
}
