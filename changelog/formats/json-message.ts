import { Refusal } from '../../runtime/faults.js';
import { BadRecord, excerpt } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { booleanOf } from '../cells/cell.js';
import { fieldText } from '../json/field-text.js';
import { Scanner } from '../json/scanner.js';
import { report } from '../json/shape.js';
import { Skeletons } from '../json/skeletons.js';
import { ABSENT, ARRAY, NULL, OBJECT, type Tokens } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { markField, type Action, type Envelope } from './envelopes.js';
import type { Observer } from './message-format.js';
import { opReader, readWeight, type OpReader } from './ops.js';
import { followPaths, rowFieldNames } from './paths.js';
import { objectOf, OP, restOf, ROOT, slotsFor, SURPLUS, type Slots } from './slots.js';

/** Finds the parts of a JSON message by its envelope. slots.ts says what an image is. */
export class JsonMessage {
  readonly tokens: Tokens;
  readonly before: number;
  readonly after: number;
  /** How many copies of its row the last `action` adds or retracts. */
  copies = 1;
  private readonly slots: Slots;
  private readonly width: number;
  private readonly hasImages: boolean;
  private readonly hasForks: boolean;
  private readonly opField: string | undefined;
  private readonly readOp: OpReader | undefined;
  private readonly scanner: Scanner;
  private readonly skeletons: Skeletons;

  constructor(
    private readonly envelope: Envelope,
    columns: readonly Column[],
    limits: Limits,
    observer: Observer,
  ) {
    const { images, op } = envelope;
    this.opField = markField(envelope);
    if (!images && rowFieldNames(columns).some((name) => name === this.opField)) {
      throw new Refusal(`The field ${this.opField} says what a record does, and is no part of its row. Take it out of columns`);
    }
    this.slots = slotsFor(envelope, columns, limits, (name) => observer.onUnknownField(name));
    ({ tokens: this.tokens, before: this.before, after: this.after } = this.slots);
    this.width = columns.length;
    this.hasImages = images !== undefined;
    this.hasForks = this.slots.newRow.forks.length > 0;
    this.readOp = op && opReader(op);
    this.scanner = new Scanner(this.tokens, this.slots.unknown);
    this.skeletons = new Skeletons(this.scanner, this.tokens, ROOT, this.slots.shape, this.slots.verbatims, op && OP);
  }

  hasImage(image: number): boolean {
    return this.tokens.kinds[this.hasImages ? objectOf(image) : ROOT] === OBJECT;
  }

  /** Whether any of the image's first `width` columns is there, if only as null. */
  hasColumns(image: number, width: number): boolean {
    return this.tokens.hasAny(image, image + width);
  }

  imageName(image: number): string {
    const { images } = this.envelope;
    return (image === this.after ? images?.after : (images?.before ?? images?.changed)) ?? 'row';
  }

  /** Checks only that it is JSON. */
  scan(bytes: Bytes, start: number, end: number): void {
    const { unknown } = this.slots;
    if (unknown.length > 0) unknown.length = 0;
    this.skeletons.scan(bytes, start, end);
  }

  /** Readies the first row of what was scanned, now that it is known not to be another table's. */
  accept(bytes: Bytes): void {
    if (this.tokens.kinds[ROOT] !== OBJECT) this.checkArray();
    else if (this.opField === undefined && !this.hasColumns(this.after, this.slots.width)) this.checkEmptyRow(bytes);
    if (this.slots.unknown.length > 0) this.slots.unknown.forEach(report);
    if (this.hasForks) this.followPaths(bytes);
  }

  private checkEmptyRow(bytes: Bytes): void {
    if (this.field(bytes, ROOT, 'payload') === undefined) return;
    throw new BadRecord(
      "has a payload but none of the columns, and is not in Kafka Connect's schema wrapper. Give each column a read.path",
    );
  }

  private followPaths(bytes: Bytes): void {
    const { newRow, oldRow } = this.slots;
    followPaths(newRow, this.scanner, this.tokens, bytes);
    // A changed field is there whole, so what it lacks is not to be taken from the new row.
    if (oldRow)
      followPaths(oldRow, this.scanner, this.tokens, bytes, this.envelope.images?.changed === undefined ? ABSENT : NULL);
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
    if (!this.hasMoreRows()) return false;
    for (const list of this.slots.lists) list.next();
    if (this.hasForks) this.followPaths(bytes);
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

  action(bytes: Bytes): Action {
    const { opField, readOp } = this;
    const { kinds, starts, ends } = this.tokens;
    if (readOp !== undefined && kinds[OP] > NULL) return readOp(kinds[OP], bytes, starts[OP], ends[OP]);
    return opField === undefined ? 'add' : this.otherAction(bytes, opField);
  }

  private otherAction(bytes: Bytes, opField: string): Action {
    const kind = this.tokens.kinds[OP];
    const start = this.tokens.starts[OP];
    const end = this.tokens.ends[OP];
    if (kind <= NULL) {
      const action = this.actionWithNoOp(bytes);
      if (action) return action;
      throw new BadRecord(`has no ${JSON.stringify(opField)} to say whether it adds or retracts`);
    }
    const { flag } = this.envelope;
    if (!flag) {
      const weight = readWeight(opField, kind, bytes, start, end);
      this.copies = Math.abs(weight);
      return weight > 0 ? 'add' : weight < 0 ? 'retract' : 'skip';
    }
    const value = booleanOf(kind, bytes.u8, start, end);
    if (value !== undefined) return value ? flag.ifTrue : flag.ifFalse;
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
