/** From a CSV field to JSON. A spelling that can mean only one thing is taken, and any other needs `read`. */
import type { Column } from '../pipeline.js';
import { respellClock, respellDate, respellNumber } from '../reading/spellings.js';
import { stringOf } from './characters.js';
import type { Field } from './csv.js';
import { reject, type Line } from './row-text.js';

/** Longer than any date, and than any number with marks between its digits. */
const MAX_SPELLING_LENGTH = 100;
const MAY_BE_GROUPED = /^-?[1-9]\d{0,2}\.\d{3}$/;
const STANDARD_DATE = /^\d{4}-\d\d-\d\d(?:$|[ T]\d\d:[\d:.Z+-]+$)/;

/** The standard spellings that a text may stand for, each with the `as` that chooses it. */
type Readings = [as: string, spelling: string | undefined][];

/** Whether the point of a number such as 1.000 is the decimal mark beyond doubt. */
function isPointDecimal(text: string, { type, read }: Column, separator: string): boolean {
  // A spreadsheet writes these where the comma is the decimal mark, and the point groups thousands.
  if (separator === ';' || separator === '\t') return false;
  const scale = type.kind === 'decimal' ? type.scale : type.kind === 'float' ? Infinity : 0;
  if (scale >= 3) return true;
  // Between commas, a program may have padded a fraction with zeros, or written digits that the user lets us round.
  return separator === ',' && scale > 0 && (text.endsWith('0'.repeat(3 - scale)) || read?.fit?.includes('round') === true);
}

function readingsOf(text: string, column: Column, separator: string): Readings {
  const { type } = column;
  switch (type.kind) {
    case 'integer':
    case 'decimal':
    case 'float': {
      if (/^-?\d+(?:\.\d+)?$/.test(text) && (!MAY_BE_GROUPED.test(text) || isPointDecimal(text, column, separator))) return [];
      const number = text.replace(/^\u2212/, '-');
      // Nobody groups the digits before an exponent.
      if (/^-?\d+[.,]\d+e[+-]?\d+$/i.test(number)) return [['', number.replace(',', '.')]];
      return [
        ['decimal-comma', respellNumber(number, ',')],
        ['decimal-point', respellNumber(number, '.')],
      ];
    }
    case 'date':
    case 'timestamp':
      if (STANDARD_DATE.test(text)) return [];
      return (['day-first', 'month-first', 'year-first'] as const).map((order) => [order, respellDate(text, order)]);
    case 'time':
      return [['', respellClock(text)]];
    default:
      return [];
  }
}

/** In text and bytes, quotes make values of `""` and `"null"`. No other type has such values. */
export function isNull({ text, isQuoted }: Field, column: Column | undefined): boolean {
  const kind = column?.type.kind;
  if (kind === 'string' || kind === 'bytes') return !isQuoted && (text === '' || text === 'null');
  return /^\s*(?:null\s*)?$/i.test(text);
}

export const isZero = (text: string): boolean => /^0+(?:[.,]0+)?$/.test(text);

export function csvValue(field: Field, column: Column | undefined, separator: string, line: Line): string {
  if (isNull(field, column)) return 'null';
  // Of a field that is no column, it only matters that it has a value.
  if (!column) return 'true';
  if (column.type.kind === 'string') return stringOf(field.text, column, line);
  const text = field.text.trim();
  if (column.read?.as !== undefined || text.length > MAX_SPELLING_LENGTH) return stringOf(text, column, line);
  if (/^\d{5}(?:[.,]\d+)?$/.test(text) && (column.type.kind === 'date' || column.type.kind === 'timestamp')) {
    const fix = `Format the cells as dates and save again, or for days since 1970 set read: { ${column.name}: { as: epoch-days } }`;
    return reject(line, column.name, `"${text}" is no date, and may be a spreadsheet's count of days since 1900. ${fix}`);
  }

  const [one, other] = readingsOf(text, column, separator).filter(([, spelling]) => spelling !== undefined);
  if (!other || one[1] === other[1]) return stringOf(one?.[1] ?? text, column, line);
  return reject(
    line,
    column.name,
    `${JSON.stringify(text)} may be ${one[1]} or ${other[1]}. Set read: { ${column.name}: { as: ${one[0]} } } for the first, ` +
      `or ${other[0]} for the second`,
  );
}
