/** The steps from a scalar as it was written to its standard spelling: encoding, zone, then fit. */
import { isUtf8 } from 'node:buffer';
import { BadRecord, badValue } from '../bad-record.js';
import { timeRange } from '../cells/time.js';
import type { ScalarType } from '../column-type.js';
import { ARRAY, FALSE, OBJECT, PLAIN, TRUE, WIDE, tokenText } from '../json/tokens.js';
import type { Limits } from '../pipeline.js';
import { CONTAINER_OF, decoderFor, respellName, type Decoder } from './encodings.js';
import { clampNumber, roundNumber } from './numbers.js';
import { suits, type Fit, type Implied, type Reading } from './reading.js';
import { clampYears, isInfinite, roundTime, roundTimestamp } from './times.js';
import { inZone } from './zone.js';

/** Undefined if the token is to be taken as it is. Throws BadRecord. */
export type Respell = (kind: number, bytes: Buffer, start: number, end: number) => string | undefined;

function firstCharacters(text: string, count: number): string {
  let end = 0;
  for (; count > 0 && end < text.length; count--) end += (text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1;
  return text.slice(0, end);
}

function rounder(type: ScalarType): Decoder {
  if (type.kind === 'time') return (text) => roundTime(text, type.precision);
  if (type.kind === 'timestamp') return (text) => roundTimestamp(text, type.precision);
  return (text) => roundNumber(text, type.kind === 'decimal' ? type.scale : 0);
}

function clamper(type: ScalarType, limits: Limits): Decoder {
  if (type.kind === 'string') return (text) => firstCharacters(text, type.length ?? Infinity);
  if (type.kind === 'integer' || type.kind === 'decimal' || type.kind === 'float')
    return (text) => clampNumber(type.kind === 'float' ? text : respellName(text), type);
  const range = timeRange(type, limits);
  return (text) => clampYears(text, range, type.kind === 'date');
}

function finite(text: string): string {
  if (isInfinite(text)) throw new BadRecord('is infinite, or outside the years 0 to 9999');
  return text;
}

/** The user's `as` wins over the schema. A schema's scale is still surer than the column's. */
function encodingOf(type: ScalarType, { as, scale, implied }: Reading): Implied {
  const bySchema = implied?.[0] ?? {};
  if (as === undefined || !suits(as, type)) return bySchema;
  const ownScale = type.kind === 'decimal' ? type.scale : type.kind === 'integer' || type.kind === 'boolean' ? 0 : undefined;
  return { as, scale: scale ?? bySchema.scale ?? ownScale };
}

/** Undefined if the reading does nothing for the type. */
export function respellerFor(type: ScalarType, read: Reading, limits: Limits): Respell | undefined {
  const encoding = encodingOf(type, read);
  const { as, misfit } = encoding;
  const zone = suits('zone', type) ? read.zone : undefined;
  const may = (fit: Fit): boolean => suits(fit, type) && read.fit?.includes(fit) === true;
  const steps = [
    decoderFor(zone ? { ...encoding, isLocal: true } : encoding, type),
    type.kind === 'float' && read.implied?.[0] && respellName,
    zone && ((text: string) => inZone(text, zone)),
    may('strip-nul') && ((text: string) => text.replaceAll('\0', '')),
    may('round') && rounder(type),
    may('clamp') && clamper(type, limits),
    as && (type.kind === 'date' || type.kind === 'timestamp') && finite,
  ].filter((step): step is Decoder => typeof step === 'function');
  const isJson = as === 'json';
  if (steps.length === 0 && misfit === undefined && !isJson) return undefined;
  const container = as && CONTAINER_OF[as];

  return (kind, bytes, start, end) => {
    if (misfit !== undefined) throw badValue(bytes, start, end, misfit);
    const isContainer = kind === OBJECT || kind === ARRAY;
    if (isContainer && kind !== container && !isJson) return undefined;
    if ((kind === TRUE || kind === FALSE) && type.kind !== 'string') return undefined;
    if ((kind >= WIDE || isContainer) && !isUtf8(bytes.subarray(start, end)))
      throw badValue(bytes, start, end, 'is not valid UTF-8');
    const written = tokenText(bytes, kind, start, end);
    // A string keeps its quotes and escapes, so that "1" and 1 stay two values.
    let text = isJson && kind >= PLAIN && !isContainer ? `"${bytes.toString('utf8', start, end)}"` : written;
    try {
      for (const step of steps) text = step(text, kind);
    } catch (error) {
      throw error instanceof BadRecord ? badValue(bytes, start, end, error.message) : error;
    }
    return text === written && !(isJson && isContainer) ? undefined : text;
  };
}
