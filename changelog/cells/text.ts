import { isUtf8 } from 'node:buffer';
import { badValue } from '../bad-record.js';
import { copyBytes, type Bytes } from '../bytes.js';
import { ESCAPED, WIDE, tokenText } from '../json/tokens.js';
import type { Limits } from '../pipeline.js';

const BACKSLASH = 0x5c;
const ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r', '\0': '\\0', '\\': '\\\\' };

export function checkUtf8(kind: number, bytes: Buffer, start: number, end: number): void {
  if (kind >= WIDE && !isUtf8(bytes.subarray(start, end))) throw badValue(bytes, start, end, 'is not valid UTF-8');
}

/** The code points of the text whose cell this is. */
export function countCharacters(cell: Buffer, start: number, end: number): number {
  let count = 0;
  for (let at = start; at < end; at += cell[at] === BACKSLASH ? 2 : 1) if ((cell[at] & 0xc0) !== 0x80) count++;
  return count;
}

/** Writes a STRING. A number or a boolean is kept as it was written. */
export function writeText(limits: Limits, kind: number, from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  checkUtf8(kind, from.u8, start, end);
  if (kind !== ESCAPED) return copyBytes(from, start, end, to, at);

  const text = tokenText(from.u8, kind, start, end);
  if (/\p{Surrogate}/u.test(text)) throw badValue(from.u8, start, end, 'has half of a surrogate pair, which UTF-8 cannot hold');
  if (!limits.nulInText && text.includes('\0')) {
    throw badValue(from.u8, start, end, `has a NUL character, which ${limits.owner} cannot hold in text`);
  }
  const escaped = text.replace(/[\t\n\r\0\\]/g, (character) => ESCAPES[character]);
  return at + to.u8.write(escaped, at);
}
