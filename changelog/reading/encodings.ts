/** From each encoding to the standard spelling. A value that is in that spelling already, beyond doubt, is left as it is. */
import { BadRecord } from '../bad-record.js';
import { decodeBase64 } from '../cells/base64.js';
import type { ScalarType } from '../column-type.js';
import { ARRAY, NUMBER, OBJECT } from '../json/tokens.js';
import { isNumber, spellShifted, spellTwosComplement, unsigned } from './numbers.js';
import type { Implied } from './reading.js';
import { respellDate, respellNumber, type DateOrder, type DecimalMark } from './spellings.js';
import { INFINITE_DAY, dateOfCount, isInfinite, timeOfCount, timeOfParts, timestampOfCount } from './times.js';

/** `kind` is one of json/tokens.ts, and for an array or an object `text` is its JSON. */
export type Decoder = (text: string, kind: number) => string;

export const CONTAINER_OF: Partial<Record<NonNullable<Implied['as']>, number>> = {
  'base64-decimal': OBJECT,
  structured: OBJECT,
  'byte-array': ARRAY,
};

const SECOND_DIGITS = { 'epoch-seconds': 0, 'epoch-millis': 3, 'epoch-micros': 6, 'epoch-nanos': 9 };
/** 0001-01-01 is day 1. */
const COMMON_ERA_EPOCH = 719_163n;
const DATE_EXAMPLES = { 'day-first': '31.01.2026', 'month-first': '1/31/2026', 'year-first': '2026/01/31' };
const NAMED_NUMBERS = new Map([
  ...['NaN', 'Infinity', '-Infinity'].map((name) => [name, name] as const),
  ...Object.entries({ NAN: 'NaN', POSITIVE_INFINITY: 'Infinity', NEGATIVE_INFINITY: '-Infinity' }),
]);

/** Debezium has its own names for NaN and the infinities. */
export const respellName = (text: string): string => NAMED_NUMBERS.get(text) ?? text;

function refuse(problem: string): never {
  throw new BadRecord(problem);
}

function fromBase64(text: unknown): Buffer {
  return (typeof text === 'string' ? decodeBase64(text) : undefined) ?? refuse('is not base64');
}

/** Debezium has the lowest byte first. */
function fromBits(text: string, bits: number): Buffer {
  const bytes = fromBase64(text);
  return Buffer.concat([bytes], Math.max(bytes.length, Math.ceil(bits / 8))).reverse();
}

function fromHex(text: string, isWholeBytes: boolean): Buffer {
  const digits = text.replace(/^[0\\]x/i, '');
  if (/[^\da-f]/i.test(digits) || (isWholeBytes ? digits.length % 2 : !digits)) refuse('is not hexadecimal');
  return Buffer.from(digits.length % 2 ? `0${digits}` : digits, 'hex');
}

function fromByteArray(text: string, kind: number): Buffer {
  const items = kind === ARRAY ? (JSON.parse(text) as unknown[]) : [undefined];
  const isByte = (item: unknown): item is number => typeof item === 'number' && (item & 255) === item;
  return items.every(isByte) ? Buffer.from(items) : refuse('is not an array of numbers from 0 to 255');
}

function decimalOf(text: string, kind: number, scale: number | undefined): string {
  if (kind !== OBJECT) return spellTwosComplement(fromBase64(text), scale);
  const own = JSON.parse(text) as Record<string, unknown>;
  return spellTwosComplement(fromBase64(own.value), own.scale);
}

function numberOf(text: string, mark: DecimalMark): string {
  const example = mark === ',' ? '1.234,56' : '1,234.56';
  return respellNumber(text, mark) ?? NAMED_NUMBERS.get(text) ?? refuse(`is not a number like ${example}`);
}

function dateOf(text: string, order: DateOrder): string {
  const date = respellDate(text, order) ?? (/^\d{4}-/.test(text) || isInfinite(text) ? text : undefined);
  return date ?? refuse(`is not a date like ${DATE_EXAMPLES[order]}, with a year of four digits`);
}

/** A date is its midnight, and a midnight is its date. */
function asKind(text: string, { kind }: ScalarType): string {
  if (kind === 'timestamp') return /^\d{4}-\d\d-\d\d$/.test(text) ? `${text} 00:00:00` : text;
  if (kind !== 'date' || !/^\d{4}-\d\d-\d\d[ T]/.test(text)) return text;
  if (/^00:00(?::00(?:\.0+)?)?$/.test(text.slice(11))) return text.slice(0, 10);
  return refuse(`is ${text.slice(0, 40)}, whose time of day DATE would lose. Declare the column TIMESTAMP`);
}

/** A bare JSON number has only one meaning. */
function unlessBare(decode: Decoder): Decoder {
  return (text, kind) => (kind === NUMBER ? text : decode(text, kind));
}

export function decoderFor({ as, scale, bits, isLocal }: Implied, type: ScalarType): Decoder | undefined {
  const isUtc = type.kind === 'timestamp' && type.instant && !isLocal;
  const ofBytes = (read: (text: string, kind: number) => Buffer): Decoder =>
    unlessBare((text, kind) =>
      type.kind === 'bytes' ? read(text, kind).toString('base64') : String(unsigned(read(text, kind))),
    );
  switch (as) {
    // The text formats decode Windows-1252 as they split a line, and `json` takes a token as it is written.
    case 'windows-1252':
    case 'json':
    case undefined:
      return undefined;
    case 'epoch-days':
    case 'common-era-days':
      return (text) => asKind(isNumber(text) ? dateOfCount(text, as === 'epoch-days' ? 0n : COMMON_ERA_EPOCH) : text, type);
    case 'epoch-seconds':
    case 'epoch-millis':
    case 'epoch-micros':
    case 'epoch-nanos':
      return (text) => {
        if (!isNumber(text)) return text;
        if (type.kind === 'time') return timeOfCount(text, SECOND_DIGITS[as]);
        const time = timestampOfCount(text, SECOND_DIGITS[as]);
        return isUtc && !isInfinite(time) ? `${time}Z` : asKind(time, type);
      };
    case 'day-first':
    case 'month-first':
    case 'year-first':
      return (text) => asKind(dateOf(text, as), type);
    case 'isostring':
      return (text) =>
        text === INFINITE_DAY.text ? 'infinity' : isUtc && text.includes(':') ? text : asKind(text.replace(/Z$/, ''), type);
    case 'structured':
      return (text, kind) => (kind === OBJECT ? asKind(timeOfParts(text), type) : text);
    case 'duration':
      return (text) => (isNumber(text) ? spellShifted(text, scale ?? 0) : text);
    case 'decimal-comma':
    case 'decimal-point':
      return unlessBare((text) => numberOf(text, as === 'decimal-comma' ? ',' : '.'));
    case 'base64-decimal':
      return unlessBare((text, kind) => decimalOf(text, kind, scale));
    case 'base64-bits':
      return ofBytes((text) => fromBits(text, bits ?? 0));
    case 'base64':
      return ofBytes(fromBase64);
    case 'latin-1':
      return ofBytes((text) =>
        /[\u0100-\uffff]/.test(text) ? refuse('has a character beyond Latin-1') : Buffer.from(text, 'latin1'),
      );
    case 'hex':
      return ofBytes((text) => fromHex(text, type.kind === 'bytes'));
    case 'byte-array':
      return ofBytes(fromByteArray);
  }
}
