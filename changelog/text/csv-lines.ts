/** Tells a CSV's records from the other lines that people and spreadsheets put among them. */
import { unlessBad } from '../bad-record.js';
import type { Meaning } from '../format.js';
import { separatorOf, splitCsv } from './csv.js';

/** Of a header or a title. */
const MAX_HEADING_LENGTH = 1 << 16;

const ACTION_NAMES = /^(?:action|op|operation|event|(?:action|op|operation|event|change|row)?(?:type|kind))$/;
export const OLD = /^(?:old|before|prev)|(?:old|before)$/;
export const NEW = /^(?:new|after|curr)|(?:new|after)$/;
const ACTION_FIRST = /^ *(?:" *)?(?:add|retract)\b/i;

export function actionOf(text: string): Meaning | undefined {
  const word = text.trim().toLowerCase();
  return word === 'add' || word === 'retract' ? word : undefined;
}

export const beginsWithAction = (line: string): boolean => ACTION_FIRST.test(line);

/** "Order ID" and order_id are one name. */
export const plainName = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

export const isActionName = (name: string): boolean => ACTION_NAMES.test(plainName(name));

/** A spreadsheet's empty row, or the line that tells Excel the separator. */
export const isFiller = (line: string): boolean => !/[^\s,;|"]/.test(line) || /^"?sep=.{0,3}$/i.test(line);

export function textsOf(line: string): string[] {
  return unlessBad(() => splitCsv(line, separatorOf(line)).map(({ text }) => text.trim())) ?? [];
}

/** The names in a line, if it is a header. A record whose action is misspelt must not pass for one. */
export function headerOf(line: string, columns: readonly string[]): string[] | undefined {
  if (beginsWithAction(line) || line.length > MAX_HEADING_LENGTH) return undefined;
  const names = textsOf(line);
  const known = new Set(columns.map(plainName));
  const others = names.filter((name) => !known.has(plainName(name)));
  if (others.some((name) => actionOf(name) ?? /^[-+]?\d[\d.,:/ -]*$/.test(name)) || names.filter(Boolean).length < 2) {
    return undefined;
  }
  const namesColumns = names.length - others.length >= Math.min(2, columns.length || Infinity);
  const namesChange = ['old', 'new'].every((word) => others.some((name) => plainName(name).includes(word)));
  return namesColumns || isActionName(names[0]) || (namesChange && others.some(isActionName)) ? names : undefined;
}

/**
 * Among records, a line that only resembles a header is more likely a bad record, which must not vanish. Two columns' names are
 * enough, so that a header stays one when the pipeline gains a column.
 */
export function laterHeaderOf(line: string, columns: readonly string[], inForce?: string): string[] | undefined {
  const names = headerOf(line, columns);
  if (!names) return undefined;
  const spelt = (all: string[]): string => all.filter(Boolean).map(plainName).join();
  if (inForce !== undefined && spelt(names) === spelt(textsOf(inForce))) return names;
  const action = names.findIndex(isActionName);
  const rest = names.filter((name, place) => name !== '' && place !== action);
  const named = rest.filter((name) => columns.some((column) => plainName(column) === plainName(name)));
  const isChange = rest.some((name) => OLD.test(plainName(name))) && rest.some((name) => NEW.test(plainName(name)));
  return action >= 0 && (named.length >= Math.min(2, rest.length) || (isChange && rest.length >= 3)) ? names : undefined;
}

/** Whether a line above the first record holds no record: it is a comment, or some words in one field. */
export function isTitle(line: string): boolean {
  if (line.length > MAX_HEADING_LENGTH) return false;
  const [first = '', ...rest] = textsOf(line);
  if (first.startsWith('#')) return !rest.some(actionOf);
  return /^[\p{L}\p{N}]/u.test(first) && !rest.some(Boolean) && !/\b(?:add|retract)\b|[-+][IUD][[({]/i.test(first);
}
