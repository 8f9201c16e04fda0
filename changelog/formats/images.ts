import { BadRecord, excerpt, unlessBad } from '../bad-record.js';
import { copyAscii, copyBytes, type Bytes } from '../bytes.js';
import { MAX_CELL_GROWTH } from '../cells/exact.js';
import { DATE_LENGTH } from '../cells/time.js';
import type { Changes } from '../changes.js';
import { ARRAY, ESCAPED, NULL, OBJECT, UNREACHABLE, VERBATIM, VERBATIM_TIME, type Tokens } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { columnCell, rendered } from '../reading/column-cell.js';
import { hintFor } from '../reading/hints.js';
import { NULL_CELL, NULL_PAIR, TAB, UNSENT_CELL } from '../row.js';
import type { ColumnWriter, MessageKey } from './message-key.js';
import { isPlaceholder, isRealValue } from './placeholders.js';

const SPACE = 0x20;

export const NO_IMAGE = -1;

/** A key's cells as far as they could be read: null stands for one that could not. */
export type KeyPattern = (string | null)[];

const inTheWay = ({ u8 }: Bytes, start: number, end: number): BadRecord =>
  new BadRecord(`has ${excerpt(u8, start, end)} where its read.path needs an object`);

/** Turns an image, which is one slot of `tokens` for each column starting at slot `image`, into a canonical row. */
export class ImageWriter {
  private readonly writers: ColumnWriter[];

  constructor(
    private readonly tokens: Tokens,
    private readonly columns: readonly Column[],
    private readonly keyWidth: number,
    private readonly limits: Limits,
    private readonly takesUnsent: boolean,
    private readonly key: MessageKey,
  ) {
    this.writers = columns.map((column, c) => ({ column, cell: columnCell(column, c < keyWidth, limits) }));
  }

  /**
   * Appends the image's first `width` columns, and tells whether any is unsent. `size` is at least the length of their values.
   * The image `old` may have what a placeholder stands for.
   */
  write(from: Bytes, size: number, image: number, old: number, width: number, weight: number, into: Changes): boolean {
    const { kinds, starts, ends } = this.tokens;
    const { keyWidth } = this;
    const room = size + width * MAX_CELL_GROWTH;
    into.reserve(room);
    const { view: source } = from;
    const to = into.bytes;
    const { view: target } = to;
    let isPartial = false;
    const start = into.byteLength;
    let at = start;
    let end = start;
    let keyEnd = -1;
    let kept = 0;
    let c = 0;
    try {
      for (; c < width; c++) {
        const slot = image + c;
        const kind = kinds[slot];
        if (c > 0) target.setUint8(at++, TAB);
        if (kind === VERBATIM) {
          at = copyAscii(source, starts[slot], ends[slot], target, at);
        } else if (kind > VERBATIM) {
          if (kind === UNREACHABLE) throw inTheWay(from, starts[slot], ends[slot]);
          const cell = at;
          at = copyBytes(from, starts[slot], ends[slot], to, at);
          if (kind === VERBATIM_TIME) target.setUint8(cell + DATE_LENGTH, SPACE);
        } else if (kind > NULL) {
          if (!isPlaceholder(this.tokens, from, slot)) {
            at = this.writeCell(this.writerOf(c, slot), from, slot, into, at, room);
            // Starting again is rare, and keeps this loop's buffer and counter simple enough to be fast.
            if (into.bytes !== to) return this.write(from, size, image, old, width, weight, into);
          } else if (old !== NO_IMAGE && c >= keyWidth && isRealValue(this.tokens, from, old + c)) {
            this.tokens.copy(old + c, slot);
            return this.write(from, size, image, old, width, weight, into);
          } else {
            at = this.writeUnsent(c, into, at);
            isPartial = true;
          }
        } else {
          if (!this.columns[c].type.nullable)
            throw new BadRecord(`is ${kind === NULL ? 'null' : 'missing'}, but is declared NOT NULL`);
          target.setUint16(at, NULL_PAIR, true);
          at += 2;
          if (c > 0 && c >= keyWidth) continue;
        }
        end = at;
        kept = c + 1;
        if (kept === keyWidth) keyEnd = at;
      }
    } catch (error) {
      if (error instanceof BadRecord) error.column ??= this.columns[c].name;
      throw error;
    }
    if (keyEnd - start > this.limits.keyBytes) {
      throw new BadRecord(`has a key of ${keyEnd - start} bytes, and ${this.limits.owner} can index ${this.limits.keyBytes}`);
    }
    into.push(keyEnd < 0 ? end : keyEnd, end, kept, weight);
    return isPartial;
  }

  private writerOf(c: number, slot: number): ColumnWriter {
    return c < this.keyWidth && this.key.holds(this.tokens.starts[slot]) ? this.key.writers[c] : this.writers[c];
  }

  private writeUnsent(c: number, into: Changes, at: number): number {
    // Storing the placeholder would overwrite the value that it stands for.
    if (!this.takesUnsent || c < this.keyWidth) {
      throw new BadRecord('is a placeholder for a value that was not sent. Set REPLICA IDENTITY FULL on the source table');
    }
    return at + into.bytes.u8.write(UNSENT_CELL, at);
  }

  /** Leaves `room` for the rest of the row, since a rendered cell has no bound and several columns may read one value. */
  private writeCell({ column, cell }: ColumnWriter, from: Bytes, slot: number, into: Changes, at: number, room: number): number {
    const kind = this.tokens.kinds[slot];
    const start = this.tokens.starts[slot];
    const end = this.tokens.ends[slot];
    try {
      if (cell.render) {
        const text = cell.render(kind, from, start, end);
        into.bytes = into.bytes.withRoom(at, Buffer.byteLength(text) + room);
        return at + into.bytes.u8.write(text, at);
      }
      if (at + room > into.bytes.u8.length) into.bytes = into.bytes.withRoom(at, room);
      const write = kind === ESCAPED || kind === OBJECT || kind === ARRAY ? cell.writeAny : cell.writePlain;
      return write(kind, from, start, end, into.bytes, at);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      const hint = hintFor(column, kind, from, start, end, this.limits);
      if (hint) error.message += `. ${hint}`;
      throw error;
    }
  }

  /** What can be told of a rejected image's key, so that an audit can lay that key's drift at the dead letter's door. */
  keyPattern(from: Bytes, image: number): KeyPattern {
    const { kinds, starts, ends } = this.tokens;
    return this.columns.slice(0, this.keyWidth || undefined).map(({ type }, c) => {
      const slot = image + c;
      if (kinds[slot] <= NULL) return type.nullable ? NULL_CELL : null;
      if (kinds[slot] === UNREACHABLE || isPlaceholder(this.tokens, from, slot)) return null;
      if (kinds[slot] >= VERBATIM) {
        const text = from.u8.toString('utf8', starts[slot], ends[slot]);
        return kinds[slot] === VERBATIM_TIME ? text.replace('T', ' ') : text;
      }
      return unlessBad(() => rendered(this.writerOf(c, slot).cell, [kinds[slot], from, starts[slot], ends[slot]])) ?? null;
    });
  }
}
