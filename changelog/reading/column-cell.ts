import { Bytes } from '../bytes.js';
import { MAX_CELL_GROWTH, cellFor, type Cell, type CellWriter } from '../cells/cell.js';
import { isNested, type ScalarType } from '../column-type.js';
import { ESCAPED, PLAIN, WIDE } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { isRespelled, type Reading } from './reading.js';
import { respellerFor } from './respell.js';

export type Token = readonly [kind: number, from: Bytes, start: number, end: number];

function tokenOf(text: string): Token {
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
export function scalarCell(type: ScalarType, read: Reading | undefined, isKey: boolean, limits: Limits): Cell {
  const own = cellFor(type, isKey, limits);
  const respell = read && respellerFor(type, read, limits);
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

/** The writer of a column's cells, under its reading. */
export function columnCell({ type, read }: Column, isKey: boolean, limits: Limits): Cell {
  if (!isRespelled(read) || isNested(type)) return cellFor(type, isKey, limits);
  return scalarCell(type, read, isKey, limits);
}
