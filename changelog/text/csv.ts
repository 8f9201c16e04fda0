/** The syntax of a CSV record: RFC 4180, with any of four separators, and with padding around a field left out. */
import { BadRecord } from '../bad-record.js';

export interface Field {
  readonly text: string;
  readonly isQuoted: boolean;
}

/** Far more than a table has columns. */
export const MAX_FIELDS = 20_000;
export const SEPARATORS = [',', ';', '\t', '|'];

/** The first separator of a line, outside its first field's quotes. */
export function separatorOf(line: string): string {
  const open = afterPadding(line, 0, '\t');
  const from = line[open] === '"' ? Math.max(0, closingQuote(line, open)) : 0;
  const found = /[,;\t|\r\n]/.exec(line.slice(from))?.[0];
  return SEPARATORS.find((separator) => separator === found) ?? ',';
}

const isPadding = (character: string, separator: string): boolean =>
  character === ' ' || (character === '\t' && separator !== '\t');

function afterPadding(text: string, at: number, separator: string): number {
  while (isPadding(text[at], separator)) at++;
  return at;
}

/** -1 if there is none. */
function closingQuote(text: string, open: number): number {
  let at = text.indexOf('"', open + 1);
  while (at >= 0 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at;
}

/** The first MAX_FIELDS fields. The limit keeps a line of nothing but separators from taking all memory. */
export function splitCsv(line: string, separator: string): Field[] {
  const fields: Field[] = [];
  for (let end = -1; end < line.length && fields.length < MAX_FIELDS;) {
    const start = afterPadding(line, end + 1, separator);
    if (line[start] === '"') {
      const close = closingQuote(line, start);
      if (close < 0) throw new BadRecord(`opens a quote in field ${fields.length + 1} and does not close it`);
      fields.push({ text: line.slice(start + 1, close).replaceAll('""', '"'), isQuoted: true });
      end = afterPadding(line, close + 1, separator);
      if (end < line.length && line[end] !== separator) {
        throw new BadRecord(`goes on after the closing quote of field ${fields.length}. Inside quotes, write a quote twice`);
      }
    } else {
      end = line.indexOf(separator, start);
      if (end < 0) end = line.length;
      let last = end;
      while (last > start && isPadding(line[last - 1], separator)) last--;
      fields.push({ text: line.slice(start, last), isQuoted: false });
    }
  }
  return fields;
}

/**
 * Where the record at the start of `text` ends, which is after its first line if a quoted field holds a line break. It is
 * `open` if only more text could tell, and `malformed` if a quote closes in the middle of a field.
 */
export function recordEnd(text: string, separator: string): number | 'open' | 'malformed' {
  const endsField = (at: number): boolean => at >= text.length || text[at] === separator || '\r\n'.includes(text[at]);
  for (let at = 0; ; at++) {
    at = afterPadding(text, at, separator);
    if (text[at] === '"') {
      const close = closingQuote(text, at);
      if (close < 0) return 'open';
      at = afterPadding(text, close + 1, separator);
      if (!endsField(at)) return 'malformed';
    }
    while (!endsField(at)) at++;
    if (text[at] !== separator) return at;
  }
}
