import { Refusal } from '../../runtime/faults.js';
import { BadRecord, excerpt } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { booleanOf } from '../cells/cell.js';
import { fieldText } from '../json/field-text.js';
import { Scanner } from '../json/scanner.js';
import { Skeletons } from '../json/skeletons.js';
import { ABSENT, ARRAY, NULL, NUMBER, OBJECT, Tokens, WIDE } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import type { Action, Envelope } from './envelopes.js';
import { opReader, type OpReader } from './ops.js';
import { objectOf, OP, restOf, ROOT, slotsFor, SURPLUS, type Slots } from './slots.js';

function afterByteOrderMark({ view }: Bytes, start: number, end: number): number {
  return start + 3 <= end && view.getUint16(start) === 0xefbb && view.getUint8(start + 2) === 0xbf ? start + 3 : start;
}

/** Finds the parts of a JSON message by its envelope. slots.ts says what an image is. */
export class JsonMessage {
  readonly tokens: Tokens;
  readonly before: number;
  readonly after: number;
  /** The image of the message's key. */
  readonly key: number;
  private readonly slots: Slots;
  private readonly width: number;
  private readonly isKeyText: boolean;
  private readonly hasImages: boolean;
  private readonly opField: string | undefined;
  private readonly readOp: OpReader | undefined;
  private readonly scanner: Scanner;
  private readonly skeletons: Skeletons;

  constructor(
    private readonly envelope: Envelope,
    columns: readonly Column[],
    private readonly keyWidth: number,
    limits: Limits,
    onUnknownField: (name: string) => void,
  ) {
    const { images, op, flag } = envelope;
    this.opField = op?.field ?? flag?.field;
    if (!images && columns.some(({ name }) => name === this.opField)) {
      throw new Refusal(`The field ${this.opField} says what a record does, and is no part of its row. Take it out of columns`);
    }
    this.slots = slotsFor(envelope, columns, keyWidth, limits, onUnknownField);
    ({ before: this.before, after: this.after, key: this.key } = this.slots);
    this.width = columns.length;
    this.isKeyText = columns[0]?.type.kind === 'string';
    this.hasImages = images !== undefined;
    this.readOp = op && opReader(op);
    this.tokens = new Tokens(this.slots.count);
    this.scanner = new Scanner(this.tokens);
    this.skeletons = new Skeletons(this.scanner, this.tokens, ROOT, this.slots.valueShape, this.slots.verbatims);
  }

  hasImage(image: number): boolean {
    return this.tokens.kinds[this.hasImages ? objectOf(image) : ROOT] === OBJECT;
  }

  /** Whether any of the image's first `width` columns is there, if only as null. */
  hasColumns(image: number, width: number): boolean {
    for (let c = 0; c < width; c++) if (this.tokens.kinds[image + c] !== ABSENT) return true;
    return false;
  }

  imageName(image: number): string {
    const { images } = this.envelope;
    return (image === this.after ? images?.after : (images?.before ?? images?.changed)) ?? 'row';
  }

  scanValue(bytes: Bytes, start: number, end: number): void {
    const { kinds } = this.tokens;
    this.skeletons.scan(bytes, afterByteOrderMark(bytes, start, end), end);
    if (kinds[ROOT] !== OBJECT) return this.checkArray();
    if (kinds[OP] !== ABSENT || this.hasColumns(this.after, this.width) || this.hasColumns(this.before, this.width)) return;
    if (this.field(bytes, ROOT, 'payload') !== undefined) {
      throw new BadRecord("is in Kafka Connect's schema wrapper, which is not read. Set schemas.enable=false on its converter");
    }
  }

  private checkArray(): void {
    const { kinds } = this.tokens;
    const { places } = this.envelope;
    if (!places || kinds[ROOT] !== ARRAY) throw new BadRecord(`is not a JSON object${places ? ' or array' : ''}`);
    if (kinds[SURPLUS] !== ABSENT) throw new BadRecord(`has more than ${places.length} items`);
  }

  hasMoreRows(): boolean {
    return this.tokens.kinds[restOf(this.after)] !== ABSENT;
  }

