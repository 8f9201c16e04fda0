/** Reading a file that may change at any moment. */
import type { Stats } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { crc32c } from '@node-rs/crc32';
import { codeOf, Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { Replaced } from '../source.js';
import { encodingOf, unitsOf } from './encoding.js';
import type { Progress } from './progress.js';

export const BLOCK_BYTES = 1 << 20;
export const HEAD_BYTES = 512;
const TAIL_BYTES = 4096;
const INDENTED_JSON = /^[\x80-\xff]{0,3}(?:\[\r?\n\s*[{[]|\{\r?\n\s+"[^"]*" *:)/;

function refuse(path: string, error: unknown): never {
  const code = codeOf(error);
  if (code === 'ENOENT' || code === 'ENOTDIR') {
    throw new Refusal(
      `There is no file ${path}. Create it, or correct its path. A relative one starts at the configuration's folder.`,
    );
  }
  throw new Refusal(`Cannot read file ${path} (${code}). Check that this user may read it, and that its disk is there.`);
}

export async function statFile(path: string): Promise<Stats> {
  const stats = await stat(path).catch((error: unknown) => refuse(path, error));
  if (stats.isDirectory()) throw new Refusal(`${path} is a folder. Set from to one file in it.`);
  if (!stats.isFile()) throw new Refusal(`${path} is a pipe or a device, which cannot be read twice. Save its output to a file.`);
  return stats;
}

export function shortened(path: string, wanted: number): Replaced {
  return new Replaced(`file ${path} is now shorter than the ${counted(wanted, 'byte')} that it had`);
}

export function rewritten(path: string, offset: number): Replaced {
  return new Replaced(`file ${path} was rewritten: its first ${counted(offset, 'byte')} are not those that were read`);
}

/** Opens the file by name each time, since an editor saves by putting a new file in the old one's place. */
export async function readSpan(path: string, from: number, to: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(to - from);
  let filled = 0;
  try {
    const file = await open(path);
    try {
      for (let got = -1; got !== 0 && filled < bytes.length; filled += got) {
        got = (await file.read(bytes, filled, bytes.length - filled, from + filled)).bytesRead;
      }
    } finally {
      await file.close();
    }
  } catch (error) {
    refuse(path, error);
  }
  if (filled < bytes.length) throw shortened(path, to);
  return bytes;
}

/** The last few bytes of `before` followed by `bytes`, in a buffer of their own. */
export function tailOf(before: Buffer, bytes: Buffer): Buffer {
  return Buffer.concat([before, bytes.subarray(-TAIL_BYTES)]).subarray(-TAIL_BYTES);
}

/** Throws Replaced unless the file still begins with the bytes that were read, and returns their tail. An abort cuts it short. */
export async function verifyPrefix(path: string, { offset, crc }: Progress, signal?: AbortSignal): Promise<Buffer> {
  if ((await statFile(path)).size < offset) throw shortened(path, offset);
  let tail: Buffer = Buffer.alloc(0);
  let sum = 0;
  for (let at = 0; at < offset; at += BLOCK_BYTES) {
    if (signal?.aborted) return tail;
    const bytes = await readSpan(path, at, Math.min(offset, at + BLOCK_BYTES));
    sum = crc32c(bytes, sum);
    tail = tailOf(tail, bytes);
  }
  if (sum !== crc) throw rewritten(path, offset);
  return tail;
}

/** Refuses a file of which no line could be read, going by its first bytes. */
export function checkEncoding(path: string, head: Buffer): void {
  if (head.length < 2) return;
  const magic = head.readUInt16BE();
  if (magic === 0x1f8b) throw new Refusal(`File ${path} is compressed. Unpack it with gunzip.`);
  const word = head.length < 4 ? 0 : head.readUInt32BE();
  if (word === 0xfffe0000 || word === 0x0000feff) throw new Refusal(`File ${path} is UTF-32. Save it as UTF-8.`);
  if (word === 0x504b0304 || word === 0xd0cf11e0) {
    throw new Refusal(`File ${path} is a workbook or a zip archive. Save it as CSV, or unpack it.`);
  }
  if (INDENTED_JSON.test(unitsOf(head.subarray(0, HEAD_BYTES), encodingOf(head)).toString('latin1'))) {
    throw new Refusal(`File ${path} spreads its JSON over several lines. Write one message a line, with jq -c . or jq -c '.[]'.`);
  }
}
