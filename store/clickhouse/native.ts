/**
 * ClickHouse's Native format: the counts of columns and of rows, and then each column's name, type and values. The server copies
 * it straight into memory, and knows from the counts when it has been cut short.
 */
import { Bytes, readHex } from '../../changelog/bytes.js';
import { bitOf, copyText, epochDays, textLength, ticksOfDay, writeScaled, writeTicks } from '../../changelog/cells/binary.js';
import { dealItems, IS_NULL, withoutNulls, type Cells } from '../../changelog/cells/split.js';
import {
  isNested,
  nullableListsIn,
  partTypes,
  type ColumnType,
  type NestedType,
  type ScalarType,
} from '../../changelog/column-type.js';
import { declaredType } from './columns.js';

const MOST_VARINT_BYTES = 5;
const NULL_VARIANT = 255;
const scratch = new DataView(new ArrayBuffer(8));

function writeVarint(to: Buffer, at: number, value: number): number {
  for (; value >= 0x80; value >>>= 7) to[at++] = value | 0x80;
  to[at] = value;
  return at + 1;
}

function writeTexts({ bytes, starts, ends }: Cells, to: Bytes, at: number): number {
  for (let p = 0; p < starts.length; p++) {
    const start = starts[p];
    if (start === IS_NULL) to.u8[at++] = 0;
    else {
      const length = textLength(bytes, start, ends[p]);
      at = copyText(bytes, start, ends[p], length, to, writeVarint(to.u8, at, length));
    }
  }
  return at;
}

function writeBinaries({ bytes: { u8 }, starts, ends }: Cells, to: Buffer, at: number): number {
  for (let p = 0; p < starts.length; p++) {
    const base64 = starts[p] === IS_NULL ? '' : u8.toString('latin1', starts[p], ends[p]);
    at = writeVarint(to, at, Buffer.byteLength(base64, 'base64'));
    at += to.write(base64, at, 'base64');
  }
  return at;
}

function writeExacts({ bytes: { u8 }, starts, ends }: Cells, scale: number, size: number, to: DataView, at: number): void {
  for (let p = 0; p < starts.length; p++) {
    if (starts[p] !== IS_NULL) writeScaled(u8, starts[p], ends[p], scale, to, at + p * size, size, true);
  }
}

function writeFloats({ bytes: { u8 }, starts }: Cells, size: number, to: DataView, at: number): void {
  for (let p = 0; p < starts.length; p++) {
    if (starts[p] === IS_NULL) continue;
    const [view, place] = size === 8 ? [to, at + p * 8] : [scratch, 0];
    view.setInt32(place, readHex(u8, starts[p] + 8), true);
    view.setInt32(place + 4, readHex(u8, starts[p]), true);
    if (size === 4) to.setFloat32(at + p * 4, scratch.getFloat64(0, true), true);
  }
}

function writeTimes({ bytes: { u8 }, starts, ends }: Cells, digits: number, to: DataView, at: number): void {
  for (let p = 0; p < starts.length; p++)
    if (starts[p] !== IS_NULL) writeTicks(u8, starts[p], ends[p], digits, 0, to, at + p * 8, true);
}

function writeTimesOfDay({ bytes: { u8 }, starts, ends }: Cells, digits: number, to: DataView, at: number): void {
  for (let p = 0; p < starts.length; p++)
    if (starts[p] !== IS_NULL) to.setBigInt64(at + p * 8, BigInt(ticksOfDay(u8, starts[p], ends[p], digits)), true);
}

function writeDates({ bytes: { u8 }, starts }: Cells, to: DataView, at: number): void {
  for (let p = 0; p < starts.length; p++) if (starts[p] !== IS_NULL) to.setInt32(at + p * 4, epochDays(u8, starts[p]), true);
}

function writeBooleans({ bytes: { u8 }, starts }: Cells, to: Buffer, at: number): void {
  for (let p = 0; p < starts.length; p++) if (starts[p] !== IS_NULL) to[at + p] = bitOf(u8, starts[p]);
}

/** Builds one block after another in the same memory. */
export class NativeWriter {
  bytes = Bytes.ofSize(0);
  private at = 0;
  private rows = 0;

