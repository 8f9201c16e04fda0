import { BadRecord, excerpt } from '../bad-record.js';
import { Bytes, equalBytes } from '../bytes.js';
import { report, SKIP, type Field, type Shape } from './shape.js';
import {
  ABSENT,
  ARRAY,
  ESCAPED,
  FALSE,
  NULL,
  NULL_WORD,
  NUMBER,
  OBJECT,
  PLAIN,
  TRUE,
  TRUE_WORD,
  WIDE,
  skipPlain,
  skipSpace,
  tokenText,
  wordOf,
  type Tokens,
} from './tokens.js';

const QUOTE = 0x22;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const DOT = 0x2e;
const ZERO = 0x30;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const END = -1;

const ALSE_WORD = wordOf('alse');

const MAX_DEPTH = 200;
const SHORT_ESCAPES = new Set(Buffer.from('"\\/bfnrt'));

/** A field's value, as the scanner met it. */
export interface Sighting {
  readonly field: Field;
  readonly from: number;
  readonly to: number;
  readonly depth: number;
  /** OBJECT or ARRAY if its own fields or items were sighted, NULL if it is null in place of one, and otherwise ABSENT. */
  readonly entered: number;
}

/**
 * Checks a JSON text, and notes where the fields of a Shape have their values. It makes no strings or numbers: JSON.parse
 * would round a BIGINT, and costs more than all the rest of decoding. Each method takes a position and returns the next.
 */
export class Scanner {
  private bytes = Bytes.ofSize(0);
  private start = 0;
  private end = 0;
  /** The kind of the value that was scanned last. */
  kind = ABSENT;
  /** Whether the last `scan` met an array with more items than its shape looks into. They are not sighted. */
  hasRest = false;
  private sightings: Sighting[] | undefined;

  /** With `unknown`, the fields that are to be reported go there, for its owner to report or not. */
  constructor(
    private readonly tokens: Tokens,
    private readonly unknown?: Field[],
  ) {}

  /** Scans one whole JSON text into `slot`, and its fields into theirs. The slots must have been cleared. */
  scan(bytes: Bytes, start: number, end: number, slot: number, shape: Shape, sightings?: Sighting[]): void {
    const to = this.scanPart(bytes, start, skipSpace(bytes.u8, start, end), end, slot, shape, 0, sightings);
    if (this.space(to) !== end) throw this.invalid(this.space(to));
  }

  /** The same for the value at `at`, which is a part of that text. */
  scanPart(
    bytes: Bytes,
    start: number,
    at: number,
    end: number,
    slot: number,
    shape: Shape | undefined,
    depth: number,
    sightings?: Sighting[],
  ): number {
    this.sightings = sightings;
    this.hasRest = false;
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    const to = this.value(at, shape, depth);
    this.note(slot, at, to);
    return to;
  }

  /** Scans the value of `field` that starts at `at`, and does not go into it. */
  scanValue(bytes: Bytes, at: number, end: number, field: Field, depth: number): number {
    this.bytes = bytes;
    this.end = end;
    const to = this.value(at, undefined, depth);
    if (field.slot !== SKIP) this.note(field.slot, at, to);
    else if (field.onValue !== undefined) this.meetUnknown(field);
    return to;
  }

  private meetUnknown(field: Field): void {
    if (this.kind === NULL) return;
    if (this.unknown) this.unknown.push(field);
    else report(field);
  }

  private invalid(at: number): BadRecord {
    if (at >= this.end) return new BadRecord('is not valid JSON: it ends too soon');
    return new BadRecord(`is not valid JSON at byte ${at - this.start + 1}: ${excerpt(this.bytes.u8, at, this.end)}`);
  }

  private peek(at: number): number {
    return at < this.end ? this.bytes.u8[at] : END;
  }

  private space(at: number): number {
    return skipSpace(this.bytes.u8, at, this.end);
  }

  private note(slot: number, from: number, to: number): void {
    const quotes = this.kind >= PLAIN ? 1 : 0;
    this.tokens.set(slot, this.kind, from + quotes, to - quotes);
  }

