/** From a column's values to a type that also has room for those to come. */
import { MAX_NESTING } from '../type-parser.js';
import { respellDate, respellNumber } from '../reading/spellings.js';
import type { DraftColumn, Typing } from './draft.js';

/** A JsonTree is one. `text` is a scalar of a format that does not tell numbers from strings. */
export type Value =
  | { readonly kind: 'null' | 'boolean' | 'number' | 'string' | 'text'; readonly text: string }
  | { readonly kind: 'array'; readonly items: readonly Value[] }
  | { readonly kind: 'object' | 'map'; readonly fields: readonly (readonly [string, Value])[] };

const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
const NOT_FINITE = /^(?:NaN|-?Infinity)$/;
/** Java writes a double as 1.0E15 and a decimal as 1E+15. */
const AS_DOUBLE = /e|\.\d+E\d|^-0\.0$/;
const MOMENT = /^\d{4}-\d\d-\d\d(?:[T ](\d\d:\d\d)(?::\d\d(?:\.(\d{1,9}))?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
const CLOCK = /^(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.(\d{1,9}))?)?$/;
const MAX_DIGITS = 38;
const DOUBLE_DIGITS = 17;
const MAX_ROW_FIELDS = 200;

const most = (counts: readonly number[]): number => counts.reduce((a, b) => Math.max(a, b), 0);
const plain = (type: string): Typing => ({ type, guess: '' });

export const rowType = (fields: readonly DraftColumn[]): string =>
  `ROW<${fields.map(({ name, type }) => `\`${name.replaceAll('`', '``')}\` ${type}`).join(', ')}>`;

function digitsOf(text: string): { whole: number; scale: number; significant: number } {
  const [, whole, fraction = '', exponent = '0'] = NUMBER.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  const significant = digits.replace(/0+$/, '').length;
  const point = digits.length - fraction.length + Number(exponent);
  return significant === 0 ? { whole: 0, scale: 0, significant } : { whole: point, scale: significant - point, significant };
}

function wholeType(texts: readonly string[]): Typing | undefined {
  if (!texts.every((text) => /^-?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text))) return undefined;
  const unit = { 13: 'millis', 16: 'micros' }[texts[0].length];
  const isTime = unit && texts.every((text) => text.length === texts[0].length && text < '3');
  return { type: 'BIGINT', guess: isTime ? `if it is a time, use TIMESTAMP_LTZ(6) and read it as: epoch-${unit}` : '' };
}

function numberType(texts: readonly string[]): Typing {
  const finite = texts.filter((text) => NUMBER.test(text));
  const digits = finite.map(digitsOf);
  const [whole, scale, significant] = (['whole', 'scale', 'significant'] as const).map((part) =>
    most(digits.map((it) => it[part])),
  );
  const hasLongTails =
    scale > 9 &&
    significant >= DOUBLE_DIGITS - 2 &&
    finite.every((it) => it.includes('E') || Number(it).toString() === it.replace(/\.0$/, ''));
  const mustFloat = finite.length < texts.length || whole + scale > MAX_DIGITS;
  if (significant <= DOUBLE_DIGITS && (mustFloat || hasLongTails || finite.some((text) => AS_DOUBLE.test(text))))
    return plain('DOUBLE');
  if (mustFloat) return { type: 'STRING', guess: 'numbers with more digits than a DECIMAL or a DOUBLE holds' };
  // Below 38 digits, it can still be widened on both sides of the point.
  const roomy =
    scale <= 6 && whole <= 17 ? 'DECIMAL(29,9)' : `DECIMAL(38,${Math.max(scale, Math.min(18, MAX_DIGITS - whole - 3))})`;
  return (
    wholeType(texts) ?? {
      type: roomy,
      guess: `the most digits seen are ${whole} before the point and ${scale} after it`,
    }
  );
}

function timeType(texts: readonly string[]): Typing | undefined {
  const precisionOf = (fractions: (string | undefined)[]): number => (most(fractions.map((it) => it?.length ?? 0)) > 6 ? 9 : 6);
  if (texts.every((text) => CLOCK.test(text))) return plain(`TIME(${precisionOf(texts.map((text) => CLOCK.exec(text)?.[1]))})`);
  if (!texts.every((text) => MOMENT.test(text))) return undefined;
  const parts = texts.map((text) => MOMENT.exec(text) ?? []);
  if (parts.every(([, clock]) => !clock)) return plain('DATE');
  const zoned = parts.filter(([, , , zone]) => zone).length;
  if (zoned > 0 && zoned < parts.length) return undefined;
  return plain(`TIMESTAMP${zoned > 0 ? '_LTZ' : ''}(${precisionOf(parts.map(([, , fraction]) => fraction))})`);
}