  /** The block so far. It holds until the next `begin`. */
  get block(): Buffer {
    return this.bytes.u8.subarray(0, this.at);
  }

  begin(columns: number, rows: number): void {
    this.at = 0;
    this.rows = rows;
    this.reserve(2 * MOST_VARINT_BYTES);
    this.at = writeVarint(this.bytes.u8, writeVarint(this.bytes.u8, 0, columns), rows);
  }

  /** Begins a column. */
  head(name: string, type: string): void {
    for (const text of [name, type]) {
      const length = Buffer.byteLength(text);
      this.reserve(MOST_VARINT_BYTES + length);
      const start = writeVarint(this.bytes.u8, this.at, length);
      this.at = start + this.bytes.u8.write(text, start);
    }
  }

  /** Adds `size` zeros for each row, and says where in `bytes`, which it may replace. */
  zeros(size: number, rows = this.rows): number {
    const start = this.at;
    this.reserve(rows * size);
    this.bytes.u8.fill(0, start, (this.at += rows * size));
    return start;
  }

  /** Where the type has no NULL, as in the row of a deleted key, a NULL cell is written as zero. */
  column(name: string, type: ColumnType, cells: Cells): void {
    this.head(name, declaredType(type));
    // Ahead of all values, each Variant says in eight bytes that its marks of NULL are not compacted.
    if (this.rows > 0) this.zeros(8, nullableListsIn(type));
    this.values(type, cells);
  }

  private values(type: ColumnType, cells: Cells): void {
    if (type.nullable) this.nulls(cells, isNested(type) ? NULL_VARIANT : 1);
    if (isNested(type)) this.lists(type, type.nullable ? withoutNulls(cells) : cells);
    else this.scalars(type, cells);
  }

  /** Where each list ends, unless they are rows, and then a column for each part. */
  private lists(type: NestedType, cells: Cells): void {
    const types = partTypes(type);
    const { parts, counts } = dealItems(cells, types.length, type.kind === 'row' ? types.length : 0);
    if (type.kind !== 'row') {
      const at = this.zeros(8, counts.length);
      counts.forEach((count, p) => this.bytes.view.setUint32(at + p * 8, count, true));
    }
    types.forEach((own, p) => this.values(own, parts[p]));
  }

  private scalars(type: ScalarType, cells: Cells): void {
    const rows = cells.starts.length;
    if (type.kind === 'string' || type.kind === 'bytes') {
      this.reserve(cells.size + (cells.size >> 7) + rows);
      this.at = type.kind === 'string' ? writeTexts(cells, this.bytes, this.at) : writeBinaries(cells, this.bytes.u8, this.at);
      return;
    }
    const size = sizeOf(type);
    const at = this.zeros(size, rows);
    const { u8, view } = this.bytes;
    switch (type.kind) {
      case 'boolean':
        return writeBooleans(cells, u8, at);
      case 'integer':
      case 'interval':
        return writeExacts(cells, 0, size, view, at);
      case 'decimal':
        return writeExacts(cells, type.scale, size, view, at);
      case 'float':
        return writeFloats(cells, size, view, at);
      case 'date':
        return writeDates(cells, view, at);
      case 'time':
        return writeTimesOfDay(cells, type.precision, view, at);
      case 'timestamp':
        return writeTimes(cells, type.precision, view, at);
    }
  }

  private nulls({ starts }: Cells, mark: number): void {
    const at = this.zeros(1, starts.length);
    const { u8 } = this.bytes;
    for (let p = 0; p < starts.length; p++) if (starts[p] === IS_NULL) u8[at + p] = mark;
  }

  private reserve(size: number): void {
    this.bytes = this.bytes.withRoom(this.at, size);
  }
}

function sizeOf(type: ScalarType): number {
  if (type.kind === 'decimal') return type.precision <= 9 ? 4 : type.precision <= 18 ? 8 : 16;
  if (type.kind === 'integer' || type.kind === 'float') return type.bits / 8;
  return type.kind === 'boolean' ? 1 : type.kind === 'date' ? 4 : 8;
}
