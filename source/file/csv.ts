/** A CSV file, in which a record may have several lines, and a header says how to read those under it. */
import type { Messages } from '../../changelog/messages.js';
import type { Column } from '../../changelog/pipeline.js';
import { headingText } from '../../changelog/text/characters.js';
import { actionOf, beginsWithAction, headerOf, isFiller, isTitle, laterHeaderOf } from '../../changelog/text/csv-lines.js';
import { recordEnd, separatorOf, SEPARATORS, splitCsv } from '../../changelog/text/csv.js';
import { fieldName } from '../../changelog/text/orders.js';
import type { Log } from '../../runtime/log.js';
import { unitBytes, unitsOf } from './encoding.js';
import { lineMessages, takeLines, wholeLines, type Records } from './lines.js';
import type { Manner, Progress } from './progress.js';

/** A quote that is still open after so many code units was a stray one. */
const MAX_JOINED_UNITS = 16 << 20;
const MAX_TITLE_LINES = 20;
/** Enough of a line to hold its action. */
const ACTION_BYTES = 16;

interface Joins {
  /** From the start to the end of each record that has several lines. */
  readonly joins: Map<number, number>;
  /** Where the first line starts whose quote may yet close. */
  open?: number;
}

const holdsAction = (line: string, separator: string): boolean => splitCsv(line, separator).some(({ text }) => actionOf(text));

/** A line whose quote does not close as it should is a bad record on its own, so that its neighbours land. */
function findJoins(units: Buffer, isMidLine: boolean): Joins {
  const found: Joins = { joins: new Map() };
  const text = units.includes('"') ? units.toString('latin1') : '';
  const lineBreak = /[\r\n]|$/g;
  for (let at = 0, quote; (quote = text.indexOf('"', at)) >= 0;) {
    let start = quote;
    while (start > at && !'\r\n'.includes(text[start - 1])) start--;
    lineBreak.lastIndex = quote;
    at = lineBreak.exec(text)?.index ?? text.length;
    if (start === 0 && isMidLine) continue;

    const rest = text.slice(start, start + MAX_JOINED_UNITS);
    const isActionFirst = beginsWithAction(rest);
    const ends = (isActionFirst ? [separatorOf(rest)] : SEPARATORS).map((separator) => recordEnd(rest, separator));
    // Any other line's separator is its header's, which may be in these very bytes.
    if (!isActionFirst && SEPARATORS.some((it, s) => ends[s] === at - start && holdsAction(text.slice(start, at), it))) continue;
    const end = ends.find((it): it is number => typeof it === 'number' && start + it > at && it < MAX_JOINED_UNITS);
    if (end !== undefined) found.joins.set(start, (at = start + end));
    else if (ends.includes('open') && rest.length < MAX_JOINED_UNITS) found.open ??= start;
  }
  return found;
}

/** Leaves out the headers and titles, and gives each other line its header for a key. */
function underHeaders(
  lines: Messages,
  manner: Manner,
  columns: string[],
  onTitle: (line: number, text: string) => void,
): Messages {
  const parts = [lines.bytes];
  const spans: number[] = [];
  const offsets: number[] = [];
  const unreadable = new Map<number, string>();
  let key = [-1, -1];

  function setHeader(header: string): void {
    const start = Math.max(key[1], lines.bytes.length);
    parts.push(Buffer.from(header));
    key = [start, start + Buffer.byteLength(header)];
    manner.header = header;
    manner.hasBegun = true;
  }

  if (manner.header !== undefined) setHeader(manner.header);
  for (let i = 0; i < lines.count; i++) {
    const [start, end, line] = [lines.spans[i * 4 + 2], lines.spans[i * 4 + 3], lines.offsets[i]];
    const reason = lines.unreadable?.get(i);
    if (reason !== undefined) {
      unreadable.set(offsets.length, reason);
    } else if (beginsWithAction(lines.bytes.toString('latin1', start, Math.min(end, start + ACTION_BYTES)))) {
      manner.hasBegun = true;
    } else {
      const text = headingText(lines.bytes.subarray(start, end));
      if (isFiller(text)) continue;
      if (manner.hasBegun ? laterHeaderOf(text, columns, manner.header) : headerOf(text, columns)) {
        setHeader(text);
        continue;
      }
      if (!manner.hasBegun && line <= MAX_TITLE_LINES && isTitle(text)) {
        onTitle(line, text);
        continue;
      }
    }
    spans.push(key[0], key[1], start, end);
    offsets.push(line);
  }
  return lineMessages(parts.length > 1 ? Buffer.concat(parts) : lines.bytes, spans, offsets, unreadable);
}

export function csvRecords(path: string, columns: readonly Column[], log: Log): Records {
  const names = columns.map(fieldName);
  const unitsIn = (bytes: Buffer, { manner }: Progress): Buffer => unitsOf(bytes, manner.encoding ?? 'utf-8');
  let waitedAt = -1;
  let lastTitle = 0;

  function onTitle(line: number, text: string): void {
    if (line <= lastTitle) return;
    lastTitle = line;
    log.warn(`Line ${line} of ${path} is taken for a title, and skipped: ${JSON.stringify(text.slice(0, 100))}.`);
  }

  return {
    cut(bytes, progress) {
      const units = unitsIn(bytes, progress);
      const whole = wholeLines(units);
      const { open } = findJoins(units.subarray(0, whole), progress.isMidLine);
      if (open === 0 && waitedAt !== progress.offset) {
        waitedAt = progress.offset;
        log.warn(
          `Line ${progress.lineBreaks + 1} of ${path} opens a quote that is not closed yet. Without --once, the lines after it wait for that.`,
        );
      }
      return (open ?? whole) * unitBytes(progress.manner.encoding ?? 'utf-8');
    },

    take(bytes, progress) {
      const { joins, open } = findJoins(unitsIn(bytes, progress), progress.isMidLine);
      const lines = takeLines(bytes, progress, joins);
      // Whoever reads these lines again must not join them to a quote that came later.
      if (open !== undefined) progress.seams.push(progress.offset);
      return underHeaders(lines, progress.manner, names, onTitle);
    },
  };
}
