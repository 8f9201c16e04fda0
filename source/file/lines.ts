import { crc32c } from '@node-rs/crc32';
import type { Messages } from '../../changelog/messages.js';
import { markUnits, toUtf8, unitBytes, unitsOf, type Encoding } from './encoding.js';
import type { Progress } from './progress.js';

const [TAB, LF, CR, SPACE] = [9, 10, 13, 32];

const CONTINUATION =
  'continues a line that was already read as a whole record. Use run without --once on a file that is still being written';

/** How a file's bytes come apart into messages. */
export interface Records {
  /** How many of the bytes that follow `progress` are whole records. */
  readonly cut: (bytes: Buffer, progress: Progress) => number;
  /** Makes messages of the bytes, and moves `progress` past them. */
  readonly take: (bytes: Buffer, progress: Progress) => Messages;
}

function isBlank(units: Buffer, start: number, end: number): boolean {
  for (let i = start; i < end; i++) if (units[i] !== SPACE && units[i] !== TAB) return false;
  return true;
}

/** In code units. */
export function wholeLines(units: Buffer): number {
  const afterLf = units.lastIndexOf(LF) + 1;
  return afterLf + units.subarray(afterLf).lastIndexOf(CR) + 1;
}

/** The bytes that follow `progress`, up to the start of the line with this number. */
export function beforeLine(bytes: Buffer, { lineBreaks, manner }: Progress, line: number): Buffer {
  const { encoding = 'utf-8' } = manner;
  const text = unitsOf(bytes, encoding).toString('latin1');
  const lineBreak = /\r\n?|\n/g;
  if (manner.isAfterCr && text[0] === '\n') lineBreak.lastIndex = 1;
  for (let next = lineBreaks + 1; next < line; next++) lineBreak.test(text);
  return bytes.subarray(0, lineBreak.lastIndex * unitBytes(encoding));
}

/** Lays the lines out afresh as UTF-8, and moves their `spans` from code units to the new bytes. */
function transcode(bytes: Buffer, encoding: Encoding, spans: number[], unreadable: Map<number, string>): Buffer {
  const lines: Buffer[] = [];
  for (let at = 0, size = 0; at < spans.length; at += 4) {
    const raw = bytes.subarray(2 * spans[at + 2], 2 * spans[at + 3]);
    const line = toUtf8(raw, encoding);
    if (!line) unreadable.set(at / 4, 'is not valid UTF-16: it holds half of a surrogate pair');
    lines.push(line ?? raw);
    spans[at + 2] = size;
    spans[at + 3] = size += (line ?? raw).length;
  }
  return Buffer.concat(lines);
}

export function lineMessages(
  bytes: Buffer,
  spans: readonly number[],
  lineNumbers: readonly number[],
  unreadable: ReadonlyMap<number, string>,
): Messages {
  const count = lineNumbers.length;
  return {
    bytes,
    count,
    spans: new Int32Array(spans),
    partitions: new Int32Array(count),
    offsets: new Float64Array(lineNumbers),
    timestamps: new Float64Array(count),
    ...(unreadable.size > 0 && { unreadable }),
  };
}

/** Makes a message of each line that is not blank. `joins` has the start and the end of each record of several lines. */
export function takeLines(bytes: Buffer, progress: Progress, joins?: ReadonlyMap<number, number>): Messages {
  const { manner } = progress;
  const encoding = manner.encoding ?? 'utf-8';
  const units = unitsOf(bytes, encoding);
  const spans: number[] = [];
  const lineNumbers: number[] = [];
  const unreadable = new Map<number, string>();
  const find = (unit: number, from: number): number => Math.min(units.indexOf(unit, from) >>> 0, units.length);
  let [lf, cr] = [-1, -1];

  for (let next = manner.isAfterCr && units[0] === LF ? 1 : 0; next < units.length;) {
    const joinEnd = joins?.get(next);
    if (lf < (joinEnd ?? next)) lf = find(LF, joinEnd ?? next);
    if (cr < (joinEnd ?? next)) cr = find(CR, joinEnd ?? next);
    const end = Math.min(lf, cr);
    if (progress.isMidLine && end > next) progress.seams.push(progress.offset);
    // Files that were joined have a byte-order mark in the middle too.
    const start = units[next] < 0x80 ? next : next + markUnits(bytes, next, encoding);
    next = end + (lf === cr + 1 && end === cr ? 2 : 1);

    if (!isBlank(units, start, end)) {
      if (progress.isMidLine) unreadable.set(lineNumbers.length, CONTINUATION);
      spans.push(-1, -1, start, end);
      lineNumbers.push(progress.lineBreaks + 1);
      progress.isMidLine = true;
    }
    if (joinEnd !== undefined) progress.lineBreaks += units.toString('latin1', start, end).split(/\r\n?|\n/).length - 1;
    if (end < units.length) {
      progress.lineBreaks++;
      progress.isMidLine = false;
    }
  }
  if (units.length > 0) manner.isAfterCr = units.at(-1) === CR || undefined;
  progress.offset += bytes.length;
  progress.crc = crc32c(bytes, progress.crc);

  return lineMessages(
    encoding === 'utf-8' ? bytes : transcode(bytes, encoding, spans, unreadable),
    spans,
    lineNumbers,
    unreadable,
  );
}

export const LINES: Records = {
  cut: (bytes, { manner: { encoding = 'utf-8' } }) => wholeLines(unitsOf(bytes, encoding)) * unitBytes(encoding),
  take: takeLines,
};
