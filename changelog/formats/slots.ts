/**
 * Where the scanner puts the parts of a JSON message. An image is a run of slots that starts with one for each column, and is named
 * by the first. The slot before that one holds the object itself, and the two before that an array that it may be the first item of.
 */
import { ANY_TEXT, verbatimFor, type Verbatim } from '../cells/verbatim.js';
import { LaterItems } from '../json/later-items.js';
import { Shape, type Field } from '../json/shape.js';
import { Tokens } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { isRespelled } from '../reading/reading.js';
import { markField, type Envelope, type Origin } from './envelopes.js';
import { rowFields, slotCount, type Fields } from './paths.js';

export const ROOT = 0;
/** The items of a message that is an array, beyond those that it should have. */
export const SURPLUS = 1;
/** The op, the flag or the weight. */
export const OP = 2;
/** The object that holds the parts of the source table's name, and then those. */
const ORIGIN = 3;
export const DATABASE = 4;
const SCHEMA = 5;
export const TABLE = 6;
const SLOTS_BEFORE_IMAGE = 3;

export const objectOf = (image: number): number => image - 1;
/** The items of an image's array that have yet to be read. */
export const restOf = (image: number): number => image - 2;
const arrayOf = (image: number): number => image - 3;

export interface Slots {
  readonly tokens: Tokens;
  readonly after: number;
  /** The same as `after` where a message has one row. */
  readonly before: number;
  /** How many slots an image has. */
  readonly width: number;
  readonly shape: Shape;
  readonly newRow: Fields;
  readonly oldRow: Fields | undefined;
  /** The later rows of each image that is listed. */
  readonly lists: readonly LaterItems[];
  /** By slot, the rule for a value that can be taken as it is. */
  readonly verbatims: readonly (Verbatim | undefined)[];
  /** The fields of rows that a scan met with a value, and that have no column and have not been reported. */
  readonly unknown: Field[];
}

function addOrigin(message: Shape, { within, database, schema, table }: Origin): void {
  const shape = within === undefined ? message : new Shape();
  if (within !== undefined) message.add(within, ORIGIN, shape);
  if (database !== undefined) shape.add(database, DATABASE);
  if (schema !== undefined) shape.add(schema, SCHEMA);
  shape.add(table, TABLE);
}

export function slotsFor(
  envelope: Envelope,
  columns: readonly Column[],
  limits: Limits,
  onUnknown: (name: string) => void,
): Slots {
  const { images, op, places, origin } = envelope;
  const oldField = images?.before ?? images?.changed;
  const width = slotCount(columns);
  const after = TABLE + 1 + SLOTS_BEFORE_IMAGE;
  const before = oldField === undefined ? after : after + width + SLOTS_BEFORE_IMAGE;
  const tokens = new Tokens(before + width);
  const verbatims = new Array<Verbatim | undefined>(before + width).fill(undefined);
  const lists: LaterItems[] = [];
  const unknown: Field[] = [];
  const message = new Shape();

  function addImage(field: string, image: number, isReported: boolean): Fields {
    const row = rowFields(columns, image, new Shape(isReported ? onUnknown : undefined));
    if (images?.areListed) {
      const slots = { rest: restOf(image), first: objectOf(image), end: image + width };
      const later = new LaterItems(tokens, slots, row.shape, verbatims, unknown);
      lists.push(later);
      message.add(field, arrayOf(image), Shape.ofList(objectOf(image), row.shape, restOf(image), later));
    } else message.add(field, objectOf(image), row.shape);
    return row;
  }
  const newRow = images ? addImage(images.after, after, true) : rowFields(columns, after, new Shape(onUnknown));
  // A changed column is in the new row too, and in a notice of DDL Maxwell's `old` is no row at all.
  const oldRow = oldField === undefined ? undefined : addImage(oldField, before, images?.changed === undefined);

  const shape = images ? message : newRow.shape;
  const mark = markField(envelope);
  if (mark !== undefined) shape.add(mark, OP);
  if (places) shape.alsoAsArray(places, SURPLUS);
  if (origin) addOrigin(shape, origin);
  if (op) verbatims[OP] = ANY_TEXT;
  verbatims.fill(ANY_TEXT, DATABASE, TABLE + 1);
  columns.forEach(({ type, read }, c) => {
    if (!isRespelled(read)) verbatims[before + c] = verbatims[after + c] = verbatimFor(type, limits);
  });
  return { tokens, after, before, width, shape, newRow, oldRow, lists, verbatims, unknown };
}
