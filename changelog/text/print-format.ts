/**
 * flink-print. Nothing in a printed row is quoted, so it is read by its columns' types, and text is taken never to hold the
 * separator. To let it would be to misread the rows of a job that has gained a column.
 */
import { BadRecord } from '../bad-record.js';
import { MAX_NESTED_VALUES } from '../cells/nested.js';
import type { ColumnType, NestedType } from '../column-type.js';
import type { Column, Definition } from '../pipeline.js';
import { stringOf } from './characters.js';
import { fieldName, ordersOf, type Orders } from './orders.js';
import { printedRow } from './print-line.js';
import { printedScalar } from './print-scalars.js';
import { changeOf, type Line, type LineReader } from './row-text.js';

/** A column, or a field of a ROW. */
type Part = Pick<Column, 'name' | 'type' | 'read'>;

/** What ends a value: the separator, or else the bracket, which is empty where the text's end does it. */
interface Bounds {
  readonly separator: string;
  readonly closer: string;
}

const ROW_OPENERS: Partial<Record<string, Bounds>> = {
  '[': { separator: ', ', closer: ']' },
  '{': { separator: ', ', closer: '}' },
  '(': { separator: ',', closer: ')' },
};
const [LIST, MAP] = [ROW_OPENERS['['], ROW_OPENERS['{']] as Bounds[];

/** Thrown often and always caught, so it is made once. */
const MISFIT = new Error('The text does not have the shape of the columns.');

/** The row as JSON, or undefined if the text does not have the shape of `columns`. */
function readRow(text: string, columns: readonly Part[], separator: string, isNamed: boolean, line: Line): string | undefined {
  let [at, count] = [0, 0];
  let column: Part;

  const take = (word: string): boolean => text.startsWith(word, at) && (at += word.length) > 0;
  const isAt = (closer: string, place = at): boolean => (closer ? text[place] === closer : place === text.length);
  const endsAt = (place: number, bounds: Bounds): boolean =>
    text.startsWith(bounds.separator, place) || isAt(bounds.closer, place);

  function expect(word: string): void {
    if (word ? !take(word) : at < text.length) throw MISFIT;
  }

  function word(bounds: Bounds, orSign = ''): string {
    const start = at;
    while (at < text.length && !endsAt(at, bounds) && text[at] !== orSign) at++;
    return text.slice(start, at);
  }

  function items<T>(bounds: Bounds, item: () => T): T[] {
    const found: T[] = [];
    if (!isAt(bounds.closer)) {
      do {
        if (++count > MAX_NESTED_VALUES) throw new BadRecord(`has more than ${MAX_NESTED_VALUES} nested values and bytes`);
        found.push(item());
      } while (take(bounds.separator));
    }
    expect(bounds.closer);
    return found;
  }

  function fields(parts: readonly Part[], bounds: Bounds, areNamed: boolean): string {
    const field = (part: Part): string => {
      if (parts === columns) column = part;
      return `${JSON.stringify(part.name)}:${value(part.type, bounds)}`;
    };
    if (!areNamed) {
      const row = parts.map((part, p) => (p > 0 && expect(bounds.separator), field(part)));
      expect(bounds.closer);
      return `{${row.join()}}`;
    }
    const left = new Map(parts.map((part) => [fieldName(part), part]));
    const row = items(bounds, () => {
      const name = word(bounds, '=');
      const part = left.get(name);
      // Any other name may as well be the rest of the text before it.
      if (!part || !left.delete(name)) throw MISFIT;
      expect('=');
      return field(part);
    });
    return `{${row.join()}}`;
  }

  function entry({ key, value: type }: NestedType & { kind: 'map' }): string {
    const name = key.kind === 'bytes' ? value(key, MAP) : stringOf(printedScalar(word(MAP, '='), key), column, line);
    expect('=');
    const start = at;
    const json = value(type, MAP);
    const mayBeKey = key.kind === 'string' && type.kind === 'string' && text.slice(start, at).includes('=');
    if (mayBeKey || name === '"null"') throw MISFIT;
    return `${name}:${json}`;
  }

  function value(type: ColumnType, bounds: Bounds): string {
    if (text.startsWith('null', at) && endsAt(at + 4, bounds)) return (take('null'), 'null');
    if (type.kind === 'array') return (expect('['), `[${items(LIST, () => value(type.item, LIST)).join()}]`);
    if (type.kind === 'map') return (expect('{'), `{${items(MAP, () => entry(type)).join()}}`);
    if (type.kind === 'row') {
      const inner = /^[+-][IUD]/.test(text.slice(at, at + 2)) ? ROW_OPENERS[text[at + 2]] : undefined;
      if (!inner) throw MISFIT;
      at += 3;
      return fields(type.fields, inner, inner === MAP);
    }
    if (type.kind === 'bytes' && column.read?.as === undefined) {
      expect('[');
      const bytes = items(LIST, () => word(LIST)).map((it) => (/^-?\d{1,3}$/.test(it) ? Number(it) : NaN));
      if (!bytes.every((byte) => byte >= -128 && byte <= 127)) throw MISFIT;
      return `"${Buffer.from(bytes).toString('base64')}"`;
    }
    return stringOf(printedScalar(word(bounds), type), column, line);
  }

  try {
    return fields(columns, { separator, closer: '' }, isNamed);
  } catch (error) {
    if (error === MISFIT) return undefined;
    throw error;
  }
}

export function printReader(format: Orders, { columns }: Definition): LineReader {
  const orders = ordersOf(format).map((order) => order.flatMap((name) => columns.filter((column) => column.name === name)));
  return (text, line) => {
    const printed = printedRow(text);
    if (!printed) throw new BadRecord('is not a printed row, such as +I[a, 1]');
    const { action, body, separator, isNamed } = printed;
    for (const order of orders) {
      const row = readRow(body, order, separator, isNamed, line);
      if (row !== undefined) return changeOf(action, row);
      line.fault = undefined;
    }
    throw new BadRecord(
      `cannot be split into the columns ${format.order.join(', ')}. Either it has other values, or some text in it holds ` +
        `${JSON.stringify(separator)} or a nested value's bracket or =, which Flink does not escape. Have the job write debezium-json`,
    );
  };
}
