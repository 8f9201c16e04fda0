import { isUtf8 } from 'node:buffer';
import { isNested, type ColumnType, type NestedType } from '../../changelog/column-type.js';
import type { Limits } from '../../changelog/pipeline.js';
import { parseJson, Rejected, type Json } from './plain-json.js';

// The plain twin of changelog/cells/. Numbers are exact fractions here, and a value that does not fit is undefined.

interface Fraction {
  isNegative: boolean;
  over: bigint;
  under: bigint;
}

/** Beyond every type's range, whatever digits a test puts before it. */
const HUGE_EXPONENT = 2000;

function fractionOf(text: string): Fraction | undefined {
  const parts = /^([+-]?)(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i.exec(text);
  if (!parts || parts[2] + parts[3] === '') return undefined;
  const exponent = Math.max(-HUGE_EXPONENT, Math.min(HUGE_EXPONENT, Number(parts[4] ?? 0))) - parts[3].length;
  const over = BigInt(parts[2] + parts[3]) * 10n ** BigInt(Math.max(0, exponent));
  return { isNegative: parts[1] === '-', over, under: 10n ** BigInt(Math.max(0, -exponent)) };
}

function exactCell(text: string, scale: number, lowest: bigint, highest: bigint): string | undefined {
  const fraction = fractionOf(text);
  if (!fraction) return undefined;
  const unit = 10n ** BigInt(scale);
  const size = (fraction.over * unit) / fraction.under;
  const units = fraction.isNegative ? -size : size;
  if (size * fraction.under !== fraction.over * unit || units < lowest || units > highest) return undefined;
  return `${units < 0n ? '-' : ''}${size / unit}.${String(size % unit).padStart(scale, '0')}`.replace(/\.?0*$/, '');
}

/** The nearest float, and the even one of two. It may not be infinite, nor zero unless the fraction is. */
function nearestFloat({ isNegative, over, under }: Fraction, bits: 32 | 64): number | undefined {
  const [digits, lowestPower, highestPower] = bits === 32 ? [24, -149, 104] : [53, -1074, 971];
  for (let power = Math.max(lowestPower, over.toString(2).length - under.toString(2).length - digits - 1); ; power++) {
    if (power > highestPower && over > 0n) return undefined;
    const [top, bottom] = power < 0 ? [over << BigInt(-power), under] : [over, under << BigInt(power)];
    const [whole, twiceRest] = [top / bottom, 2n * (top % bottom)];
    const rounded = twiceRest > bottom || (twiceRest === bottom && whole % 2n === 1n) ? whole + 1n : whole;
    if (rounded >= 1n << BigInt(digits)) continue;
    if (rounded === 0n && over > 0n) return undefined;
    // Each step is exact, which ** does not promise.
    let scaled = Number(rounded);
    for (let step = 0; step < Math.abs(power); step++) scaled *= power < 0 ? 0.5 : 2;
    return isNegative ? -scaled : scaled;
  }
}

function floatCell(text: string, bits: 32 | 64, isKey: boolean): string | undefined {
  if (text === 'NaN') return '7FF8000000000000';
  const fraction = fractionOf(text);
  const value = /^-?Infinity$/.test(text) ? Number(text) : fraction && nearestFloat(fraction, bits);
  if (value === undefined) return undefined;
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleBE(isKey && value === 0 ? 0 : value);
  return bytes.toString('hex').toUpperCase();
}

/** Epoch milliseconds, if the calendar has such a second. */
function epochOf(iso: string): number | undefined {
  const time = new Date(`${iso}Z`);
  return !Number.isNaN(time.getTime()) && time.toISOString().startsWith(iso) ? time.getTime() : undefined;
}

function isoWithin(epochMs: number | undefined, firstYear: number, lastYear: number): string | undefined {
  const time = new Date(epochMs ?? NaN);
  return time.getUTCFullYear() >= firstYear && time.getUTCFullYear() <= lastYear ? time.toISOString() : undefined;
}

function timestampCell(text: string, precision: number, instant: boolean, limits: Limits): string | undefined {
  const parts =
    /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(?::(\d\d)(?:\.(\d+))?)?(Z|([+-])([01]\d)(?::?([0-5]\d)(?::([0-5]\d))?)?)?$/.exec(text);
  if (!parts) return undefined;
  const [, date, minute, second = '00', fraction = '', zone, sign = '+', ...offset] = parts;
  const local = epochOf(`${date}T${minute}:${second}`);
  if (local === undefined || instant !== (zone !== undefined) || /[1-9]/.test(fraction.slice(precision))) return undefined;
  const ahead = Number(`${sign}1`) * offset.reduce((sum, part = '0') => 60 * sum + Number(part), 0);
  const utc = isoWithin(local - 1000 * ahead, limits.firstYear, precision === 9 ? limits.lastNanosecondYear : limits.lastYear);
  return utc && `${utc.slice(0, 19).replace('T', ' ')}.${fraction.slice(0, limits.secondDigits)}`.replace(/\.?0*$/, '');
}

function textCell(text: string, limits: Limits): string | undefined {
  if (Buffer.from(text).toString() !== text || (text.includes('\0') && !limits.nulInText)) return undefined;
  return text
    .replaceAll('\\', '\\\\')
    .replaceAll('\t', '\\t')
    .replaceAll('\n', '\\n')
    .replaceAll('\r', '\\r')
    .replaceAll('\0', '\\0');
}

function timeCell(text: string, precision: number, limits: Limits): string | undefined {
  return timestampCell(`2000-01-01 ${text}`, precision, false, limits)?.slice('2000-01-01 '.length);
}

function bytesCell(text: string, length = Infinity): string | undefined {
  const standard = text.replaceAll('-', '+').replaceAll('_', '/');
  const isBase64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]([AQgw](==)?|[A-Za-z0-9+/][AEIMQUYcgkosw048]=?))?$/.test(standard);
  const bytes = Buffer.from(standard, 'base64');
  return isBase64 && bytes.length <= length ? bytes.toString('base64') : undefined;
}

