import { viewOf } from '../bytes.js';

/** A field that the scanner looks out for. */
export interface Field {
  readonly name: string;
  /** Where its value goes in the Tokens, or SKIP. */
  readonly slot: number;
  /** What to look for inside it, if it is an object or an array. */
  readonly shape: Shape | undefined;
  /** `"name":`, as a compact writer spells it. */
  readonly spelling: DataView;
  readonly spellingLength: number;
  /** The field that came after it last time. A producer repeats its order, so this guess saves a look-up. */
  next: Field | undefined;
  /** For a field that nobody asked for: whether it has been reported with a value. */
  reported: boolean;
}

export const SKIP = -1;

/** Messages may invent field names without end, so only this many are remembered for each shape. */
const MAX_FIELDS_LEARNED = 2000;

function field(name: string, slot: number, shape?: Shape): Field {
  const spelling = Buffer.from(`${JSON.stringify(name)}:`);
  return { name, slot, shape, spelling: viewOf(spelling), spellingLength: spelling.length, next: undefined, reported: false };
}

/** The fields of interest in one JSON object, or the first items of an array. */
export class Shape {
  /** Stands before the first field, to hold the guess at it. */
  readonly opening = field('', SKIP);
  /** Unset where an array is not looked into. `rest` is the slot for all the items after these. */
  items: { readonly first: readonly Field[]; readonly rest: number } | undefined;
  private readonly fields = new Map<string, Field>();
  private learned = 0;

  /** `onUnknown` hears of other fields that have a value, as a rule once for each. */
  constructor(readonly onUnknown?: (name: string) => void) {}

  static ofFirstItem(slot: number, item: Shape, rest: number): Shape {
    const shape = new Shape();
    shape.items = { first: [field('', slot, item)], rest };
    return shape;
  }

  /** Takes an array's first items for the fields of these names. */
  alsoAsArray(names: readonly string[], rest: number): void {
    this.items = { first: names.map((name) => this.find(name)), rest };
  }

  add(name: string, slot: number, shape?: Shape): this {
    this.fields.set(name, field(name, slot, shape));
    return this;
  }

  find(name: string): Field {
    const known = this.fields.get(name);
    if (known) return known;
    const unknown = field(name, SKIP);
    if (this.learned++ < MAX_FIELDS_LEARNED) this.fields.set(name, unknown);
    return unknown;
  }
}