  private value(at: number, shape: Shape | undefined, depth: number): number {
    const byte = this.peek(at);
    if (byte === QUOTE) return this.string(at);
    if (byte <= 0x39) return this.number(at);
    if (byte === OPEN_OBJECT && shape) return this.object(at, shape, depth + 1);
    if (byte === OPEN_ARRAY && shape?.items) return this.array(at, shape.items, depth + 1);
    if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) return this.skipContainer(at, depth + 1);
    return this.literal(at);
  }

  private literal(at: number): number {
    const { view } = this.bytes;
    const word = at + 4 <= this.end ? view.getInt32(at, true) : 0;
    if (word === NULL_WORD || word === TRUE_WORD) {
      this.kind = word === NULL_WORD ? NULL : TRUE;
      return at + 4;
    }
    if ((word & 0xff) !== 0x66 || at + 5 > this.end || view.getInt32(at + 1, true) !== ALSE_WORD) throw this.invalid(at);
    this.kind = FALSE;
    return at + 5;
  }

  private digits(at: number): number {
    const { u8 } = this.bytes;
    const { end } = this;
    let i = at;
    while (i < end && (u8[i] - ZERO) >>> 0 < 10) i++;
    if (i === at) throw this.invalid(at);
    return i;
  }

  private number(at: number): number {
    if (this.peek(at) === MINUS) at++;
    at = this.peek(at) === ZERO ? at + 1 : this.digits(at);
    if (this.peek(at) === DOT) at = this.digits(at + 1);
    if ((this.peek(at) | 0x20) === 0x65) {
      const sign = this.peek(at + 1);
      at = this.digits(sign === PLUS || sign === MINUS ? at + 2 : at + 1);
    }
    this.kind = NUMBER;
    return at;
  }

  private string(at: number): number {
    const { u8, view } = this.bytes;
    const { end } = this;
    let kind = PLAIN;
    for (at++; ; at++) {
      at = skipPlain(view, at, end);
      const byte = at < end ? u8[at] : END;
      if (byte === QUOTE) break;
      if (byte < 0x20) throw this.invalid(at);
      if (byte === BACKSLASH) {
        at = this.escape(at);
        kind = ESCAPED;
      } else if (byte >= 0x80 && kind === PLAIN) kind = WIDE;
    }
    this.kind = kind;
    return at + 1;
  }

  /** Returns the position of the escape's last byte. */
  private escape(at: number): number {
    const letter = this.peek(at + 1);
    if (SHORT_ESCAPES.has(letter)) return at + 1;
    if (letter !== 0x75) throw this.invalid(at);
    for (let i = at + 2; i < at + 6; i++) {
      const byte = this.peek(i);
      if ((byte - ZERO) >>> 0 > 9 && ((byte | 0x20) - 0x61) >>> 0 > 5) throw this.invalid(at);
    }
    return at + 5;
  }

  private expect(at: number, byte: number): number {
    at = this.space(at);
    if (this.peek(at) !== byte) throw this.invalid(at);
    return at;
  }

  private skipContainer(at: number, depth: number): number {
    if (depth > MAX_DEPTH) throw new BadRecord(`is nested more than ${MAX_DEPTH} deep`);
    const isObject = this.peek(at) === OPEN_OBJECT;
    const close = isObject ? CLOSE_OBJECT : CLOSE_ARRAY;
    at = this.space(at + 1);
    for (let more = this.peek(at) !== close; more;) {
      if (isObject) at = this.expect(this.string(this.expect(at, QUOTE)), COLON) + 1;
      at = this.space(this.value(this.space(at), undefined, depth));
      more = this.peek(at) === COMMA;
      if (more) at++;
    }
    this.kind = isObject ? OBJECT : ARRAY;
    return this.expect(at, close) + 1;
  }

  private sight(field: Field, from: number, to: number, depth: number): void {
    const { kind } = this;
    const isEntered =
      kind === ARRAY ? field.shape?.items !== undefined : (kind === OBJECT || kind === NULL) && field.shape !== undefined;
    this.sightings?.push({ field, from, to, depth, entered: isEntered ? kind : ABSENT });
  }

  private array(at: number, { first, rest }: NonNullable<Shape['items']>, depth: number): number {
    at = this.space(at + 1);
    for (let item = 0, more = this.peek(at) !== CLOSE_ARRAY; more; item++) {
      const field = first.at(item);
      const from = at;
      if (field) {
        at = this.value(from, field.shape, depth);
        this.sight(field, from, at, depth);
        this.note(field.slot, from, at);
      } else if (rest.later) {
        at = rest.later.scan(this.bytes, this.start, from, this.end, depth);
        this.sight(rest, from, at, depth);
      } else {
        at = this.value(from, undefined, depth);
        this.note(rest.slot, from, at);
        this.hasRest = true;
      }
      at = this.space(at);
      more = this.peek(at) === COMMA;
      if (more) at = this.space(at + 1);
    }
    this.kind = ARRAY;
    return this.expect(at, CLOSE_ARRAY) + 1;
  }

  private object(at: number, shape: Shape, depth: number): number {
    const { u8, view } = this.bytes;
    const { end, tokens } = this;
    let field: Field = shape.opening;
    at = this.space(at + 1);
    for (let more = this.peek(at) !== CLOSE_OBJECT; more;) {
      const guess = field.next;
      if (guess && at + guess.spellingLength <= end && equalBytes(view, at, guess.spelling, 0, guess.spellingLength)) {
        field = guess;
        at += guess.spellingLength;
      } else {
        const nameEnd = this.string(this.expect(at, QUOTE));
        field = field.next = shape.find(tokenText(u8, this.kind, at + 1, nameEnd - 1));
        at = this.expect(nameEnd, COLON) + 1;
      }

      const from = this.space(at);
      at = this.value(from, field.shape, depth);
      if (this.sightings) this.sight(field, from, at, depth);
      if (field.slot !== SKIP) {
        if (tokens.kinds[field.slot] !== ABSENT) throw new BadRecord(`has the field ${JSON.stringify(field.name)} twice`);
        this.note(field.slot, from, at);
      } else if (field.onValue !== undefined) this.meetUnknown(field);

      at = this.space(at);
      more = this.peek(at) === COMMA;
      if (more) at = this.space(at + 1);
    }
    this.kind = OBJECT;
    return this.expect(at, CLOSE_OBJECT) + 1;
  }
}
