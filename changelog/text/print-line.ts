/** What Flink's print sink writes around a row's values. */
import { BadRecord } from '../bad-record.js';
import type { Meaning } from '../format.js';

export interface PrintedRow {
  readonly action: Meaning;
  /** +I, -U, +U or -D. A legacy row has none. */
  readonly kind?: string;
  /** The values, without their brackets. */
  readonly body: string;
  readonly separator: ', ' | ',';
  /** Whether each value follows its name and `=`. */
  readonly isNamed: boolean;
}

const ROW_START = /(?:^|> )(?=(?:\+[IU]|-[UD])[[({]|\((?:true|false),)/;
const CLOSERS: Partial<Record<string, string>> = { '[': ']', '(': ')', '{': '}' };

const cutShort = (): BadRecord => new BadRecord('does not end as a printed row does. Flink does not escape a line break in text');

function withKind(text: string): PrintedRow | undefined {
  const [, kind, opener] = /^(\+[IU]|-[UD])([[({])/.exec(text) ?? [];
  if (!kind) return undefined;
  if (text.at(-1) !== CLOSERS[opener]) throw cutShort();
  const action = kind[0] === '+' ? 'add' : 'retract';
  return { action, kind, body: text.slice(3, -1), separator: opener === '(' ? ',' : ', ', isNamed: opener === '{' };
}

/** Undefined if the line does not even begin as a printed row. */
export function printedRow(line: string): PrintedRow | undefined {
  const start = ROW_START.exec(line);
  // JSON may hold a printed row in a string.
  if (!start || (start.index > 0 && line.startsWith('{'))) return undefined;
  const text = line.slice(start.index + start[0].length).trimEnd();
  if (!text.startsWith('(')) return withKind(text);
  if (!text.endsWith(')')) throw cutShort();

  const action = text.startsWith('(true') ? 'add' : 'retract';
  const inner = text.slice(text.indexOf(',') + 1, -1);
  const row = withKind(inner);
  // Some planners leave every row of a retract stream +I, so the flag decides.
  if (row?.action === 'retract' && action === 'add') throw new BadRecord(`is flagged true, but its row is ${row.kind}`);
  if (row) return { ...row, action };
  const isTuple = /^\([^()]*\)$/.test(inner);
  return { action, body: isTuple ? inner.slice(1, -1) : inner, separator: ',', isNamed: false };
}
