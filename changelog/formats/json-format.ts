import { BadRecord } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import type { JsonFormatOptions } from '../format.js';
import { ABSENT, NULL, VERBATIM } from '../json/tokens.js';
import type { Messages } from '../messages.js';
import { rowColumns, type Column, type Definition, type Limits } from '../pipeline.js';
import { envelopeOf, type Action } from './envelopes.js';
import { ImageWriter, type KeyPattern } from './images.js';
import { JsonMessage } from './json-message.js';
import type { MessageFormat, Observer, Surprise } from './message-format.js';
import { isPlaceholder, isRealValue } from './placeholders.js';

function unlessBad(work: () => void): void {
  try {
    work();
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error;
  }
}

/** Turns the messages of any JSON envelope into changes, by the meaning that the changelog's kind gives them. */
export class JsonFormat implements MessageFormat {
  private readonly columns: Column[];
  private readonly keyWidth: number;
  private readonly isUpsert: boolean;
  /** Whether a removal comes as a message of its own, so that a tombstone only repeats it. */
  private readonly announcesRemovals: boolean;
  /** The image that holds the row which a removal names. */
  private readonly removed: number;
  private readonly message: JsonMessage;
  private readonly images: ImageWriter;
  private keyStart = -1;
  private keyEnd = -1;
  private start = -1;
  private end = -1;
  private size = 0;
  private isScanned = false;
  private hasSeveralRows = false;
  private isPartial = false;

  constructor(format: JsonFormatOptions, definition: Definition, limits: Limits, observer: Observer) {
    const envelope = envelopeOf(format);
    this.columns = rowColumns(definition);
    this.keyWidth = definition.key.length;
    this.isUpsert = definition.changelog === 'upsert';
    this.announcesRemovals = Boolean(envelope.op ?? envelope.flag);
    this.message = new JsonMessage(envelope, this.columns, this.keyWidth, limits, (name) => observer.onUnknownField(name));
    this.removed = envelope.images?.changed === undefined ? this.message.before : this.message.after;
    this.images = new ImageWriter(this.message.tokens, this.columns, this.keyWidth, limits, this.isUpsert);
  }

  decode(bytes: Bytes, { spans }: Messages, i: number, into: Changes): Surprise | void {
    const at = i * 4;
    const { message } = this;
    const start = (this.start = spans[at + 2]);
    const end = (this.end = spans[at + 3]);
    this.keyStart = spans[at];
    this.keyEnd = spans[at + 1];
    this.size = end - start + this.keyEnd - this.keyStart;
    this.isScanned = false;
    message.tokens.clear();

    if (start < 0) {
      if (this.isUpsert) this.remove(bytes, into);
      else if (!this.announcesRemovals)
        throw new BadRecord('is a tombstone, which names no row to retract. Use changelog: upsert');
      return;
    }
    message.scanValue(bytes, start, end);
    this.isScanned = true;
    // A message's key cannot be that of several rows.
    this.hasSeveralRows = message.hasMoreRows();
    if (this.hasSeveralRows) this.keyStart = -1;
    const action = message.action(bytes);
    if (action === 'skip') return;
    if (action === 'truncate') return action;
    this.isPartial = false;
    do this.writeChanges(bytes, action, into);
    while (message.nextRow(bytes));
    if (this.isPartial) return 'partial';
  }

  private writeChanges(bytes: Bytes, action: Action, into: Changes): void {
    const { message } = this;
    if (action === 'retract') return this.isUpsert ? this.remove(bytes, into) : this.writeRow(bytes, this.removed, -1, into);
    if (action === 'update') this.fillPlaceholders(bytes);
    if (action === 'update' && !this.isUpsert) {
      message.completeBefore();
      this.writeRow(bytes, message.before, -1, into);
    }
    this.writeRow(bytes, message.after, 1, into);
    if (action === 'update' && this.isUpsert) this.removeChangedKey(bytes, into);
  }

