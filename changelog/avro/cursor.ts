import { isUtf8 } from 'node:buffer';
import { BadRecord } from '../bad-record.js';

/** Seven of these bytes hold 49 bits, which a double keeps. */
const SHORT_VARINT_BYTES = 7;
const LONG_VARINT_BYTES = 10;

const MAX_DEPTH = 100;
/**
 * A null takes no bytes, so a few bytes can stand for any number of values. Each value is charged this much and the length
 * of its field's name, from an allowance that grows with the message.
 */
const VALUE_COST = 16;
const [BASE_ALLOWANCE, ALLOWANCE_PER_BYTE, MAX_ALLOWANCE] = [1 << 20, 256, 1 << 26];

/** Reads Avro's primitives from one datum. Whatever an encoder cannot have written is a BadRecord. */
export class Cursor {
  private depth = 0;
  private allowance: number;

  constructor(
    readonly bytes: Buffer,
    public at: number,
    readonly end: number,
  ) {
    this.allowance = Math.min(BASE_ALLOWANCE + (end - at) * ALLOWANCE_PER_BYTE, MAX_ALLOWANCE);
  }

  /** Passes over `length` bytes, and returns where they start. */
  take(length: number): number {
    if (length < 0) throw new BadRecord('it has a negative length');
    if (length > this.end - this.at) throw new BadRecord('it ends too soon');
    return (this.at += length) - length;
  }

  long(): number | bigint {
    let zigzag = 0;
    let count = 0;
    for (let unit = 1; count < SHORT_VARINT_BYTES; count++, unit *= 0x80) {
      const byte = this.bytes[this.take(1)];
      zigzag += (byte & 0x7f) * unit;
      if (byte < 0x80) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    }
    for (let wide = BigInt(zigzag); count < LONG_VARINT_BYTES; count++) {
      const byte = this.bytes[this.take(1)];
      wide |= BigInt(byte & 0x7f) << BigInt(7 * count);
      if (byte < 0x80 && wide >> 64n === 0n) return (wide >> 1n) ^ -(wide & 1n);
    }
    throw new BadRecord('it has a number of more than 64 bits');
  }

  /** Also a length, a count or an index, none of which can be greater. */
  int(): number {
    const value = Number(this.long());
    if (value !== (value | 0)) throw new BadRecord('it has a number of more than 32 bits');
    return value;
  }

  /** A union's branch, or an enum's symbol. */
  choose<T>(choices: readonly T[]): T {
    const index = this.int();
    if (index < 0 || index >= choices.length) throw new BadRecord(`it has the choice ${index}, and there are ${choices.length}`);
    return choices[index];
  }

  boolean(): boolean {
    const byte = this.bytes[this.take(1)];
    if (byte > 1) throw new BadRecord(`it has ${byte} for a boolean`);
    return byte === 1;
  }

  slice(length: number): Buffer {
    return this.bytes.subarray(this.take(length), this.at);
  }

  string(): string {
    const start = this.take(this.int());
    const text = this.bytes.toString('utf8', start, this.at);
    if (text.includes('\ufffd') && !isUtf8(this.bytes.subarray(start, this.at))) throw new BadRecord('it is not valid UTF-8');
    return text;
  }

  /** The number of items in the next block of an array or a map, or zero after the last. */
  block(): number {
    const count = this.int();
    // The block's size in bytes follows a negative count.
    if (count < 0) this.int();
    this.charge(Math.abs(count), 0);
    return Math.abs(count);
  }

  charge(values: number, nameLength: number): void {
    this.allowance -= values * VALUE_COST + nameLength;
    if (this.allowance < 0) throw new BadRecord('it has more values than a message of its size may have');
  }

  enter(): void {
    if (++this.depth > MAX_DEPTH) throw new BadRecord(`it is nested more than ${MAX_DEPTH} deep`);
  }

  leave(): void {
    this.depth--;
  }
}
