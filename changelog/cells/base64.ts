import { badValue } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { typeName, type ColumnType } from '../column-type.js';
import { PLAIN } from '../json/tokens.js';

type BytesType = ColumnType & { readonly length?: number };

/** It takes either alphabet, with or without the padding. Undefined if the text is not base64. */
export function decodeBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, 'base64');
  const back = bytes.toString('base64');
  // Node's decoder skips whatever it does not understand, so only the way back tells that it understood everything.
  const isExact = text === back || [back, back.replace(/==?$/, '')].includes(text.replaceAll('-', '+').replaceAll('_', '/'));
  return isExact ? bytes : undefined;
}

/** Writes BYTES. */
export function writeBase64(
  type: BytesType,
  kind: number,
  from: Bytes,
  start: number,
  end: number,
  to: Bytes,
  at: number,
): number {
  const bytes = decodeBase64(from.u8.toString('latin1', start, end));
  if (kind < PLAIN || !bytes) throw badValue(from.u8, start, end, 'is not base64');
  if (bytes.length > (type.length ?? Infinity)) {
    throw badValue(from.u8, start, end, `has ${bytes.length} bytes, too many for ${typeName(type)}. Declare the column BYTES`);
  }
  return at + to.u8.write(bytes.toString('base64'), at, 'latin1');
}
