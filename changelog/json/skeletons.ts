/**
 * A producer writes the same names and punctuation in every message. Once the scanner has been through one, the next is read by
 * comparing those stretches eight bytes at a time, and scanning only the values between them. Any message that departs from all
 * known skeletons goes to the scanner, which alone decides what is wrong with it.
 */
import { BadRecord } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { scanVerbatim, type Verbatim } from '../cells/verbatim.js';
import type { Scanner, Sighting } from './scanner.js';
import type { Field, Shape } from './shape.js';
import { ABSENT, ARRAY, OBJECT, PLAIN, type Tokens } from './tokens.js';

const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** With this bit set, a bracket is a brace. */
const AS_BRACE = 0x20;
const WORD_BYTES = 8;
/** Messages that leave out their null fields have many skeletons, so there are limits to what is learned. */
const MOST_BYTES = 256 << 10;
const MOST_ALTERNATIVES = 8;
const MISSES_BETWEEN_LESSONS = 100;

/** A stretch of fixed text, and the value that follows it. Skeletons that begin alike share their first steps. */
interface Step {
  readonly text: Buffer;
  readonly length: number;
  /** Where the text's words are in the table of all steps' words. */
  readonly firstWord: number;
  /** Unset in a skeleton's last step. */
  readonly field: Field | undefined;
  readonly depth: number;
  readonly verbatim: Verbatim | undefined;
  /** In a last step, the slot and the kind of each object or array that the skeleton goes into or has as null, the outermost first. */
  readonly entered: readonly number[];
  /** In a last step whose text holds the choice, how far before the end its span starts and ends. Otherwise zero. */
  readonly choiceStart: number;
  readonly choiceEnd: number;
  /** The first way to go on from this step, and the one to try if this one does not fit. */
  next: Step | undefined;
  other: Step | undefined;
}

/**
 * A text as doubles, the last of which overlaps the one before. Text is never zero, and a NaN only fails to match. A text that is
 * shorter than a double is given byte by byte.
 */
function wordsOf(text: Buffer): number[] {
  if (text.length < WORD_BYTES) return [...text];
  const count = Math.ceil(text.length / WORD_BYTES);
  return Array.from({ length: count }, (_, w) => text.readDoubleLE(Math.min(w * WORD_BYTES, text.length - WORD_BYTES)));
}

function hasText(view: DataView, at: number, end: number, words: Float64Array, w: number): boolean {
  const last = end - WORD_BYTES;
  if (last < at) {
    for (; at < end; at++) if (view.getUint8(at) !== words[w++]) return false;
    return true;
  }
  for (; at < last; at += WORD_BYTES) if (view.getFloat64(at, true) !== words[w++]) return false;
  return view.getFloat64(last, true) === words[w];
}

function waysFrom({ next }: Pick<Step, 'next'>): Step[] {
  const ways = [];
  for (let step = next; step; step = step.other) ways.push(step);
  return ways;
}

export class Skeletons {
  private readonly root: Pick<Step, 'next'> = { next: undefined };
  private words = new Float64Array(0);
  private wordCount = 0;
  private learnedBytes = 0;
  private missesToLesson = 0;

  /**
   * `verbatims` has, by slot, the rule for a value that can be its own cell. The slot `choice` is for one of a few words, which
   * is taken into the skeleton's text where it is the last value.
   */
  constructor(
    private readonly scanner: Scanner,
    private readonly tokens: Tokens,
    private readonly slot: number,
    private readonly shape: Shape,
    private readonly verbatims: readonly (Verbatim | undefined)[],
    private readonly choice?: number,
  ) {}

  /** Does what `Scanner.scan` does, except that of the objects and arrays that it goes into only the outermost gets its span, and that a token may be verbatim. */
  scan(bytes: Bytes, start: number, end: number): void {
    this.tokens.clear();
    if (this.follow(bytes, start, end) === end) return;
    const sightings = this.miss();
    this.scanner.scan(bytes, start, end, this.slot, this.shape, sightings);
    if (sightings) this.study(bytes, start, end, sightings);
  }

  /** The same for `Scanner.scanPart`. */
  scanPart(bytes: Bytes, start: number, at: number, end: number, depth: number): number {
    this.tokens.clear();
    const followed = this.follow(bytes, at, end);
    if (followed >= 0) return followed;
    const sightings = this.miss();
    const to = this.scanner.scanPart(bytes, start, at, end, this.slot, this.shape, depth, sightings);
    if (sightings) this.study(bytes, at, to, sightings);
    return to;
  }

  /** Gives a list for the scanner's sightings, if a lesson is due. */
  private miss(): Sighting[] | undefined {
    this.tokens.clear();
    return --this.missesToLesson < 0 ? [] : undefined;
  }

