import { BadRecord, unlessBad } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import { ABSENT, NULL } from '../json/tokens.js';
import type { Column, Definition, Limits } from '../pipeline.js';
import { markField, type Action, type Envelope } from './envelopes.js';
import { ImageWriter, NO_IMAGE, type KeyPattern } from './images.js';
import { JsonMessage } from './json-message.js';
import type { Observer, Surprise } from './message-format.js';
import type { MessageKey } from './message-key.js';
import { ROOT } from './slots.js';
import type { SourceTables } from './source-tables.js';

/** What is the same under every schema. */
interface Setting {
  readonly envelope: Envelope;
  readonly definition: Definition;
  readonly limits: Limits;
  readonly observer: Observer;
  readonly key: MessageKey;
  readonly tables: SourceTables;
}

const notADelta = (action: Action): BadRecord =>
  new BadRecord(
    `${action === 'update' ? 'replaces' : 'retracts'} a row, and under changelog: delta a record can only add to one. ` +
      'If the job writes whole results, use changelog: retract or upsert',
  );

/** Turns a JSON message into changes, by the meaning that the changelog's kind gives it. */
export class JsonChanges {
  private readonly keyWidth: number;
  /** Whether a record is applied to its key's row, as under `upsert` and `delta`, and not counted as a row of its own. */
  private readonly isByKey: boolean;
  private readonly isDelta: boolean;
  /** Whether a removal comes as a message of its own, so that a tombstone only repeats it. */
  readonly announcesRemovals: boolean;
  /** The image that holds the row which a removal names. */
  private readonly removed: number;
  private readonly message: JsonMessage;
  private readonly images: ImageWriter;
  private readonly key: MessageKey;
  private readonly tables: SourceTables;
  private start = -1;
  private end = -1;
  private size = 0;
  private hasRow = false;
  private hasSeveralRows = false;
  private isPartial = false;

  constructor(
    private readonly columns: readonly Column[],
    { envelope, definition, limits, observer, key, tables }: Setting,
  ) {
    this.keyWidth = definition.key.length;
    this.isByKey = definition.changelog !== 'retract';
    this.isDelta = definition.changelog === 'delta';
    this.announcesRemovals = markField(envelope) !== undefined;
    this.message = new JsonMessage(envelope, columns, limits, observer);
    this.removed = envelope.images?.changed === undefined ? this.message.before : this.message.after;
    // Under merging, the row that has an unsent value may be merged away by a record in between.
    const takesUnsent = definition.changelog === 'upsert' && !definition.merging;
    this.images = new ImageWriter(this.message.tokens, columns, this.keyWidth, limits, takesUnsent, key);
    this.key = key;
    this.tables = tables;
  }

  scan(bytes: Bytes, start: number, end: number): void {
    this.start = start;
    this.end = end;
    this.hasRow = false;
    this.message.scan(bytes, start, end);
  }

  isNull(): boolean {
    return this.message.tokens.kinds[ROOT] === NULL;
  }

  appendTombstone(bytes: Bytes, size: number, into: Changes): void {
    // It names no table, and another one may have the same key.
    if (this.tables.wanted !== undefined) return;
    this.size = size;
    this.message.tokens.clear();
    if (this.isByKey) this.remove(bytes, into);
    else if (!this.announcesRemovals) throw new BadRecord('is a tombstone, which names no row to retract. Use changelog: upsert');
  }

  /** Appends the changes of what was scanned. `size` is that of the whole message with its key. */
  append(bytes: Bytes, size: number, into: Changes): Surprise | void {
    const { message, tables } = this;
    const table = tables.of(message.tokens, bytes);
    if (table !== undefined && !table.isKept) return tables.tell(table);
    message.accept(bytes);
    this.hasRow = true;
    // A message's key cannot be that of several rows.
    this.hasSeveralRows = message.hasMoreRows();
    if (this.hasSeveralRows) this.key.moveTo(-1, -1);
    const action = message.action(bytes);
    if (action === 'skip') return;
    if (table !== undefined) tables.tell(table);
    else if (tables.wanted !== undefined) {
      throw new BadRecord(`names no table, so it may not be of ${tables.wanted}. If the input has no other, remove format.table`);
    }
    if (action === 'truncate') return action;
    this.size = size;
    this.isPartial = false;
    do this.writeChanges(bytes, action, into);
    while (this.hasSeveralRows && message.nextRow(bytes));
    if (this.isPartial) return 'partial';
  }