function jsonInside(text: string): Json | undefined {
  try {
    return Buffer.from(text).toString() === text ? parseJson(Buffer.from(text)) : undefined;
  } catch (error) {
    if (error instanceof Rejected) return undefined;
    throw error;
  }
}

function entriesOf(value: Json): Json[][] | undefined {
  // The parser has put U+FFFD for any bytes of a name that are not UTF-8.
  const key = (text: string): Json => ({ kind: 'string', text, bytes: Buffer.from(text.includes('\ufffd') ? [0xff] : []) });
  if (value.kind === 'object') return value.fields.map(([name, own]) => [key(name), own]);
  return value.kind === 'array' ? value.items.map((pair) => (pair.kind === 'array' ? pair.items : [])) : undefined;
}

function nestedCell(value: Json, type: NestedType, isKey: boolean, limits: Limits): string | undefined {
  function item(own: Json, ownType: ColumnType, isOwnKey = isKey): string | undefined {
    if (isNested(ownType) && own.kind === 'string') return undefined;
    const cell = plainCell(own, ownType, isOwnKey, limits);
    const isQuoted = own.kind !== 'null' && (ownType.kind === 'string' || ownType.kind === 'bytes');
    return isQuoted && cell !== undefined ? `"${cell.replaceAll('"', '\\"')}"` : cell;
  }
  const list = (items: (string | undefined)[]) => (items.includes(undefined) ? undefined : `[${items.join()}]`);
  if (type.kind === 'array') return value.kind === 'array' ? list(value.items.map((own) => item(own, type.item))) : undefined;
  if (type.kind === 'map') {
    const pairs = entriesOf(value);
    if (!pairs?.every((pair) => pair.length === 2)) return undefined;
    const cells = pairs.map(([key, own]) => [item(key, type.key, true), item(own, type.value)]);
    if (new Set(cells.map(([key]) => key)).size < cells.length) return undefined;
    return list(cells.sort((a, b) => Buffer.compare(Buffer.from(a.join()), Buffer.from(b.join()))).flat());
  }
  if (value.kind !== 'object') return undefined;
  if (value.fields.some(([name, own]) => own.kind !== 'null' && !type.fields.some((field) => field.name === name)))
    return undefined;
  return list(
    type.fields.map((field) => {
      const found = value.fields.filter(([name]) => name === field.name);
      return found.length > 1 ? undefined : item(found[0]?.[1] ?? { kind: 'null' }, field.type);
    }),
  );
}

export function plainCell(value: Json, type: ColumnType, isKey: boolean, limits: Limits): string | undefined {
  if (value.kind === 'null') return type.nullable ? '\\N' : undefined;
  if (value.kind === 'string' && !isUtf8(value.bytes)) return undefined;
  if (isNested(type)) {
    const json = value.kind === 'string' ? jsonInside(value.text) : value;
    return json && nestedCell(json, type, isKey, limits);
  }
  if (value.kind === 'array' || value.kind === 'object') return undefined;
  const { text } = value;
  switch (type.kind) {
    case 'string':
      return [...text].length > (type.length ?? Infinity) ? undefined : textCell(text, limits);
    case 'bytes':
      return value.kind === 'string' ? bytesCell(text, type.length) : undefined;
    case 'time':
      return timeCell(text, type.precision, limits);
    case 'interval':
      return type.unit === 'months'
        ? exactCell(text, 0, -(2n ** 31n), 2n ** 31n - 1n)
        : exactCell(text, 0, 1n - 10n ** 15n, 10n ** 15n - 1n);
    case 'boolean':
      return /^(true|1)$/i.test(text) ? 'true' : /^(false|0)$/i.test(text) ? 'false' : undefined;
    case 'integer':
      return exactCell(text, 0, -(2n ** BigInt(type.bits - 1)), 2n ** BigInt(type.bits - 1) - 1n);
    case 'decimal':
      return exactCell(text, type.scale, 1n - 10n ** BigInt(type.precision), 10n ** BigInt(type.precision) - 1n);
    case 'float':
      return floatCell(text, type.bits, isKey);
    case 'date':
      return /^\d{4}-\d\d-\d\d$/.test(text)
        ? isoWithin(epochOf(`${text}T00:00:00`), limits.firstYear, limits.lastYear)?.slice(0, 10)
        : undefined;
    case 'timestamp':
      return timestampCell(text, type.precision, type.instant, limits);
  }
}