  /** Moves the images on to the message's next row. False if it has no more. */
  nextRow(bytes: Bytes): boolean {
    const { kinds } = this.tokens;
    if (!this.hasMoreRows()) return false;
    for (const [image, shape] of this.slots.rowShapes) {
      kinds.fill(ABSENT, objectOf(image), image + this.width);
      if (kinds[restOf(image)] !== ABSENT) this.scanner.scanItem(bytes, restOf(image), objectOf(image), shape);
    }
    return true;
  }

  /** Where the old image holds only what changed, gives it the new one's other columns. */
  completeBefore(): void {
    const { tokens, before, after } = this;
    if (this.envelope.images?.changed === undefined || !this.hasImage(before)) return;
    for (let c = 0; c < this.width; c++) if (tokens.kinds[before + c] === ABSENT) tokens.copy(after + c, before + c);
  }

  private field(bytes: Bytes, object: number, name: string): string | undefined {
    return fieldText(bytes, this.tokens.starts[object], this.tokens.ends[object], name);
  }

  /** Fills the key's image from a JSON object. If `mayBeBare`, a key of one column may also be just its value. */
  scanKey(bytes: Bytes, start: number, end: number, mayBeBare: boolean): void {
    const { tokens, key } = this;
    if (start < 0 || tokens.kinds[objectOf(key)] !== ABSENT) return;
    start = afterByteOrderMark(bytes, start, end);
    try {
      this.scanner.scan(bytes, start, end, objectOf(key), this.slots.keyShape);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      tokens.kinds.fill(ABSENT, objectOf(key));
      const isBareText = /^(?![{[])[^\p{Cc}\\]+$/u.test(bytes.u8.toString('utf8', start, end));
      if (isBareText) tokens.set(objectOf(key), WIDE, start, end);
      else if (mayBeBare)
        throw new BadRecord(`has the key ${excerpt(bytes.u8, start, end)}, which is neither JSON nor plain text`);
    }
    if (tokens.kinds[objectOf(key)] !== OBJECT) {
      if (mayBeBare && this.keyWidth === 1) this.takeBareKey(start, end);
    } else if (!this.hasColumns(key, this.keyWidth) && this.field(bytes, objectOf(key), 'payload') !== undefined) {
      throw new BadRecord(
        "has its key in Kafka Connect's schema wrapper, which is not read. Set schemas.enable=false on the key's converter",
      );
    }
  }

  private takeBareKey(start: number, end: number): void {
    const { tokens, key } = this;
    tokens.copy(objectOf(key), key);
    // To JSON, "7" and "7 " are one number. As text they are two keys.
    const isPadded = tokens.kinds[key] <= NUMBER && tokens.ends[key] - tokens.starts[key] < end - start;
    if (isPadded && this.isKeyText) throw new BadRecord('has a key with spaces around it, which may or may not be part of it');
  }

  action(bytes: Bytes): Action {
    const { opField, readOp } = this;
    if (opField === undefined) return 'add';
    const kind = this.tokens.kinds[OP];
    const start = this.tokens.starts[OP];
    const end = this.tokens.ends[OP];
    if (kind <= NULL) {
      const action = this.actionWithNoOp(bytes);
      if (action) return action;
      throw new BadRecord(`has no ${JSON.stringify(opField)} to say whether it adds or retracts`);
    }
    if (readOp) return readOp(kind, bytes, start, end);
    const { flag } = this.envelope;
    const value = booleanOf(kind, bytes.u8, start, end);
    if (flag && value !== undefined) return value ? flag.ifTrue : flag.ifFalse;
    throw new BadRecord(`has the ${opField} ${excerpt(bytes.u8, start, end)}, which is not true or false`);
  }

  private actionWithNoOp(bytes: Bytes): Action | undefined {
    const { kinds } = this.tokens;
    const { notice, mayLackOp } = this.envelope;
    const [hasOld, hasNew] = [this.hasImage(this.before), this.hasImage(this.after)];
    if (!hasOld && !hasNew) return notice?.((name) => this.field(bytes, ROOT, name));
    if (!mayLackOp || kinds[OP] !== ABSENT) return undefined;
    if (hasOld && hasNew) return 'update';
    if (kinds[objectOf(hasOld ? this.after : this.before)] !== NULL) return undefined;
    return hasOld ? 'retract' : 'add';
  }
}
