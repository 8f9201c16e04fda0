import { viewOf, type Bytes } from '../bytes.js';

/** Scans an array's items from `at` on, in the text from `start` to `end`, and returns where the last one ends. */
export interface ItemScanner {
  scan(bytes: Bytes, start: number, at: number, end: number, depth: number): number;
}

/** A field that the scanner looks out for. */
export interface Field {
  readonly name: string;
  /** Where its value goes in the Tokens, or SKIP. */
  readonly slot: number;
  /** What to look for inside it, if it is an object or an array. */
  readonly shape: Shape | undefined;
  /** For the rest of an array's items, if they are looked into. */
  readonly later: ItemScanner | undefined;
  /** `"name":`, as a compact writer spells it. */
  readonly spelling: DataView;
  readonly spellingLength: number;
  /** The field that came after it last time. A producer repeats its order, so this guess saves a look-up. */
  next: Field | undefined;
  /** For a field that nobody asked for: who is yet to hear that it had a value. */
  onValue: ((name: string) => void) | undefined;
}

export const SKIP = -1;

/** Messages may invent field names without end, so only this many are remembered for each shape. */
const MAX_FIELDS_LEARNED = 2000;

function field(name: string, slot: number, shape?: Shape, later?: ItemScanner): Field {
  const spelling = Buffer.from(`${JSON.stringify(name)}:`);
  return {
    name,
    slot,
    shape,
    later,
    spelling: viewOf(spelling),
    spellingLength: spelling.length,
    next: undefined,
    onValue: undefined,
  };
}

export function report(unknown: Field): void {
  const { onValue } = unknown;
  unknown.onValue = undefined;
  onValue?.(unknown.name);
}

/** The fields of interest in one JSON object, or the first items of an array. */
export class Shape {
  /** Stands before the first field, to hold the guess at it. */
  readonly opening = field('', SKIP);
  /** Unset where an array is not looked into. `rest` stands for all the items after these. */
  items: { readonly first: readonly Field[]; readonly rest: Field } | undefined;
  private readonly fields = new Map<string, Field>();
  private learned = 0;

  /** `onUnknown` hears of other fields that have a value, as a rule once for each. */
  constructor(private readonly onUnknown?: (name: string) => void) {}

  static ofList(slot: number, item: Shape, rest: number, later: ItemScanner): Shape {
    const shape = new Shape();
    shape.items = { first: [field('', slot, item)], rest: field('', rest, undefined, later) };
    return shape;
  }

  /** Takes an array's first items for the fields of these names. */
  alsoAsArray(names: readonly string[], rest: number): void {
    this.items = { first: names.map((name) => this.find(name)), rest: field('', rest) };
  }

  add(name: string, slot: number, shape?: Shape): this {
    this.fields.set(name, field(name, slot, shape));
    return this;
  }

  find(name: string): Field {
    const known = this.fields.get(name);
    if (known) return known;
    const unknown = field(name, SKIP);
    unknown.onValue = this.onUnknown;
    if (this.learned++ < MAX_FIELDS_LEARNED) this.fields.set(name, unknown);
    return unknown;
  }
}
