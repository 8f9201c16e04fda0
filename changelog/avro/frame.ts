/** Confluent's framing: a zero and a schema's id, or a one and its GUID, and then the datum. */
import { BadRecord } from '../bad-record.js';
import { Cursor } from './cursor.js';
import { spellUuid } from './logical.js';
import type { AvroType, SchemaId, Schemas } from './schema.js';
import { toJson } from './to-json.js';

const ID_FRAME_BYTES = 5;
const GUID_FRAME_BYTES = 17;

export const FRAME_FIX =
  "The producer must put the schema's id before the data, as Confluent's serializers do by default, and not in a header";

export interface Datum {
  readonly json: string;
  /** Of a union, the branch that was written. */
  readonly type: AvroType;
}

/** Undefined if the bytes have no frame. */
export function schemaIdAt(bytes: Buffer, start: number, end: number): SchemaId | undefined {
  if (end - start >= ID_FRAME_BYTES && bytes[start] === 0 && bytes[start + 1] < 0x80) return bytes.readInt32BE(start + 1);
  if (end - start < GUID_FRAME_BYTES || bytes[start] !== 1) return undefined;
  return spellUuid(bytes.subarray(start + 1, start + GUID_FRAME_BYTES));
}

function readDatum(schema: AvroType, cursor: Cursor): Datum {
  // Confluent writes these with no length.
  if (schema.kind === 'bytes') return { json: `"${cursor.slice(cursor.end - cursor.at).toString('base64')}"`, type: schema };
  const type = schema.kind === 'union' ? cursor.choose(schema.branches) : schema;
  const json = toJson(type)(cursor);
  if (cursor.at < cursor.end) throw new BadRecord('bytes are left over at its end');
  return { json, type };
}

/** A key or a value as JSON, or undefined if it has no frame. */
export function readFramed(
  part: string,
  schemas: Schemas | undefined,
  bytes: Buffer,
  start: number,
  end: number,
): Datum | undefined {
  const id = schemaIdAt(bytes, start, end);
  if (id === undefined) return undefined;
  const schema = schemas?.get(id);
  // Not a BadRecord: nothing is wrong with the message.
  if (schema === undefined) throw new Error(`The schema ${id} was not attached to its messages.`);
  if (typeof schema === 'string') throw new BadRecord(`has a ${part} with the schema id ${id}, which ${schema}`);
  try {
    return readDatum(schema, new Cursor(bytes, start + (typeof id === 'number' ? ID_FRAME_BYTES : GUID_FRAME_BYTES), end));
  } catch (error) {
    if (!(error instanceof BadRecord)) throw error;
    const place = error.column === undefined ? '' : ` at the field ${JSON.stringify(error.column)}`;
    throw new BadRecord(
      `has a ${part} that cannot be read by its schema ${id}${place}: ${error.message}. ` +
        "Check that schema_registry.url is the producer's registry",
    );
  }
}
