import type { Position } from '../../changelog/messages.js';
import { Replaced } from '../source.js';
import type { Encoding } from './encoding.js';

/** What a dump has held so far. */
export interface Dump {
  topic: string | null;
  /** By partition, the first and the last offset. */
  readonly offsets: Map<number, readonly [number, number]>;
}

/** How the file was saved, as far as its lines have shown. */
export interface Manner {
  /** Left out for UTF-8. */
  encoding?: Encoding;
  /** The last character was a CR, so an LF would belong to the same line break. */
  isAfterCr?: true;
  /** A CSV's latest header. */
  header?: string;
  /** A CSV has had its header or a record, so no later line is a title. */
  hasBegun?: true;
}

/** All that reading on from a byte offset needs to know about the bytes before it. A position's mark holds it. */
export interface Progress {
  offset: number;
  lineBreaks: number;
  /** The CRC-32C of all bytes so far. */
  crc: number;
  readonly dump: Dump;
  /** Whether the last line was taken as a message although it had no line break. */
  isMidLine: boolean;
  /** The offsets at which such a line turned out to go on, or at which a CSV's quote was taken never to close. */
  readonly seams: number[];
  readonly manner: Manner;
}

type Mark = [
  lineBreaks: number,
  crc: number,
  dump: [topic: string | null, offsets: [number, readonly [number, number]][]],
  isMidLine: boolean,
  seams: number[],
  manner?: Manner,
];

const NOTHING: Mark = [0, 0, [null, []], false, []];

export const START: Position = { offset: 0, mark: JSON.stringify(NOTHING) };

export function positionOf({ offset, lineBreaks, crc, dump, isMidLine, seams, manner }: Progress): Position {
  const mark: Mark = [lineBreaks, crc, [dump.topic, [...dump.offsets]], isMidLine, seams];
  const { encoding, isAfterCr, header, hasBegun } = manner;
  if (encoding ?? isAfterCr ?? hasBegun) mark.push({ encoding, isAfterCr, header, hasBegun });
  return { offset, mark: JSON.stringify(mark) };
}

export function progressAt({ offset, mark }: Position, path: string): Progress {
  try {
    const [lineBreaks, crc, [topic, offsets], isMidLine, seams, manner = {}] = JSON.parse(
      offset === 0 ? START.mark : mark,
    ) as Mark;
    return { offset, lineBreaks, crc, dump: { topic, offsets: new Map(offsets) }, isMidLine, seams: [...seams], manner };
  } catch {
    throw new Replaced(`the pipeline's position did not come from file ${path}`);
  }
}