  /** The keys that the message which was just rejected would have changed, as far as they can be told. */
  keyPatterns(bytes: Bytes): KeyPattern[] {
    const { message } = this;
    if (!this.isScanned) return [];
    if (!this.hasSeveralRows) return this.patternsOfRow(bytes);
    // It may have been rejected at any of its rows.
    message.tokens.clear();
    message.scanValue(bytes, this.start, this.end);
    const patterns: KeyPattern[] = [];
    unlessBad(() => {
      do patterns.push(...this.patternsOfRow(bytes));
      while (message.nextRow(bytes));
    });
    return patterns;
  }

  private patternsOfRow(bytes: Bytes): KeyPattern[] {
    const { message } = this;
    const images = [...new Set([message.before, message.after])];
    message.completeBefore();
    // The message may have been rejected before its key was looked at.
    unlessBad(() => {
      for (const image of images) if (message.hasImage(image)) this.borrowKey(bytes, image, ABSENT, this.isUpsert);
    });
    return images
      .filter((image) => message.hasColumns(image, this.keyWidth || this.columns.length))
      .map((image) => this.images.keyPattern(bytes, image))
      .filter((pattern) => pattern.some((cell) => cell !== null));
  }

  /** Takes the key columns whose kind is at most `lacking` from the message's key. */
  private borrowKey(bytes: Bytes, image: number, lacking: number, mayBeBare: boolean): void {
    const { message } = this;
    const { tokens } = message;
    for (let c = 0; c < this.keyWidth; c++) {
      if (tokens.kinds[image + c] > lacking) continue;
      message.scanKey(bytes, this.keyStart, this.keyEnd, mayBeBare);
      if (tokens.kinds[message.key + c] !== ABSENT) tokens.copy(message.key + c, image + c);
    }
  }

  private writeRow(bytes: Bytes, image: number, weight: number, into: Changes): void {
    const { message } = this;
    if (!message.hasImage(image)) {
      const fix = weight < 0 ? '. If the producer sends no whole old rows, use changelog: upsert' : '';
      throw new BadRecord(`has no ${JSON.stringify(message.imageName(image))} row${fix}`);
    }
    this.borrowKey(bytes, image, ABSENT, this.isUpsert);
    if (this.images.write(bytes, this.size, image, this.columns.length, weight, into)) this.isPartial = true;
  }

  private fillPlaceholders(bytes: Bytes): void {
    const { tokens, before, after } = this.message;
    for (let c = this.keyWidth; c < this.columns.length; c++) {
      if (tokens.kinds[after + c] >= VERBATIM || !isPlaceholder(tokens, bytes, after + c)) continue;
      if (isRealValue(tokens, bytes, before + c)) tokens.copy(before + c, after + c);
    }
  }

  private remove(bytes: Bytes, into: Changes): void {
    const { removed } = this;
    // A partial old row has null for whatever it does not know.
    this.borrowKey(bytes, removed, NULL, !this.message.hasColumns(removed, this.keyWidth));
    if (!this.message.hasColumns(removed, this.keyWidth)) throw new BadRecord('removes a row, but has no key to say which');
    this.images.write(bytes, this.size, removed, this.keyWidth, -1, into);
  }

  /** Follows an update's new row, whose key stands in for whatever the old row leaves out. */
  private removeChangedKey(bytes: Bytes, into: Changes): void {
    const { before, after, tokens } = this.message;
    if (!this.message.hasColumns(before, this.keyWidth)) return;
    for (let c = 0; c < this.keyWidth; c++) {
      if (tokens.kinds[before + c] <= (this.columns[c].type.nullable ? ABSENT : NULL)) tokens.copy(after + c, before + c);
    }
    this.images.write(bytes, this.size, before, this.keyWidth, -1, into);
    if (into.haveEqualKeys(into.count - 2, into.count - 1)) into.count--;
  }
}
