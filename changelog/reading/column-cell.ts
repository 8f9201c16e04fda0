import { Bytes } from '../bytes.js';
import { cellFor, type Cell, type CellWriter } from '../cells/cell.js';
import { MAX_CELL_GROWTH } from '../cells/exact.js';
import { nestedCell } from '../cells/nested.js';
import { isNested, scalarsIn, type NestedType, type ScalarType } from '../column-type.js';
import { ESCAPED, PLAIN, WIDE } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { isRespelled, type Reading } from './reading.js';
import { respellerFor } from './respell.js';

export type Token = readonly [kind: number, from: Bytes, start: number, end: number];

const SCRATCH = Bytes.ofSize(64);

/** It is good until the next call. */
function tokenOf(text: string): Token {
  if (text.length <= SCRATCH.u8.length && /^[\w .:+/=-]*$/.test(text)) {
    for (let i = 0; i < text.length; i++) SCRATCH.u8[i] = text.charCodeAt(i);
    return [PLAIN, SCRATCH, 0, text.length];
  }
  const json = JSON.stringify(text);
  const bytes = new Bytes(Buffer.from(json));
  const kind = json.length > text.length + 2 ? ESCAPED : bytes.u8.length > json.length ? WIDE : PLAIN;
  return [kind, bytes, 1, bytes.u8.length - 1];
}

export function rendered(cell: Cell, [kind, from, start, end]: Token): string {
  if (cell.render) return cell.render(kind, from, start, end);
  const to = new Bytes(Buffer.allocUnsafe(end - start + MAX_CELL_GROWTH));
  return to.u8.toString('utf8', 0, cell.writeAny(kind, from, start, end, to, 0));
}

/** A value is respelled, and then checked and written by its type's own cell. */
export function scalarCell(type: ScalarType, read: Reading, isKey: boolean, limits: Limits): Cell {
  const own = cellFor(type, isKey, limits);
  const respell = respellerFor(type, read, limits);
  if (!respell) return own;
  const standard = (...token: Token): Token => {
    const text = respell(token[0], token[1].u8, token[2], token[3]);
    return text === undefined ? token : tokenOf(text);
  };
  const write: CellWriter = (kind, from, start, end, to, at) => own.writeAny(...standard(kind, from, start, end), to, at);
  const cell = { writePlain: write, writeAny: write };
  const mayGrow = own.render !== undefined || type.kind === 'string' || type.kind === 'bytes';
  return mayGrow ? { ...cell, render: (...token) => rendered(own, standard(...token)) } : cell;
}

/** `cellOf` is given each scalar of the column with its share of the reading. The user's settings leave a map's keys alone. */
export function cellOfScalars(
  { type, read = {} }: Column,
  cellOf: (type: ScalarType, read: Reading, isMapKey: boolean) => Cell,
): Cell {
  if (!isNested(type)) return cellOf(type, read, false);
  // Equal scalars may be one object, and here each must be known by its place.
  const unshared = JSON.parse(JSON.stringify(type)) as NestedType;
  const scalars = scalarsIn(unshared);
  return nestedCell(unshared, (scalar, isMapKey) =>
    cellOf(scalar, { ...(!isMapKey && read), implied: [read.implied?.[scalars.indexOf(scalar)]] }, isMapKey),
  );
}

/** The writer of a column's cells, under its reading. */
export function columnCell(column: Column, isKey: boolean, limits: Limits): Cell {
  if (!isRespelled(column.read)) return cellFor(column.type, isKey, limits);
  return cellOfScalars(column, (type, read, isMapKey) => scalarCell(type, read, isKey || isMapKey, limits));
}
