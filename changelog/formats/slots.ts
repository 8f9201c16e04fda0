/**
 * Where the scanner puts the parts of a JSON message. An image is a run of slots, one for each column, and is named by the first
 * of them. The slot before that one holds the object itself, and the two before that an array that it may be the first item of.
 */
import { ANY_TEXT, verbatimFor, type Verbatim } from '../cells/verbatim.js';
import { Shape } from '../json/shape.js';
import type { Column, Limits } from '../pipeline.js';
import type { Envelope } from './envelopes.js';

export const ROOT = 0;
/** The items of a message that is an array, beyond those that it should have. */
export const SURPLUS = 1;
export const OP = 2;
const SLOTS_BEFORE_IMAGE = 3;

export const objectOf = (image: number): number => image - 1;
/** The items of an image's array that have yet to be read. */
export const restOf = (image: number): number => image - 2;
const arrayOf = (image: number): number => image - 3;

export interface Slots {
  readonly count: number;
  readonly after: number;
  /** The same as `after` where a message has one row. */
  readonly before: number;
  /** The image of the message's key. */
  readonly key: number;
  readonly valueShape: Shape;
  readonly keyShape: Shape;
  /** For each image of the value, the shape of its row. */
  readonly rowShapes: ReadonlyMap<number, Shape>;
  /** By slot, the rule for a value that can be taken as it is. */
  readonly verbatims: readonly (Verbatim | undefined)[];
}

export function slotsFor(
  { images, op, flag, places }: Envelope,
  columns: readonly Column[],
  keyWidth: number,
  limits: Limits,
  onUnknownField: (name: string) => void,
): Slots {
  const oldField = images?.before ?? images?.changed;
  const next = (image: number): number => image + columns.length + SLOTS_BEFORE_IMAGE;
  const after = OP + 1 + SLOTS_BEFORE_IMAGE;
  const before = oldField === undefined ? after : next(after);
  const key = next(before);
  const shapeOf = (image: number, own: readonly Column[], onUnknown?: (name: string) => void): Shape =>
    own.reduce((shape, { name }, c) => shape.add(name, image + c), new Shape(onUnknown));

  // A changed column is in the new row too, and in a notice of DDL Maxwell's `old` is no row at all.
  const oldRow = shapeOf(before, columns, images?.changed === undefined ? onUnknownField : undefined);
  const newRow = shapeOf(after, columns, onUnknownField);
  const valueShape = images ? new Shape() : newRow;
  const verbatims: (Verbatim | undefined)[] = [];

  function addImage(field: string, image: number, row: Shape): void {
    const holder = images?.areListed ? arrayOf(image) : objectOf(image);
    valueShape.add(field, holder, images?.areListed ? Shape.ofFirstItem(objectOf(image), row, restOf(image)) : row);
    verbatims[holder] = ANY_TEXT;
  }
  if (images) addImage(images.after, after, newRow);
  if (oldField !== undefined) addImage(oldField, before, oldRow);
  const opField = op?.field ?? flag?.field;
  if (opField !== undefined) valueShape.add(opField, OP);
  if (places) valueShape.alsoAsArray(places, SURPLUS);
  if (op) verbatims[OP] = ANY_TEXT;
  columns.forEach(({ type, read = {} }, c) => {
    const isReadAsWritten = Object.keys(read).every((setting) => setting === 'path');
    if (isReadAsWritten) verbatims[before + c] = verbatims[after + c] = verbatimFor(type, limits);
  });

  const rowShapes = new Map([
    [before, oldRow],
    [after, newRow],
  ]);
  return {
    count: key + keyWidth,
    after,
    before,
    key,
    valueShape,
    keyShape: shapeOf(key, columns.slice(0, keyWidth)),
    rowShapes,
    verbatims,
  };
}
