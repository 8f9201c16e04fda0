/** How near a number must be to the source's. */
import type { Tolerance } from '../changelog/audit-plan.js';
import { rowColumns, type Column, type Definition } from '../changelog/pipeline.js';
import { NULL_CELL } from '../changelog/row.js';

/** The columns in which two rows differ by more than is allowed. */
export type Gauge = (a: string, b: string) => string[];

const EXACT = /^-?\d+(\.\d+)?$/;

/** Wide numbers are subtracted as they are, since a double would round their last digits away. */
function exactDistance(a: string, b: string): number {
  if (!EXACT.test(a) || !EXACT.test(b)) return NaN;
  const parts = [a, b].map((cell) => cell.split('.'));
  const scale = Math.max(...parts.map(([, fraction = '']) => fraction.length));
  const [x, y] = parts.map(([whole, fraction = '']) => BigInt(whole + fraction.padEnd(scale, '0')));
  return Math.abs(Number(`${x - y}e-${scale}`));
}

function isNear({ type }: Column, a: string, b: string, { absolute, relative }: Tolerance): boolean {
  if (a === NULL_CELL || b === NULL_CELL) return false;
  const isFloat = type.kind === 'float';
  const [x, y] = [a, b].map((cell) => (isFloat ? Buffer.from(cell, 'hex').readDoubleBE() : Number(cell)));
  const distance = isFloat ? Math.abs(x - y) : exactDistance(a, b);
  return Number.isFinite(distance) && distance <= Math.max(absolute, relative * Math.max(Math.abs(x), Math.abs(y)));
}

/** Undefined if no column has a tolerance. */
export function gaugeOf(definition: Definition, tolerances: ReadonlyMap<string, Tolerance>): Gauge | undefined {
  if (tolerances.size === 0) return undefined;
  const columns = rowColumns(definition);
  return (a, b) => {
    const [left, right] = [a.split('\t'), b.split('\t')];
    const isOff = (column: Column, c: number): boolean => {
      const tolerance = tolerances.get(column.name);
      return left[c] !== right[c] && !(tolerance && isNear(column, left[c], right[c], tolerance));
    };
    return columns.filter(isOff).map(({ name }) => name);
  };
}
