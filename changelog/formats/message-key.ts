import { BadRecord, excerpt } from '../bad-record.js';
import { afterByteOrderMark } from '../byte-order-mark.js';
import type { Bytes } from '../bytes.js';
import type { Cell } from '../cells/cell.js';
import { fieldText } from '../json/field-text.js';
import { Scanner } from '../json/scanner.js';
import { Shape } from '../json/shape.js';
import { ABSENT, NULL, NUMBER, OBJECT, Tokens, WIDE } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { columnCell } from '../reading/column-cell.js';
import { member, withConnectSchema } from '../reading/connect-schema.js';
import { followPaths, rowFieldNames, rowFields, slotCount, type Fields } from './paths.js';
import { mayBeWrapped, Wrappers } from './wrapper.js';

export interface ColumnWriter {
  readonly column: Column;
  readonly cell: Cell;
}

/** A message's key, which is read only if its value lacks a key column. */
export class MessageKey {
  /** The key columns, under the key's own schema. */
  writers: readonly ColumnWriter[];
  private start = -1;
  private end = -1;
  private isRead = false;
  /** The key columns come first, and the key itself is last. */
  private readonly tokens: Tokens;
  private readonly root: number;
  private readonly fields: Fields;
  private readonly scanner: Scanner;
  private readonly declared: readonly ColumnWriter[];
  private readonly wrappers: Wrappers<readonly ColumnWriter[]>;

  constructor(
    private readonly columns: readonly Column[],
    limits: Limits,
  ) {
    this.root = slotCount(columns);
    this.tokens = new Tokens(this.root + 1);
    this.scanner = new Scanner(this.tokens);
    this.fields = rowFields(columns, 0, new Shape());
    const writersOf = (own: readonly Column[]): ColumnWriter[] =>
      own.map((column) => ({ column, cell: columnCell(column, true, limits) }));
    const bare = columns.map((column) => ({ ...column, read: { ...column.read, path: [] } }));
    const isObject = (schema: unknown): boolean => ['struct', 'map'].some((type) => member(schema, 'type') === type);
    this.writers = this.declared = writersOf(columns);
    this.wrappers = new Wrappers<readonly ColumnWriter[]>(
      rowFieldNames(columns),
      (schema) => writersOf(withConnectSchema(isObject(schema) ? columns : bare, schema)),
      (writers, bytes, start, end) => this.scan(writers, bytes, start, end),
    );
  }

  /** Moves on to the next message's. -1 stands for none. */
  moveTo(start: number, end: number): void {
    this.start = start;
    this.end = end;
    this.isRead = false;
  }

  /** Whether a token that starts here was lent by the key. */
  holds(at: number): boolean {
    return at >= this.start && at < this.end;
  }

  /** Puts key column `c` in `slot`, if the key has it. If `mayBeBare`, a key of one column may also be just its value. */
  lend(bytes: Bytes, c: number, mayBeBare: boolean, into: Tokens, slot: number): void {
    const { kinds, starts, ends } = this.tokens;
    if (this.start < 0) return;
    if (!this.isRead) this.read(bytes, afterByteOrderMark(bytes.u8, this.start, this.end), this.end, mayBeBare);
    this.isRead = true;
    if (kinds[c] !== ABSENT) into.set(slot, kinds[c], starts[c], ends[c]);
  }

  /** For a row that has no key column. A key that gave none either would put every such row under NULL. */
  refuseIfForeign({ u8 }: Bytes): void {
    const { start, end } = this;
    if (start < 0 || /^\s*\{\s*\}\s*$/.test(u8.toString('latin1', start, end))) return;
    const names = this.columns.map(({ name }) => name).join(', ');
    throw new BadRecord(
      `has no key column (${names}), and nor has its key ${excerpt(u8, start, end)}. Name the columns as the fields are named`,
    );
  }

  private scan(writers: readonly ColumnWriter[], bytes: Bytes, start: number, end: number): void {
    this.writers = writers;
    this.tokens.clear();
    this.scanner.scan(bytes, start, end, this.root, this.fields.shape);
    followPaths(this.fields, this.scanner, this.tokens, bytes);
  }

  private read(bytes: Bytes, start: number, end: number, mayBeBare: boolean): void {
    const { tokens, root } = this;
    const { kinds, starts, ends } = tokens;
    let isWrapped = false;
    try {
      isWrapped = mayBeWrapped(bytes, start, end) && this.wrappers.open(bytes, start, end);
      if (!isWrapped) this.scan(this.declared, bytes, start, end);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      tokens.clear();
      this.writers = this.declared;
      const text = bytes.u8.toString('utf8', start, end);
      if (mayBeBare && /^Struct\{.*\}$/s.test(text)) {
        throw new BadRecord(
          `has the key ${excerpt(bytes.u8, start, end)}, as Connect's StringConverter prints one. Set key.converter to JsonConverter`,
        );
      }
      if (/^(?![{[])[^\p{Cc}\\]+$/u.test(text)) tokens.set(root, WIDE, start, end);
      else if (mayBeBare)
        throw new BadRecord(`has the key ${excerpt(bytes.u8, start, end)}, which is neither JSON nor plain text`);
    }
    if (kinds[root] === OBJECT) {
      if (tokens.hasAny(0, root) || fieldText(bytes, starts[root], ends[root], 'payload') === undefined) return;
      throw new BadRecord("has a key with a payload but no key column, which is not Kafka Connect's schema wrapper");
    }
    if (!mayBeBare || this.columns.length > 1 || (isWrapped && kinds[root] === NULL)) return;
    tokens.copy(root, 0);
    // To JSON, "7" and "7 " are one number. As text they are two keys.
    const isPadded = !isWrapped && kinds[root] <= NUMBER && ends[root] - starts[root] < end - start;
    if (isPadded && this.columns[0].type.kind === 'string')
      throw new BadRecord('has a key with spaces around it, which may or may not be part of it');
  }
}