/** As a spreadsheet writes them. */
function respelledType(texts: readonly string[]): Typing | undefined {
  const readings = <As extends Typing['as']>(
    all: As[],
    respell: (text: string, as: As) => string | undefined,
  ): [As, string[]][] =>
    all.flatMap((as) => (texts.every((text) => respell(text, as)) ? [[as, texts.map((text) => respell(text, as) ?? '')]] : []));
  const numbers = readings(['decimal-comma', 'decimal-point'], (text, as) =>
    /^[+-]?0\d|^\+/.test(text) ? undefined : respellNumber(text, as === 'decimal-comma' ? ',' : '.'),
  );
  const ways = [...numbers, ...readings(['day-first', 'month-first', 'year-first'], respellDate)];
  if (ways.length === 0) return undefined;
  if (ways.length > 1)
    return { type: 'STRING', guess: `for a type of its own, read it as: ${ways.map(([as]) => as).join(' or ')}` };
  const [[as, spelt]] = ways;
  const typing = numbers.length > 0 ? numberType(spelt) : timeType(spelt);
  return typing && { ...typing, as };
}

function scalarType(values: readonly (Value & { text: string })[]): Typing {
  const texts = [...new Set(values.map(({ text }) => text))];
  const areAll = (...kinds: Value['kind'][]): boolean => values.every(({ kind }) => kinds.includes(kind));
  const isNumber = ({ kind, text }: Value & { text: string }): boolean =>
    NOT_FINITE.test(text) || (kind !== 'string' && NUMBER.test(text));
  if (areAll('boolean', 'text') && texts.every((text) => /^(?:true|false)$/i.test(text))) return plain('BOOLEAN');
  if (values.every(isNumber)) return numberType(texts);
  if (!areAll('string', 'text')) return { type: 'STRING', guess: 'its values are of several types' };
  return timeType(texts) ?? (areAll('text') ? respelledType(texts) : undefined) ?? plain('STRING');
}

/** The values of each field, in the order in which the fields first came. */
function byField(rows: readonly Value[]): Map<string, Value[]> {
  const fields = new Map<string, Value[]>();
  for (const [name, value] of rows.flatMap((row) => ('fields' in row ? row.fields : []))) {
    const values = fields.get(name) ?? [];
    values.push(value);
    fields.set(name, values);
  }
  return fields;
}

/** A ROW is written with all its fields, so objects whose fields differ are taken for a MAP. */
function objectType(objects: readonly Value[], depth: number): Typing {
  const fields = byField(objects);
  const all = [...fields.values()].flat();
  const isRegular = [...fields.values()].every(({ length }) => length === objects.length);
  const areAlike = new Set(all.map(({ kind }) => kind).filter((kind) => kind !== 'null')).size <= 1;
  const canBeRow =
    fields.size > 0 && fields.size <= MAX_ROW_FIELDS && [...fields.keys()].every((name) => /^[^\p{Cc}\p{Cs}]+$/u.test(name));
  if (objects[0].kind === 'map' || !canBeRow || (!isRegular && areAlike)) return plain(`MAP<STRING, ${innerType(all, depth)}>`);
  const type = rowType([...fields].map(([name, values]) => ({ name, type: innerType(values, depth) })));
  return { type, guess: areAlike ? 'a MAP if its fields may vary' : '' };
}

function innerType(values: readonly Value[], depth: number): string {
  const { type, as } = typeOf(values, depth + 1);
  return as ? 'STRING' : type;
}

export function typeOf(all: readonly Value[], depth = 0): Typing {
  const values = all.filter(({ kind }) => kind !== 'null');
  if (values.length === 0) return { type: 'STRING', guess: 'it was always null' };
  // The odd value of another shape is a bad record, and no reason to give the column up.
  const [objects, arrays] = [values.filter((value) => 'fields' in value), values.filter((value) => 'items' in value)];
  const scalars = values.filter((value) => 'text' in value);
  if (depth >= MAX_NESTING || scalars.length >= Math.max(objects.length, arrays.length)) return scalarType(scalars);
  if (objects.length >= arrays.length) return objectType(objects, depth);
  const items = arrays.flatMap((array) => array.items);
  return plain(`ARRAY<${innerType(items, depth)}>`);
}

export const columnsOf = (rows: readonly Value[]): DraftColumn[] =>
  [...byField(rows)].map(([name, values]) => ({ name, ...typeOf(values) }));