  private study(bytes: Bytes, start: number, end: number, sightings: readonly Sighting[]): void {
    if (!this.learn(bytes, start, end, sightings)) this.missesToLesson = MISSES_BETWEEN_LESSONS;
  }

  /** Where the skeleton that fits ends, or -1 if none does. */
  private follow(bytes: Bytes, start: number, end: number): number {
    const { view } = bytes;
    const { tokens, words } = this;
    // The last brace or bracket ends any run of digits, so those loops need no bound.
    if (end <= start || (view.getUint8(end - 1) | AS_BRACE) !== CLOSE_OBJECT) return -1;
    for (let at = start, step = this.root.next; step !== undefined;) {
      const from = at + step.length;
      const { field, verbatim } = step;
      if ((field === undefined ? from > end : from >= end) || !hasText(view, at, from, words, step.firstWord)) {
        step = step.other;
      } else if (field === undefined) {
        const { entered } = step;
        tokens.set(this.slot, entered[1], start, from);
        for (let e = 2; e < entered.length; e += 2) tokens.kinds[entered[e]] = entered[e + 1];
        if (step.choiceStart > 0) tokens.set(this.choice!, PLAIN, from - step.choiceStart, from - step.choiceEnd);
        return from;
      } else if (field.shape !== undefined && (view.getUint8(from) | AS_BRACE) === OPEN_OBJECT) {
        step = step.other;
      } else {
        at = verbatim === undefined ? -1 : scanVerbatim(verbatim, view, from, end, tokens, field.slot);
        if (at < 0) at = this.value(bytes, from, end, field, step.depth);
        if (at < 0) return -1;
        step = step.next;
      }
    }
    return -1;
  }

  /** Where the value ends, or -1 if the scanner has something to say of it. */
  private value(bytes: Bytes, at: number, end: number, field: Field, depth: number): number {
    try {
      if (field.later !== undefined) return field.later.scan(bytes, at, at, end, depth);
      return this.scanner.scanValue(bytes, at, end, field, depth);
    } catch (error) {
      if (error instanceof BadRecord) return -1;
      throw error;
    }
  }

  /** Gives the place of the first. */
  private addWords(words: readonly number[]): number {
    const first = this.wordCount;
    this.wordCount += words.length;
    if (this.wordCount > this.words.length) {
      const larger = new Float64Array(this.wordCount * 2);
      larger.set(this.words);
      this.words = larger;
    }
    this.words.set(words, first);
    return first;
  }

  /** Whether it learned anything. */
  private learn({ u8 }: Bytes, start: number, end: number, sightings: readonly Sighting[]): boolean {
    const kind = this.tokens.kinds[this.slot];
    const isEntered = kind === OBJECT || (kind === ARRAY && this.shape.items !== undefined);
    if (!isEntered || this.scanner.hasRest || (u8[end - 1] | AS_BRACE) !== CLOSE_OBJECT) return false;
    const before = this.learnedBytes;
    const entered = [this.slot, kind, ...sightings.flatMap((it) => (it.entered === ABSENT ? [] : [it.field.slot, it.entered]))];
    const values = sightings.filter((it) => it.entered === ABSENT);
    const { choice } = this;
    const word =
      choice !== undefined && values.at(-1)?.field.slot === choice && this.tokens.kinds[choice] === PLAIN
        ? values.pop()
        : undefined;
    let [previous, at] = [this.root, start];
    for (const value of [...values, undefined]) {
      const seen = u8.subarray(at, value?.from ?? end);
      const ways = waysFrom(previous);
      let step = ways.find(({ text }) => text.equals(seen));
      if (!step) {
        if (ways.length >= MOST_ALTERNATIVES || this.learnedBytes + seen.length > MOST_BYTES) return false;
        step = {
          text: Buffer.from(seen),
          length: seen.length,
          firstWord: this.addWords(wordsOf(seen)),
          field: value?.field,
          depth: value?.depth ?? 0,
          verbatim: value && this.verbatims[value.field.slot],
          entered: value ? [] : entered,
          choiceStart: word && !value ? end - word.from - 1 : 0,
          choiceEnd: word && !value ? end - word.to + 1 : 0,
          next: undefined,
          other: undefined,
        };
        // Once a step has fitted no other is tried, and the start of a last step's text may be all of another's.
        if (ways.length === 0 || !value) [step.other, previous.next] = [previous.next, step];
        else ways[ways.length - 1].other = step;
        this.learnedBytes += seen.length;
      }
      [previous, at] = [step, value?.to ?? end];
    }
    return this.learnedBytes > before;
  }
}
