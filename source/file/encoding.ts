/** UTF-8 and UTF-16, which a file's first two bytes tell apart. */
import { afterByteOrderMark } from '../../changelog/byte-order-mark.js';

export type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** With no byte-order mark, this relies on the first character being ASCII. */
export function encodingOf(head: Buffer): Encoding {
  if (head.length < 2) return 'utf-8';
  if (head.readUInt16BE() === 0xfffe || (head[0] !== 0 && head[1] === 0)) return 'utf-16le';
  return head.readUInt16BE() === 0xfeff || (head[0] === 0 && head[1] !== 0) ? 'utf-16be' : 'utf-8';
}

export const unitBytes = (encoding: Encoding): number => (encoding === 'utf-8' ? 1 : 2);

/** One byte for each code unit, in which ASCII is itself and nothing else is ASCII. Half a unit at the end is left out. */
export function unitsOf(bytes: Buffer, encoding: Encoding): Buffer {
  if (encoding === 'utf-8') return bytes;
  const [low, high] = encoding === 'utf-16le' ? [0, 1] : [1, 0];
  const units = Buffer.allocUnsafe(bytes.length >> 1);
  for (let u = 0; u < units.length; u++) units[u] = bytes[2 * u + high] === 0 ? bytes[2 * u + low] : 0x80;
  return units;
}

/** Undefined if the bytes hold half of a surrogate pair, which UTF-8 cannot spell. */
export function toUtf8(bytes: Buffer, encoding: Encoding): Buffer | undefined {
  if (encoding === 'utf-8') return bytes;
  const text = (encoding === 'utf-16le' ? bytes : Buffer.from(bytes).swap16()).toString('utf16le');
  return /\p{Surrogate}/u.test(text) ? undefined : Buffer.from(text);
}

/** The length in code units of the byte-order mark at a unit, or 0. */
export function markUnits(bytes: Buffer, unit: number, encoding: Encoding): number {
  if (encoding === 'utf-8') return afterByteOrderMark(bytes, unit, bytes.length) - unit;
  return bytes.readUInt16BE(2 * unit) === (encoding === 'utf-16be' ? 0xfeff : 0xfffe) ? 1 : 0;
}
