import type { Bytes } from '../bytes.js';
import type { Verbatim } from '../cells/verbatim.js';
import { Scanner } from './scanner.js';
import type { Field, ItemScanner, Shape } from './shape.js';
import { Skeletons } from './skeletons.js';
import { ABSENT, ARRAY, skipSpace, Tokens } from './tokens.js';

const COMMA = 0x2c;
const KIND_BITS = 4;
const NUMBERS_PER_TOKEN = 3;

/** An array's item fills the slots from `first`, which is its own, up to `end`. The slot `rest` is set while more are to come. */
export interface ItemSlots {
  readonly rest: number;
  readonly first: number;
  readonly end: number;
}

/** The items of an array after its first. They are scanned once, by skeletons of their own, and their tokens are put by. */
export class LaterItems implements ItemScanner {
  private readonly own: Tokens;
  private readonly skeletons: Skeletons;
  /** Absent tokens are left out, so that many empty rows of a wide table take little more memory than their text. */
  private kept = new Int32Array(0);
  private keptEnd = 0;
  private keptAt = 0;

  constructor(
    private readonly tokens: Tokens,
    private readonly slots: ItemSlots,
    shape: Shape,
    verbatims: readonly (Verbatim | undefined)[],
    unknown: Field[],
  ) {
    this.own = new Tokens(slots.end);
    this.skeletons = new Skeletons(new Scanner(this.own, unknown), this.own, slots.first, shape, verbatims);
  }

  scan(bytes: Bytes, start: number, at: number, end: number, depth: number): number {
    this.keptAt = this.keptEnd = 0;
    this.tokens.kinds[this.slots.rest] = ARRAY;
    for (;;) {
      at = this.skeletons.scanPart(bytes, start, at, end, depth);
      this.keep();
      const next = skipSpace(bytes.u8, at, end);
      if (next === end || bytes.u8[next] !== COMMA) return at;
      at = skipSpace(bytes.u8, next + 1, end);
    }
  }

  private keep(): void {
    const { kinds, starts, ends } = this.own;
    const { first, end } = this.slots;
    let at = this.keptEnd;
    const most = at + (end - first) * NUMBERS_PER_TOKEN;
    if (most >= this.kept.length) {
      const larger = new Int32Array(most * 2);
      larger.set(this.kept);
      this.kept = larger;
    }
    const { kept } = this;
    for (let slot = first; slot < end; slot++) {
      if (kinds[slot] === ABSENT) continue;
      kept[at++] = (slot << KIND_BITS) | kinds[slot];
      kept[at++] = starts[slot];
      kept[at++] = ends[slot];
    }
    kept[at] = ABSENT;
    this.keptEnd = at;
  }

  /** Puts the next item in the first one's place, or nothing if there is none. */
  next(): void {
    const { kinds, starts, ends } = this.tokens;
    const { kept } = this;
    const { rest, first, end } = this.slots;
    if (kinds[rest] === ABSENT) {
      for (let slot = first; slot < end; slot++) kinds[slot] = ABSENT;
      return;
    }
    let at = this.keptAt;
    for (let slot = first; slot < end; slot++) {
      if (kept[at] >> KIND_BITS === slot) {
        kinds[slot] = kept[at++] & ((1 << KIND_BITS) - 1);
        starts[slot] = kept[at++];
        ends[slot] = kept[at++];
      } else kinds[slot] = ABSENT;
    }
    this.keptAt = at;
    if (at === this.keptEnd) kinds[rest] = ABSENT;
  }
}
