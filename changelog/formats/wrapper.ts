/**
 * Kafka Connect's wrapper: an object with a `payload`, perhaps a `schema`, and nothing else. A producer repeats all but the
 * payload byte for byte, so a known wrapper is recognised by comparing, and its schema is not scanned again.
 */
import { BadRecord } from '../bad-record.js';
import { Bytes, equalBytes } from '../bytes.js';
import { Scanner } from '../json/scanner.js';
import { ABSENT, NULL, OBJECT, skipSpace, Tokens, wordOf } from '../json/tokens.js';
import { fieldSchema, member } from '../reading/connect-schema.js';
import type { Images } from './envelopes.js';

const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const COMPACT_OPENING = Buffer.from('{"').readUInt16BE();
const SHORTEST = '{"payload":0}'.length;
const [SCHEMA, PAYLOAD] = [0, 1];
const NAMES = ['"schema"', '"payload"'].map((name) => new Bytes(Buffer.from(name)));
const [SCHEMA_WORD, PAYLOAD_WORD] = [wordOf('"sch'), wordOf('"pay')];

const MOST_KNOWN = 128;
const MOST_KNOWN_BYTES = 8 << 20;
/** Schemas begin alike and end in their own name, so this many last bytes are compared first. */
const TELLING_BYTES = 48;

/** The text before and after a payload, and what was made of the schema in it. */
interface Known<Reading> {
  readonly head: Bytes;
  readonly tail: Bytes;
  readonly size: number;
  readonly reading: Reading;
}

/** The struct of a row, in the schema of a whole message. */
export function rowSchema(schema: unknown, images: Images | undefined): unknown {
  if (!images) return schema;
  const image = fieldSchema(schema, images.after) ?? (images.before && fieldSchema(schema, images.before));
  return images.areListed ? member(image, 'items') : image;
}

/** Or `end`, if the text is no object. */
function firstNameAt(bytes: Buffer, start: number, end: number): number {
  const brace = skipSpace(bytes, start, end);
  return bytes[brace] === OPEN_OBJECT ? skipSpace(bytes, brace + 1, end) : end;
}

/** Whether the first field may be one of a wrapper's. This is all that a message with no wrapper pays. */
export function mayBeWrapped({ u8, view }: Bytes, start: number, end: number): boolean {
  if (end - start < SHORTEST) return false;
  const name = view.getUint16(start) === COMPACT_OPENING ? start + 1 : firstNameAt(u8, start, end);
  const word = name + 4 > end ? 0 : view.getInt32(name, true);
  return word === SCHEMA_WORD || word === PAYLOAD_WORD;
}

function isAt({ u8, view }: Bytes, bytes: Bytes, at: number): boolean {
  const split = Math.max(0, u8.length - TELLING_BYTES);
  if (!equalBytes(view, split, bytes.view, at + split, u8.length - split)) return false;
  return split === 0 || u8.compare(bytes.u8, at, at + split, 0, split) === 0;
}

const copyOf = ({ u8 }: Bytes, start: number, end: number): Bytes => new Bytes(Buffer.from(u8.subarray(start, end)));

export class Wrappers<Reading> {
  /** The one that was used last comes first. */
  private readonly known: Known<Reading>[] = [];
  private readonly tokens = new Tokens(NAMES.length);
  private readonly scanner = new Scanner(this.tokens);

  /** `ownFields` are those of the object when it is not wrapped. `scan` must throw BadRecord unless it is given one JSON value. */
  constructor(
    private readonly ownFields: readonly string[],
    private readonly readingOf: (schema: unknown) => Reading,
    private readonly scan: (reading: Reading, bytes: Bytes, start: number, end: number) => void,
  ) {}

  /** Scans the payload of a text that `mayBeWrapped`. False if it is not wrapped after all. */
  open(bytes: Bytes, start: number, end: number): boolean {
    try {
      const place = this.known.findIndex(
        ({ head, tail, size }) => size < end - start && isAt(head, bytes, start) && isAt(tail, bytes, end - tail.u8.length),
      );
      if (place >= 0) return this.scanPayload(place, bytes, start, end);
    } catch (error) {
      // What seemed to be the payload may be several fields.
      if (!(error instanceof BadRecord)) throw error;
    }
    const place = this.learn(bytes, start, end);
    return place >= 0 && this.scanPayload(place, bytes, start, end);
  }

  private scanPayload(place: number, bytes: Bytes, start: number, end: number): true {
    const { known } = this;
    if (place > 0) known.unshift(...known.splice(place, 1));
    const { head, tail, reading } = known[0];
    this.scan(reading, bytes, start + head.u8.length, end - tail.u8.length);
    return true;
  }

  /** The wrapper's place among the known ones, or -1 if the text is none. */
  private learn(bytes: Bytes, start: number, end: number): number {
    const { known } = this;
    const { kinds, starts, ends } = this.tokens;
    if (!this.hasOnlyItsFields(bytes, start, end) || kinds[PAYLOAD] === ABSENT) return -1;
    if (kinds[SCHEMA] > NULL && kinds[SCHEMA] !== OBJECT) return -1;
    const [head, tail] = [copyOf(bytes, start, starts[PAYLOAD]), copyOf(bytes, ends[PAYLOAD], end)];
    const place = known.findIndex((it) => it.head.u8.equals(head.u8) && it.tail.u8.equals(tail.u8));
    if (place >= 0) return place;

    const schema: unknown = kinds[SCHEMA] === OBJECT ? JSON.parse(bytes.u8.toString('utf8', starts[SCHEMA], ends[SCHEMA])) : null;
    // A row with a payload of its own is wrapped only if there is a schema, and that is not the row's own too.
    const isSchemaForeign = this.ownFields.includes('schema') ? fieldSchema(schema, 'payload') : kinds[SCHEMA] !== ABSENT;
    if (this.ownFields.includes('payload') && !isSchemaForeign) return -1;

    known.unshift({ head, tail, size: head.u8.length + tail.u8.length, reading: this.readingOf(schema) });
    let total = 0;
    const surplus = known.findIndex(({ size }, k) => (total += size) > MOST_KNOWN_BYTES || k === MOST_KNOWN);
    if (surplus >= 0) known.length = Math.max(1, surplus);
    return 0;
  }

  /** Notes their spans, with any quotes. It stops at the first other field, so that a row is not scanned twice. */
  private hasOnlyItsFields(bytes: Bytes, start: number, end: number): boolean {
    const { u8 } = bytes;
    const { tokens, scanner } = this;
    tokens.clear();
    let at = skipSpace(u8, start, end);
    do {
      const nameAt = skipSpace(u8, at + 1, end);
      const slot = NAMES.findIndex((name) => nameAt + name.u8.length < end && isAt(name, bytes, nameAt));
      if (slot < 0 || tokens.kinds[slot] !== ABSENT) return false;
      const colon = skipSpace(u8, nameAt + NAMES[slot].u8.length, end);
      if (colon === end || u8[colon] !== COLON) return false;
      const from = skipSpace(u8, colon + 1, end);
      const to = scanner.scanPart(bytes, start, from, end, slot, undefined, 0);
      tokens.set(slot, scanner.kind, from, to);
      at = skipSpace(u8, to, end);
    } while (at < end && u8[at] === COMMA);
    return at < end && u8[at] === CLOSE_OBJECT && skipSpace(u8, at + 1, end) === end;
  }
}
