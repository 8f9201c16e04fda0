import type { Stats } from 'node:fs';
import { Refusal } from '../../runtime/faults.js';
import { pause } from '../../runtime/retry.js';
import { BLOCK_BYTES, checkEncoding, readSpan, rewritten, shortened, statFile, tailOf, verifyPrefix } from './disk.js';
import { encodingOf } from './encoding.js';
import type { Records } from './lines.js';
import type { Progress } from './progress.js';

const POLL_MS = 250;
const MAX_LINE_MB = 64;
const MAX_LINE_BYTES = MAX_LINE_MB << 20;

/** Whether the file has changed in a way that appending does not explain. */
function isSuspect(before: Stats, now: Stats): boolean {
  return now.ino !== before.ino || now.size < before.size || (now.size === before.size && now.mtimeMs !== before.mtimeMs);
}

export interface Block {
  readonly bytes: Buffer;
  /** Whether there are bytes to read after it. If they turn out to hold no whole line, an empty block says so. */
  readonly hasMore: boolean;
}

/** The next whole lines before `end`, or nothing. If `endsLine`, the last needs no line break. */
async function readBlock(
  path: string,
  progress: Progress,
  cut: Records['cut'],
  tail: Buffer,
  end: number,
  endsLine: boolean,
): Promise<Block> {
  const { offset } = progress;
  for (let size = BLOCK_BYTES; ; size = Math.min(size * 4, MAX_LINE_BYTES + (progress.manner.encoding ? 2 : 1))) {
    const to = Math.min(end, offset + size);
    // The old tail comes in the same read as the new bytes, so they cannot be from a file that was rewritten meanwhile.
    const both = await readSpan(path, offset - tail.length, to);
    if (!tail.equals(both.subarray(0, tail.length))) throw rewritten(path, offset);
    const bytes = both.subarray(tail.length);
    if (offset === 0) {
      checkEncoding(path, bytes);
      const encoding = encodingOf(bytes);
      progress.manner.encoding = encoding === 'utf-8' ? undefined : encoding;
    }

    const whole = cut(bytes, progress);
    if (whole === 0 && bytes.length > MAX_LINE_BYTES) {
      throw new Refusal(`Line ${progress.lineBreaks + 1} of ${path} is over ${MAX_LINE_MB} MB. Write one message a line.`);
    }
    if (to === end && endsLine) return { bytes, hasMore: false };
    if (to === end || whole > 0) return { bytes: bytes.subarray(0, whole), hasMore: to < end };
  }
}

/**
 * Yields runs of lines up to the last of `stops`, which may be Infinity. Each stop ends a line. The caller moves `progress`
 * past a block before it asks for the next.
 */
export async function* readBlocks(
  path: string,
  progress: Progress,
  cut: Records['cut'],
  stops: readonly number[],
  signal: AbortSignal,
): AsyncGenerator<Block, void> {
  let tail: Buffer = Buffer.alloc(0);
  let seen: Stats | undefined;
  let isDrained = false;
  let hadMore = false;
  for (const stop of stops) {
    while (progress.offset < stop && !signal.aborted) {
      const now = await statFile(path);
      if (!seen || isSuspect(seen, now)) {
        tail = await verifyPrefix(path, progress, signal);
      } else if (isDrained && now.size === seen.size) {
        await pause(POLL_MS, signal);
        continue;
      }
      if (signal.aborted) return;
      seen = now;
      const needed = stop === Infinity ? progress.offset : stop;
      if (now.size < needed) throw shortened(path, needed);

      const block = await readBlock(path, progress, cut, tail, Math.min(stop, now.size), stop !== Infinity);
      const { bytes } = block;
      const hasMore = block.hasMore || stop < Math.min(stops[stops.length - 1], now.size);
      isDrained = bytes.length === 0;
      tail = tailOf(tail, bytes);
      if ((!isDrained || hadMore) && !signal.aborted) yield { bytes, hasMore };
      hadMore = hasMore;
    }
  }
}
