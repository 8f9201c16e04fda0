const FEW_BYTES = 256;

export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** A buffer, with the view that reads and writes it four bytes at a time. */
export class Bytes {
  readonly view: DataView;

  constructor(readonly u8: Buffer) {
    this.view = viewOf(u8);
  }

  /** The content is whatever the memory held. */
  static ofSize(size: number): Bytes {
    return new Bytes(Buffer.allocUnsafeSlow(size));
  }

  /** These bytes, or larger ones with the same first `used`, that have room for `size` more. */
  withRoom(used: number, size: number): Bytes {
    if (used + size <= this.u8.length) return this;
    const larger = Bytes.ofSize(Math.max(this.u8.length * 2, used + size));
    this.u8.copy(larger.u8, 0, 0, used);
    return larger;
  }
}

/** Copies `start` to `end` to `at`, and returns where it ends there. A cell is too short to repay a call into the runtime. */
export function copyBytes(from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  if (end - start > FEW_BYTES) return at + from.u8.copy(to.u8, at, start, end);
  const source = from.view;
  const target = to.view;
  for (; start + 4 <= end; start += 4, at += 4) target.setInt32(at, source.getInt32(start, true), true);
  for (; start < end; start++, at++) target.setUint8(at, source.getUint8(start));
  return at;
}

/** Faster than copyBytes, since it moves doubles. Other bytes could spell a NaN, which need not keep its bits. */
export function copyAscii(from: DataView, start: number, end: number, to: DataView, at: number): number {
  const shift = at - start;
  // The last word overlaps the one before it, so that no bytes are left over.
  if (end - start >= 8) {
    for (; start + 8 < end; start += 8) to.setFloat64(start + shift, from.getFloat64(start, true), true);
    to.setFloat64(end - 8 + shift, from.getFloat64(end - 8, true), true);
  } else if (end - start >= 4) {
    to.setInt32(at, from.getInt32(start, true), true);
    to.setInt32(end - 4 + shift, from.getInt32(end - 4, true), true);
  } else {
    for (; start < end; start++) to.setUint8(start + shift, from.getUint8(start));
  }
  return end + shift;
}

export function equalBytes(a: DataView, aStart: number, b: DataView, bStart: number, length: number): boolean {
  let i = 0;
  for (; i + 4 <= length; i += 4) if (a.getInt32(aStart + i, true) !== b.getInt32(bStart + i, true)) return false;
  for (; i < length; i++) if (a.getUint8(aStart + i) !== b.getUint8(bStart + i)) return false;
  return true;
}

const HEX_DIGITS = '0123456789ABCDEF';
const HEX_PAIRS = Uint16Array.from(
  { length: 256 },
  (_, n) => (HEX_DIGITS.charCodeAt(n >> 4) << 8) | HEX_DIGITS.charCodeAt(n & 15),
);

/** Writes 32 bits as eight hex digits. */
export function writeHex(to: DataView, at: number, word: number): number {
  to.setInt32(at, (HEX_PAIRS[word >>> 24] << 16) | HEX_PAIRS[(word >>> 16) & 255]);
  to.setInt32(at + 4, (HEX_PAIRS[(word >>> 8) & 255] << 16) | HEX_PAIRS[word & 255]);
  return at + 8;
}

/** Reads what writeHex wrote. */
export function readHex(from: Buffer, at: number): number {
  let word = 0;
  for (let i = at; i < at + 8; i++) word = (word << 4) | ((from[i] & 15) + (from[i] >> 6) * 9);
  return word;
}
