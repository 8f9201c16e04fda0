/** What a field holds. ABSENT is zero, so that slots can be cleared in bulk. */
export const ABSENT = 0;
export const NULL = 1;
export const TRUE = 2;
export const FALSE = 3;
export const NUMBER = 4;
export const OBJECT = 5;
export const ARRAY = 6;
/** A string of printable ASCII with no escape. The span of every kind of string leaves out its quotes. */
export const PLAIN = 7;
/** A string with no escape, whose other bytes have yet to be checked as UTF-8. */
export const WIDE = 8;
export const ESCAPED = 9;
/** A value that has been checked against its column. Its span is its canonical cell. */
export const VERBATIM = 10;
/** The same for a time that has a T in place of its space. */
export const VERBATIM_TIME = 11;
/** The same for text that is not all ASCII. */
export const VERBATIM_WIDE = 12;
/** No value: the span is of something on the path to it that should have been an object. */
export const UNREACHABLE = 13;

/** Four letters, as one read of their bytes gives them. */
export const wordOf = (text: string): number => Buffer.from(text).readInt32LE();
export const NULL_WORD = wordOf('null');
export const TRUE_WORD = wordOf('true');

/** The values that a scan found, each in the slot that its field was given. */
export class Tokens {
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  private readonly kindWords: Float64Array;

  constructor(slots: number) {
    this.kindWords = new Float64Array(Math.ceil(slots / 8));
    this.kinds = new Uint8Array(this.kindWords.buffer, 0, slots);
    this.starts = new Int32Array(slots);
    this.ends = new Int32Array(slots);
  }

  /** Eight slots at a time. A call of `fill` would cost more. */
  clear(): void {
    const { kindWords } = this;
    for (let w = 0; w < kindWords.length; w++) kindWords[w] = 0;
  }

  set(slot: number, kind: number, start: number, end: number): void {
    this.kinds[slot] = kind;
    this.starts[slot] = start;
    this.ends[slot] = end;
  }

  hasAny(first: number, end: number): boolean {
    for (let slot = first; slot < end; slot++) if (this.kinds[slot] !== ABSENT) return true;
    return false;
  }

  copy(from: number, to: number): void {
    this.set(to, this.kinds[from], this.starts[from], this.ends[from]);
  }
}

/** The text of a string token that the scanner has accepted. */
export function tokenText(bytes: Buffer, kind: number, start: number, end: number): string {
  return kind === ESCAPED
    ? (JSON.parse(bytes.toString('utf8', start - 1, end + 1)) as string)
    : bytes.toString('utf8', start, end);
}

/** Goes to the first quote, backslash, control character or byte that is not ASCII, or to `end`. */
export function skipPlain(view: DataView, at: number, end: number): number {
  for (; at + 4 <= end; at += 4) {
    const word = view.getInt32(at, true);
    const quotes = (word ^ 0x22222222) - 0x01010101;
    const backslashes = (word ^ 0x5c5c5c5c) - 0x01010101;
    const found = (quotes | backslashes | (word - 0x20202020) | word) & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  for (let byte; at < end && (byte = view.getInt8(at)) >= 0x20 && byte !== 0x22 && byte !== 0x5c;) at++;
  return at;
}

export function skipSpace(bytes: Buffer, at: number, end: number): number {
  for (let byte; at < end && (byte = bytes[at]) <= 0x20; at++) {
    if (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) break;
  }
  return at;
}
