/** What a line of text is, as far as that can be told with no definition. */
import { unlessBad } from '../bad-record.js';
import type { Meaning } from '../format.js';
import { actionOf, beginsWithAction, headerOf } from './csv-lines.js';
import { MAX_FIELDS, separatorOf, splitCsv } from './csv.js';
import { printedRow, type PrintedRow } from './print-line.js';

interface Row {
  readonly action: Meaning;
  /** As they are written, less quotes, and without the action. A printed array, map or row is one field. */
  readonly fields: readonly (string | null)[];
}

/** One line cannot tell action-csv from change-csv, whose lines all have three fields: key, old and new. */
export type Sniffed =
  | (Row & { readonly type: 'flink-print'; readonly kind?: string; readonly names?: readonly string[] })
  | (Row & { readonly type: 'csv'; readonly separator: string })
  | { readonly type: 'csv-header'; /** The action's among them. */ readonly names: readonly string[] };

function splitOutsideBrackets({ body, separator }: PrintedRow): string[] {
  const parts: string[] = [];
  let [start, depth] = [0, 0];
  for (let at = 0; at < body.length && parts.length < MAX_FIELDS; at++) {
    if ('[{('.includes(body[at])) depth++;
    else if (']})'.includes(body[at])) depth = Math.max(0, depth - 1);
    else if (depth === 0 && body.startsWith(separator, at)) {
      parts.push(body.slice(start, at));
      start = at + separator.length;
    }
  }
  return [...parts, body.slice(start)];
}

function sniffPrinted(row: PrintedRow): Sniffed {
  const parts = splitOutsideBrackets(row);
  const values = row.isNamed ? parts.map((part) => part.slice(part.indexOf('=') + 1)) : parts;
  return {
    type: 'flink-print',
    action: row.action,
    kind: row.kind,
    fields: values.map((value) => (value === 'null' ? null : value)),
    ...(row.isNamed && { names: parts.map((part) => part.split('=', 1)[0]) }),
  };
}

function sniffCsv(line: string): Sniffed | undefined {
  const separator = separatorOf(line);
  const [first, ...rest] = splitCsv(line, separator);
  const action = actionOf(first.text);
  const fields = rest.map(({ text, isQuoted }) => (!isQuoted && (text === '' || text === 'null') ? null : text));
  return action && rest.length > 0 ? { type: 'csv', action, separator, fields } : undefined;
}

/** Undefined if the line is in none of the text formats. */
export function sniffLine(text: string): Sniffed | undefined {
  const line = text.replace(/^\uFEFF/, '').replace(/\r?\n$/, '');
  const record = unlessBad(() => {
    const csv = beginsWithAction(line) ? sniffCsv(line) : undefined;
    const row = csv ? undefined : printedRow(line);
    return row ? sniffPrinted(row) : csv;
  });
  if (record) return record;
  const names = /^\s*[[{]/.test(line) ? undefined : headerOf(line, []);
  return names && { type: 'csv-header', names };
}
