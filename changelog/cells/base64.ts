import { badValue } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { typeName, type ColumnType } from '../column-type.js';
import { PLAIN } from '../json/tokens.js';

type BytesType = ColumnType & { readonly length?: number };

/** Writes BYTES. It takes either alphabet of base64, with or without the padding. */
export function writeBase64(
  type: BytesType,
  kind: number,
  from: Bytes,
  start: number,
  end: number,
  to: Bytes,
  at: number,
): number {
  const text = from.u8.toString('latin1', start, end);
  const bytes = Buffer.from(text, 'base64');
  const cell = bytes.toString('base64');
  // Node's decoder skips whatever it does not understand, so only the way back tells that it understood everything.
  const isExact = text === cell || [cell, cell.replace(/==?$/, '')].includes(text.replaceAll('-', '+').replaceAll('_', '/'));
  if (kind < PLAIN || !isExact) throw badValue(from.u8, start, end, 'is not base64');
  if (bytes.length > (type.length ?? Infinity)) {
    throw badValue(from.u8, start, end, `has ${bytes.length} bytes, too many for ${typeName(type)}. Declare the column BYTES`);
  }
  return at + to.u8.write(cell, at, 'latin1');
}