  private writeChanges(bytes: Bytes, action: Action, into: Changes): void {
    const { message, isByKey } = this;
    if (this.isDelta && action !== 'add') throw notADelta(action);
    const copies = isByKey ? 1 : message.copies;
    if (action === 'retract')
      return isByKey ? this.remove(bytes, into) : this.writeRow(bytes, this.removed, NO_IMAGE, -copies, into);
    if (action === 'update' && !isByKey) {
      message.completeBefore();
      this.writeRow(bytes, message.before, NO_IMAGE, -1, into);
    }
    this.writeRow(bytes, message.after, action === 'update' && isByKey ? message.before : NO_IMAGE, copies, into);
    if (action === 'update' && isByKey) this.removeChangedKey(bytes, into);
  }

  /** The keys that the message which was just decoded or rejected would change, as far as they can be told. */
  keyPatterns(bytes: Bytes): KeyPattern[] {
    const { message } = this;
    if (!this.hasRow) return [];
    if (!this.hasSeveralRows) return this.patternsOfRow(bytes);
    // It may have been rejected at any of its rows.
    message.scan(bytes, this.start, this.end);
    message.accept(bytes);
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
      for (const image of images) if (message.hasImage(image)) this.borrowKey(bytes, image, ABSENT, this.isByKey);
    });
    return images
      .filter((image) => message.hasColumns(image, this.keyWidth || this.columns.length))
      .map((image) => this.images.keyPattern(bytes, image))
      .filter((pattern) => pattern.some((cell) => cell !== null));
  }

  /** Takes the key columns whose kind is at most `lacking` from the message's key. */
  private borrowKey(bytes: Bytes, image: number, lacking: number, mayBeBare: boolean): void {
    const { tokens } = this.message;
    for (let c = 0; c < this.keyWidth; c++) {
      if (tokens.kinds[image + c] <= lacking) this.key.lend(bytes, c, mayBeBare, tokens, image + c);
    }
  }

  private writeRow(bytes: Bytes, image: number, old: number, weight: number, into: Changes): void {
    const { message } = this;
    if (!message.hasImage(image)) {
      const fix = weight < 0 ? '. If the producer sends no whole old rows, use changelog: upsert' : '';
      throw new BadRecord(`has no ${JSON.stringify(message.imageName(image))} row${fix}`);
    }
    this.borrowKey(bytes, image, ABSENT, this.isByKey);
    if (this.isByKey && !message.hasColumns(image, this.keyWidth)) this.key.refuseIfForeign(bytes);
    if (this.images.write(bytes, this.size, image, old, this.columns.length, weight, into)) this.isPartial = true;
  }

  private remove(bytes: Bytes, into: Changes): void {
    const { removed } = this;
    // A partial old row has null for whatever it does not know.
    this.borrowKey(bytes, removed, NULL, !this.message.hasColumns(removed, this.keyWidth));
    if (!this.message.hasColumns(removed, this.keyWidth)) throw new BadRecord('removes a row, but has no key to say which');
    this.images.write(bytes, this.size, removed, NO_IMAGE, this.keyWidth, -1, into);
  }

  /** Follows an update's new row, whose key stands in for whatever the old row leaves out. */
  private removeChangedKey(bytes: Bytes, into: Changes): void {
    const { before, after, tokens } = this.message;
    if (!this.message.hasColumns(before, this.keyWidth)) return;
    for (let c = 0; c < this.keyWidth; c++) {
      if (tokens.kinds[before + c] <= (this.columns[c].type.nullable ? ABSENT : NULL)) tokens.copy(after + c, before + c);
    }
    this.images.write(bytes, this.size, before, NO_IMAGE, this.keyWidth, -1, into);
    if (into.haveEqualKeys(into.count - 2, into.count - 1)) into.count--;
  }
}
