/** Reads nested JSON exactly: JSON.parse would round a BIGINT, and keep only one of two fields with the same name. */
import type { Bytes } from '../bytes.js';
import { Scanner } from './scanner.js';
import { Shape } from './shape.js';
import {
  ABSENT,
  ARRAY,
  ESCAPED,
  FALSE,
  NULL,
  NUMBER,
  OBJECT,
  PLAIN,
  TRUE,
  Tokens,
  WIDE,
  skipPlain,
  tokenText,
} from './tokens.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
/** With this bit set, a bracket is a brace. */
const AS_BRACE = 0x20;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const WORDS: Record<number, number | undefined> = { 0x6e: NULL, 0x74: TRUE, 0x66: FALSE };

/** Steps through JSON that the scanner has accepted, one token at a time. A field's name is a token too. */
export class JsonCursor {
  /** One of tokens.ts, with ABSENT for the end of an array or an object. */
  kind = ABSENT;
  /** The token's span. A string's leaves out its quotes, and that of an array or an object is its first byte. */
  start = 0;
  end = 0;

  constructor(
    readonly bytes: Bytes,
    private at: number,
    readonly limit: number,
  ) {}

  next(): number {
    const { u8 } = this.bytes;
    const { limit } = this;
    let { at } = this;
    while (at < limit && (u8[at] <= 0x20 || u8[at] === COMMA || u8[at] === COLON)) at++;
    const byte = at < limit ? u8[at] : CLOSE_OBJECT;
    if (byte === QUOTE) return this.string(at + 1);
    this.start = at++;
    if ((byte | AS_BRACE) === CLOSE_OBJECT) this.kind = ABSENT;
    else if ((byte | AS_BRACE) === OPEN_OBJECT) this.kind = byte === OPEN_OBJECT ? OBJECT : ARRAY;
    else {
      this.kind = WORDS[byte] ?? NUMBER;
      while (at < limit && u8[at] > 0x20 && u8[at] !== COMMA && (u8[at] | AS_BRACE) !== CLOSE_OBJECT) at++;
    }
    this.at = this.end = at;
    return this.kind;
  }

  /** Makes the token the whole of the array or object that it opens. */
  takeWhole(): void {
    const { kind, start } = this;
    for (let depth = Number(kind === ARRAY || kind === OBJECT); depth > 0;) {
      const next = this.next();
      depth += next === ABSENT ? -1 : Number(next === ARRAY || next === OBJECT);
    }
    [this.kind, this.start] = [kind, start];
  }

  text(): string {
    return tokenText(this.bytes.u8, this.kind, this.start, this.end);
  }

  private string(start: number): number {
    const { u8, view } = this.bytes;
    let at = start;
    for (this.kind = PLAIN; (at = skipPlain(view, at, this.limit)) < this.limit && u8[at] !== QUOTE; at++) {
      if (u8[at] === BACKSLASH) [this.kind, at] = [ESCAPED, at + 1];
      else if (this.kind === PLAIN) this.kind = WIDE;
    }
    this.start = start;
    this.end = at;
    this.at = at + 1;
    return this.kind;
  }
}

/** Throws BadRecord unless the bytes are one JSON text. */
export function checkJson(bytes: Bytes, start: number, end: number): void {
  new Scanner(new Tokens(1)).scan(bytes, start, end, 0, new Shape());
}

/** `token`, `start` and `end` are what a cell's writer takes. `text` is a string's content, or a number or a word as it was written. */
export type JsonTree = { readonly token: number; readonly start: number; readonly end: number } & (
  | { readonly kind: 'null' | 'boolean' | 'number' | 'string'; readonly text: string }
  | { readonly kind: 'array'; readonly items: readonly JsonTree[] }
  | { readonly kind: 'object'; readonly fields: readonly (readonly [name: string, value: JsonTree])[] }
);

function treeAt(cursor: JsonCursor): JsonTree {
  const { kind: token, start, end } = cursor;
  if (token === ARRAY) {
    const items = [];
    while (cursor.next() !== ABSENT) items.push(treeAt(cursor));
    return { kind: 'array', items, token, start, end: cursor.end };
  }
  if (token === OBJECT) {
    const fields: [string, JsonTree][] = [];
    while (cursor.next() !== ABSENT) fields.push([cursor.text(), (cursor.next(), treeAt(cursor))]);
    return { kind: 'object', fields, token, start, end: cursor.end };
  }
  const kind = token >= PLAIN ? 'string' : token === NUMBER ? 'number' : token === NULL ? 'null' : 'boolean';
  return { kind, text: cursor.text(), token, start, end };
}

/** Throws BadRecord unless the bytes are one JSON text. */
export function readTree(bytes: Bytes, start = 0, end = bytes.u8.length): JsonTree {
  checkJson(bytes, start, end);
  const cursor = new JsonCursor(bytes, start, end);
  cursor.next();
  return treeAt(cursor);
}
