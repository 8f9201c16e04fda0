import { Refusal } from '../../runtime/faults.js';
import { BadRecord, excerpt } from '../bad-record.js';
import { Bytes, equalBytes } from '../bytes.js';
import { booleanOf } from '../cells/cell.js';
import { ANY_TEXT, verbatimFor, type Verbatim } from '../cells/verbatim.js';
import { fieldText } from '../json/field-text.js';
import { Scanner } from '../json/scanner.js';
import { Shape } from '../json/shape.js';
import { Skeletons } from '../json/skeletons.js';
import { ABSENT, NULL, NUMBER, OBJECT, PLAIN, Tokens, WIDE, tokenText } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import type { Action, Envelope } from './envelopes.js';

const ROOT = 0;
const OP = 1;
const FIRST_IMAGE = 3;

interface Op {
  readonly spelling: Bytes;
  readonly first: number;
  readonly length: number;
  readonly action: Action;
}

function opOf(name: string, action: Action): Op {
  const spelling = new Bytes(Buffer.from(name));
  return { spelling, first: spelling.u8[0], length: spelling.u8.length, action };
}

function afterByteOrderMark({ view }: Bytes, start: number, end: number): number {
  return start + 3 <= end && view.getUint16(start) === 0xefbb && view.getUint8(start + 2) === 0xbf ? start + 3 : start;
}

/**
 * Finds the parts of a JSON message by its envelope. An image is a run of slots in `tokens`, one for each column, and is named
 * by the first of them. The slot before that one holds the object itself.
 */
export class JsonMessage {
  readonly tokens: Tokens;
  readonly before: number;
  readonly after: number;
  /** The image of the message's key. */
  readonly key: number;
  private readonly width: number;
  private readonly isKeyText: boolean;
  private readonly scanner: Scanner;
  private readonly skeletons: Skeletons;
  private readonly keyShape = new Shape();
  private readonly ops: Op[];

  constructor(
    private readonly envelope: Envelope,
    columns: readonly Column[],
    private readonly keyWidth: number,
    limits: Limits,
    onUnknownField: (name: string) => void,
  ) {
    const { images, op, flag } = envelope;
    if (columns.some(({ name }) => name === flag?.field)) {
      throw new Refusal(`The flag ${flag?.field} says what a record does, and is no part of its row. Take it out of columns`);
    }
    this.width = columns.length;
    this.isKeyText = columns[0]?.type.kind === 'string';
    this.after = FIRST_IMAGE;
    this.before = images ? this.after + columns.length + 1 : this.after;
    this.key = this.before + columns.length + 1;
    this.tokens = new Tokens(this.key + keyWidth);
    this.scanner = new Scanner(this.tokens);

    const rowShape = (image: number): Shape =>
      columns.reduce((shape, it, c) => shape.add(it.name, image + c), new Shape(onUnknownField));
    const valueShape = images
      ? new Shape()
          .add(images.before, this.before - 1, rowShape(this.before))
          .add(images.after, this.after - 1, rowShape(this.after))
      : rowShape(this.after);
    const opField = op?.field ?? flag?.field;
    if (opField !== undefined) valueShape.add(opField, OP);
    const verbatims: (Verbatim | undefined)[] = [];
    columns.forEach(({ type }, c) => (verbatims[this.before + c] = verbatims[this.after + c] = verbatimFor(type, limits)));
    if (op) verbatims[OP] = ANY_TEXT;
    if (images) verbatims[this.before - 1] = verbatims[this.after - 1] = ANY_TEXT;
    this.skeletons = new Skeletons(this.scanner, this.tokens, ROOT, valueShape, verbatims);
    columns.slice(0, keyWidth).forEach(({ name }, c) => this.keyShape.add(name, this.key + c));
    this.ops = Object.entries(op?.actions ?? {}).map(([name, action]) => opOf(name, action));
  }

  hasImage(image: number): boolean {
    return this.tokens.kinds[this.envelope.images ? image - 1 : ROOT] === OBJECT;
  }

  /** Whether any of the image's first `width` columns is there, if only as null. */
  hasColumns(image: number, width: number): boolean {
    for (let c = 0; c < width; c++) if (this.tokens.kinds[image + c] !== ABSENT) return true;
    return false;
  }

