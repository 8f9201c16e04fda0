import { Changes } from '../../changelog/changes.js';
import { createDecoder, type Remark } from '../../changelog/decode.js';
import type { Format } from '../../changelog/format.js';
import type { Messages } from '../../changelog/messages.js';
import type { ChangelogKind, Definition } from '../../changelog/pipeline.js';
import { parseType } from '../../changelog/type-parser.js';
import { CLICKHOUSE_LIMITS } from '../../store/clickhouse/columns.js';
import { POSTGRES_LIMITS } from '../../store/postgres/columns.js';

export { CLICKHOUSE_LIMITS as CLICKHOUSE, POSTGRES_LIMITS as POSTGRES };

export interface Message {
  key: Buffer | null;
  value: Buffer | null;
}

export interface Change {
  row: string;
  key: string;
  width: number;
  weight: number;
}

export function define(types: Record<string, string>, changes: Partial<Definition> = {}): Definition {
  return {
    input: 'orders',
    format: { type: 'json' },
    changelog: 'retract',
    key: [],
    columns: Object.entries(types).map(([name, type]) => ({ name, type: parseType(type) })),
    into: { engine: 'postgres', table: 'orders', mode: 'sign' },
    ...changes,
  };
}

export function message(value: string | Buffer | null, key: string | Buffer | null = null): Message {
  return { key: key === null ? null : Buffer.from(key), value: value === null ? null : Buffer.from(value) };
}

/** Lays messages out in one buffer. A reader that strays beyond a key or a value meets `filler`. */
export function pack(messages: readonly Message[], filler = '0"}'): Messages {
  const parts: Buffer[] = [Buffer.from(filler)];
  let size = parts[0].length;
  const spans = messages.flatMap(({ key, value }) =>
    [key, value].flatMap((bytes) => {
      if (!bytes) return [-1, -1];
      const start = size;
      parts.push(bytes, parts[0]);
      size += bytes.length + parts[0].length;
      return [start, start + bytes.length];
    }),
  );
  return {
    bytes: Buffer.concat(parts, size).subarray(0, size - parts[0].length),
    count: messages.length,
    spans: Int32Array.from(spans),
    partitions: new Int32Array(messages.length).fill(2),
    offsets: Float64Array.from(messages, (_, i) => 100 + i),
    timestamps: Float64Array.from(messages, (_, i) => 5000 + i),
  };
}

export interface Decoded {
  /** For each message, its changes and its dead letter. */
  results: { changes: Change[]; letter: Remark | undefined }[];
  unknownFields: string[];
  otherTables: string[];
  keptTables: string[];
}

/** Runs one decoder over all the messages, and reads the rows only at the end, so that an overwritten one would show. */
export function decodeAll(definition: Definition, messages: Messages, limits = POSTGRES_LIMITS): Decoded {
  const unknownFields: string[] = [];
  const otherTables: string[] = [];
  const keptTables: string[] = [];
  const decode = createDecoder(definition, limits, {
    onUnknownField: (name) => void unknownFields.push(name),
    onTable: (name, isKept) => void (isKept ? keptTables : otherTables).push(name),
  });
  const into = new Changes();
  const steps = Array.from({ length: messages.count }, (_, i) => ({
    first: into.count,
    letter: decode(messages, i, into),
    end: into.count,
  }));
  const changeAt = (i: number) => ({
    row: into.rowText(i),
    key: into.keyText(i),
    width: into.widths[i],
    weight: into.weights[i],
  });
  return {
    unknownFields,
    otherTables,
    keptTables,
    results: steps.map(({ first, end, letter }) => ({
      letter,
      changes: Array.from({ length: end - first }, (_, i) => changeAt(first + i)),
    })),
  };
}

/** What each message comes to: `+row` and `-row` for its changes, or its dead letter's reason. */
export function outcomes(definition: Definition, messages: readonly Message[], limits = POSTGRES_LIMITS): (string[] | string)[] {
  return decodeAll(definition, pack(messages), limits).results.map(
    ({ changes, letter }) => letter?.reason ?? changes.map(({ row, weight }) => `${weight > 0 ? '+' : '-'}${row}`),
  );
}

const bytesOf = (part: object | string | null) => (part === null || typeof part === 'string' ? part : JSON.stringify(part));

/** A string is the bytes themselves. */
export const jsonMessage = (value: object | string | null, key: object | string | null = null) =>
  message(bytesOf(value), bytesOf(key));

/** Makes a function from one message to its outcome. */
export function reader(
  format: Format,
  changelog: ChangelogKind,
  types: Record<string, string> = { id: 'INT', name: 'STRING' },
  key = ['id'],
) {
  const definition = define(types, { format, changelog, key });
  return (...parts: Parameters<typeof jsonMessage>) => outcomes(definition, [jsonMessage(...parts)])[0];
}

/** The canonical cell of a JSON value in a column called `v`, or the reason why it does not fit, less its hint. */
export function cellOf(type: string, json: string | Buffer, limits = POSTGRES_LIMITS): string {
  const row = Buffer.concat([Buffer.from('{"v":'), Buffer.from(json), Buffer.from('}')]);
  const [outcome] = outcomes(define({ v: type }), [message(row)], limits);
  return typeof outcome === 'string' ? outcome.replace(/ (?:To|If it means) .* under read\.v\.$/, '') : outcome[0].slice(1);
}
