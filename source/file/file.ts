import type { Messages, Position } from '../../changelog/messages.js';
import type { Definition } from '../../changelog/pipeline.js';
import type { Log } from '../../runtime/log.js';
import { Replaced, type Share, type Source } from '../source.js';
import { readBlocks } from './blocks.js';
import { csvRecords } from './csv.js';
import { checkEncoding, HEAD_BYTES, readSpan, statFile, verifyPrefix } from './disk.js';
import { encodingOf, unitBytes } from './encoding.js';
import { unwrapDump } from './kcat.js';
import { beforeLine, LINES } from './lines.js';
import { positionOf, progressAt, START, type Progress } from './progress.js';

const PARTITION = 0;

/** Every worker reads the whole file, and the ledger lets one of them commit each part. */
function wholeShare(): Share {
  const assignment = { partitions: [PARTITION], revoked: new AbortController().signal };
  return { assignment: () => Promise.resolve(assignment), mirror: () => undefined, leave: () => Promise.resolve() };
}

/**
 * A file as one partition, whose offsets count bytes. To read again what was committed, survey the committed position
 * first: only its mark tells where a line was taken before it was finished.
 */
export function openFile({ kind, path }: { kind: 'file' | 'kcat'; path: string }, log: Log, definition?: Definition): Source {
  const isCsv = kind === 'file' && (definition?.format.type === 'action-csv' || definition?.format.type === 'change-csv');
  const records = isCsv ? csvRecords(path, definition.columns, log) : LINES;
  /** The furthest surveyed position that has seams. */
  let seamed: Progress | undefined;
  let hasWarned = false;

  function warnOfRepeat(line: number): void {
    if (hasWarned) return;
    hasWarned = true;
    log.warn(`Line ${line} of ${path} goes back to an earlier offset, as dumps that overlap do. Such lines are skipped.`);
  }

  /** Moves `progress` past the bytes. `lineOf` gives a message's line number. */
  function take(bytes: Buffer, progress: Progress): { messages: Messages; lineOf: (i: number) => number } {
    const lines = records.take(bytes, progress);
    const { offsets } = lines;
    const repeats = new Set<number>();
    const onRepeat = (line: number): void => (repeats.add(line), warnOfRepeat(line));
    const messages = kind === 'kcat' ? unwrapDump(lines, progress.dump, onRepeat) : lines;
    return { messages, lineOf: (i) => (repeats.size > 0 ? offsets.filter((line) => !repeats.has(line)) : offsets)[i] };
  }

  /** The lines are taken again, so that the mark is the one that a read which ends there would make. */
  function positionBefore(line: number, bytes: Buffer, start: Progress): Position {
    const progress = structuredClone(start);
    take(beforeLine(bytes, progress, line), progress);
    return positionOf(progress);
  }

  async function learnSeams(known: Progress): Promise<void> {
    if (known.seams.length > 0 && known.offset >= (seamed?.offset ?? 0)) seamed = known;
    if (!seamed || seamed === known) return;
    // Seams of an earlier file of this name would cut good lines in two.
    await verifyPrefix(path, seamed).catch((error: unknown) => {
      if (!(error instanceof Replaced)) throw error;
      seamed = known.seams.length > 0 ? known : undefined;
    });
  }

  return {
    name: `file ${path}`,

    async survey(positions) {
      const known = progressAt(positions.get(PARTITION) ?? START, path);
      await verifyPrefix(path, known);
      await learnSeams(known);
      const { size } = await statFile(path);
      const head = await readSpan(path, 0, Math.min(size, HEAD_BYTES));
      checkEncoding(path, head);
      // No position may be in the middle of a UTF-16 unit, which a first byte on its own may be too.
      const unit = size === 1 && !head.includes('\n') ? 2 : unitBytes(encodingOf(head));
      const end = Math.max(known.offset, size - (size % unit));
      return { partitions: new Map([[PARTITION, { start: START, end }]]) };
    },

    offsetsAt: () => Promise.reject(new Error('A file has no index of record times.')),

    async *read(ranges, signal) {
      const range = ranges.get(PARTITION);
      if (!range) return;
      const progress = progressAt(range.from, path);
      const stops = [...(seamed?.seams ?? []).filter((seam) => seam < range.to), range.to];
      for await (const { bytes, hasMore } of readBlocks(path, progress, records.cut, stops, signal)) {
        const start = structuredClone(progress);
        const { messages, lineOf } = take(bytes, progress);
        const positionAfter = (count: number): Position => positionBefore(lineOf(count), bytes, start);
        yield { partition: PARTITION, from: start.offset, to: positionOf(progress), messages, hasMore, positionAfter };
      }
    },

    share: wholeShare,
  };
}
