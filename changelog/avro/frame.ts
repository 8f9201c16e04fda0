/** Confluent's framing: a zero and a schema's id, or a one and its GUID, and then the datum. */
import type { SchemaId } from './schema.js';

const ID_FRAME_BYTES = 5;
const GUID_FRAME_BYTES = 17;

/** Undefined if the bytes have no frame. */
export function schemaIdAt(bytes: Buffer, start: number, end: number): SchemaId | undefined {
  if (end - start >= ID_FRAME_BYTES && bytes[start] === 0 && bytes[start + 1] < 0x80) return bytes.readInt32BE(start + 1);
  if (end - start < GUID_FRAME_BYTES || bytes[start] !== 1) return undefined;
  return bytes.toString('hex', start + 1, start + GUID_FRAME_BYTES).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function frameBytes(id: SchemaId): number {
  return typeof id === 'number' ? ID_FRAME_BYTES : GUID_FRAME_BYTES;
}