  imageName(image: number): string {
    return (image === this.before ? this.envelope.images?.before : this.envelope.images?.after) ?? 'row';
  }

  scanValue(bytes: Bytes, start: number, end: number): void {
    const { kinds } = this.tokens;
    this.skeletons.scan(bytes, afterByteOrderMark(bytes, start, end), end);
    if (kinds[ROOT] !== OBJECT) throw new BadRecord('is not a JSON object');
    if (kinds[OP] === ABSENT && !this.hasColumns(this.after, this.width) && this.field(bytes, ROOT, 'payload') !== undefined) {
      throw new BadRecord("is in Kafka Connect's schema wrapper, which is not read. Set schemas.enable=false on its converter");
    }
  }

  private field(bytes: Bytes, object: number, name: string): string | undefined {
    return fieldText(bytes, this.tokens.starts[object], this.tokens.ends[object], name);
  }

  /** Fills the key's image from a JSON object. If `mayBeBare`, a key of one column may also be just its value. */
  scanKey(bytes: Bytes, start: number, end: number, mayBeBare: boolean): void {
    const { tokens, key } = this;
    if (start < 0 || tokens.kinds[key - 1] !== ABSENT) return;
    start = afterByteOrderMark(bytes, start, end);
    try {
      this.scanner.scan(bytes, start, end, key - 1, this.keyShape);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      tokens.kinds.fill(ABSENT, key - 1);
      const isBareText = /^(?![{[])[^\p{Cc}\\]+$/u.test(bytes.u8.toString('utf8', start, end));
      if (isBareText) tokens.set(key - 1, WIDE, start, end);
      else if (mayBeBare)
        throw new BadRecord(`has the key ${excerpt(bytes.u8, start, end)}, which is neither JSON nor plain text`);
    }
    if (tokens.kinds[key - 1] !== OBJECT) {
      if (mayBeBare && this.keyWidth === 1) this.takeBareKey(start, end);
    } else if (!this.hasColumns(key, this.keyWidth) && this.field(bytes, key - 1, 'payload') !== undefined) {
      throw new BadRecord(
        "has its key in Kafka Connect's schema wrapper, which is not read. Set schemas.enable=false on the key's converter",
      );
    }
  }

  private takeBareKey(start: number, end: number): void {
    const { tokens, key } = this;
    tokens.copy(key - 1, key);
    // To JSON, "7" and "7 " are one number. As text they are two keys.
    const isPadded = tokens.kinds[key] <= NUMBER && tokens.ends[key] - tokens.starts[key] < end - start;
    if (isPadded && this.isKeyText) throw new BadRecord('has a key with spaces around it, which may or may not be part of it');
  }

  action(bytes: Bytes): Action {
    const { op, flag, notice } = this.envelope;
    const field = op?.field ?? flag?.field;
    if (field === undefined) return 'add';
    const kind = this.tokens.kinds[OP];
    const start = this.tokens.starts[OP];
    const end = this.tokens.ends[OP];
    if (kind <= NULL) {
      const hasRow = this.hasImage(this.before) || this.hasImage(this.after);
      const action = hasRow ? undefined : notice?.((name) => this.field(bytes, ROOT, name));
      if (action) return action;
      throw new BadRecord(`has no ${JSON.stringify(field)} to say whether it adds or retracts`);
    }
    if (flag) {
      const value = booleanOf(kind, bytes.u8, start, end);
      if (value !== undefined) return value ? flag.ifTrue : flag.ifFalse;
      throw new BadRecord(`has the ${field} ${excerpt(bytes.u8, start, end)}, which is not true or false`);
    }
    const { ops } = this;
    const first = bytes.u8[start];
    for (let o = 0; o < ops.length; o++) {
      const known = ops[o];
      if (known.first !== first || known.length !== end - start) continue;
      if (equalBytes(known.spelling.view, 1, bytes.view, start + 1, end - start - 1)) return known.action;
    }
    const text = kind >= PLAIN ? tokenText(bytes.u8, kind, start, end).toLowerCase() : undefined;
    const respelled = this.ops.find(({ spelling }) => spelling.u8.toString().toLowerCase() === text);
    if (respelled) return respelled.action;
    throw new BadRecord(`has the unknown ${field} ${excerpt(bytes.u8, start, end)}`);
  }
}
