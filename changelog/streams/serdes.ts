/** Kafka's own serdes. Nothing in the bytes names one, so bytes that do not fit are met with a guess at the right one. */
import { isUtf8 } from 'node:buffer';
import { BadRecord, excerpt } from '../bad-record.js';
import type { Serde } from '../format.js';
import { floatJson } from '../formats/float-json.js';

export type Part = 'key' | 'value';

export const SERDE_BYTES: Partial<Record<Serde, number>> = {
  long: 8,
  double: 8,
  integer: 4,
  float: 4,
  short: 2,
  boolean: 1,
  uuid: 36,
};

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

function likelySerde(part: Part, bytes: Buffer, start: number, end: number): string {
  const own = bytes.subarray(start, end);
  if (isUtf8(own) && /^(?:\P{Cc}|\s)+$/u.test(own.toString())) {
    return `It looks like text: set format.${part} to ${/^\s*\{/.test(own.toString()) ? 'json' : 'string'}`;
  }
  const fitting = Object.keys(SERDE_BYTES).filter((serde) => serde !== 'uuid' && SERDE_BYTES[serde as Serde] === own.length);
  if (fitting.length > 0) return `Its length is that of ${fitting.join(' or ')}: set format.${part} to the job's serde`;
  const avro = part === 'value' && own[0] === 0 ? ', or use format: avro if it is Avro' : '';
  return `Set format.${part} to the job's serde${avro}`;
}

function readFixed(serde: Serde, bytes: Buffer, start: number, end: number): string | undefined {
  switch (serde) {
    case 'long':
      return String(bytes.readBigInt64BE(start));
    case 'integer':
    case 'short':
      return String(bytes.readIntBE(start, end - start));
    case 'double':
      return floatJson(bytes.readDoubleBE(start));
    case 'float':
      return floatJson(bytes.readFloatBE(start));
    case 'boolean':
      return ['false', 'true'].at(bytes[start]);
    default: {
      const text = bytes.toString('latin1', start, end);
      return UUID.test(text) ? `"${text}"` : undefined;
    }
  }
}

function readText(bytes: Buffer, start: number, end: number): string | undefined {
  // A small number is valid UTF-8 too.
  if (bytes[start] === 0 && (end - start === 8 || end - start === 4 || end - start === 2)) return undefined;
  const text = bytes.toString('utf8', start, end);
  return text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end)) ? undefined : text;
}

/** A key or a value as JSON text. That of the serde `json` has yet to be checked. */
export function readSerde(serde: Serde, part: Part, bytes: Buffer, start: number, end: number): string {
  if (serde === 'bytes') return `"${bytes.toString('base64', start, end)}"`;
  const isText = serde === 'string' || serde === 'json';
  if (isText || end - start === SERDE_BYTES[serde]) {
    const text = isText ? readText(bytes, start, end) : readFixed(serde, bytes, start, end);
    if (text !== undefined) return serde === 'string' ? JSON.stringify(text) : text;
  }
  throw new BadRecord(
    `has the ${end - start}-byte ${part} ${excerpt(bytes, start, end)}, which the serde ${serde} does not write. ` +
      likelySerde(part, bytes, start, end),
  );
}
