import { Bytes, equalBytes } from '../bytes.js';
import { PLAIN, tokenText, type Tokens } from '../json/tokens.js';
import type { Observer } from './message-format.js';
import { DATABASE, TABLE } from './slots.js';

const MOST_REMEMBERED = 256;

export interface SourceTable {
  readonly name: string;
  readonly isKept: boolean;
  /** Its database, schema and own name, as a message spells them. */
  readonly spelling: readonly Bytes[];
  isTold: boolean;
}

const lengthOf = ({ kinds, starts, ends }: Tokens, slot: number): number =>
  kinds[slot] >= PLAIN ? ends[slot] - starts[slot] : 0;

function isSpelled({ spelling }: SourceTable, tokens: Tokens, { view }: Bytes): boolean {
  for (let slot = TABLE; slot >= DATABASE; slot--) {
    const part = spelling[slot - DATABASE];
    const length = lengthOf(tokens, slot);
    if (length !== part.u8.length || !equalBytes(part.view, 0, view, tokens.starts[slot], length)) return false;
  }
  return true;
}

/** Either side may leave out what comes before the table's own name, and `wanted` also the schema in the middle. */
function matches(wanted: string, name: string): boolean {
  const isEnd = (part: string, whole: string): boolean => `.${whole}`.endsWith(`.${part}`);
  return isEnd(wanted, name) || isEnd(name, wanted) || name.replace(/\.[^.]*\./, '.') === wanted;
}

/** The tables that messages say they are from. With no `wanted` one, all are kept. */
export class SourceTables {
  /** The one that was met last comes first. */
  private readonly met: SourceTable[] = [];

  constructor(
    readonly wanted: string | undefined,
    private readonly observer: Observer,
  ) {}

  /** Undefined if the message names none. */
  of(tokens: Tokens, bytes: Bytes): SourceTable | undefined {
    return lengthOf(tokens, TABLE) === 0 ? undefined : this.find(tokens, bytes);
  }

  tell(table: SourceTable): void {
    if (!table.isTold) this.observer.onTable?.(table.name, table.isKept);
    table.isTold = true;
  }

  private find(tokens: Tokens, bytes: Bytes): SourceTable {
    const { met } = this;
    let place = 0;
    while (place < met.length && !isSpelled(met[place], tokens, bytes)) place++;
    const table = place < met.length ? met[place] : this.read(tokens, bytes);
    for (place = Math.min(place, MOST_REMEMBERED); place > 0; place--) met[place] = met[place - 1];
    return (met[0] = table);
  }

  private read(tokens: Tokens, { u8 }: Bytes): SourceTable {
    const { kinds, starts, ends } = tokens;
    const slots = Array.from({ length: TABLE - DATABASE + 1 }, (_, part) => DATABASE + part);
    const spelling = slots.map(
      (slot) => new Bytes(Buffer.from(u8.subarray(starts[slot], starts[slot] + lengthOf(tokens, slot)))),
    );
    const parts = slots
      .filter((slot) => lengthOf(tokens, slot) > 0)
      .map((slot) => tokenText(u8, kinds[slot], starts[slot], ends[slot]));
    const name = parts.join('.');
    const isKept = this.wanted === undefined || matches(this.wanted, name);
    return { name, isKept, spelling, isTold: false };
  }
}
