import { cellFor, type Cell } from '../cells/cell.js';
import type { Column, Limits } from '../pipeline.js';

/** The writer of a column's cells, under its reading. */
export function columnCell({ type }: Column, isKey: boolean, limits: Limits): Cell {
  return cellFor(type, isKey, limits);
}
