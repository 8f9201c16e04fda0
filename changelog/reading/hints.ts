/** Names the `read` setting that would make a refused value good. Each is tried on the value, so none is named in vain. */
import { BadRecord, unlessBad } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import type { ScalarType } from '../column-type.js';
import { ARRAY, OBJECT, tokenText } from '../json/tokens.js';
import type { Column, Limits } from '../pipeline.js';
import { cellOfScalars, rendered, scalarCell, type Token } from './column-cell.js';
import { respellName } from './encodings.js';
import { isNumber } from './numbers.js';
import { FITS, suits, type Encoding, type Fit, type Reading } from './reading.js';
import { respellerFor } from './respell.js';

type Leave = Fit | 'zone';

/** The most drastic first, which is the order in which they are done without. */
const PURPOSES: Record<Leave, string> = {
  clamp: 'store the nearest value that fits',
  round: 'round it',
  'strip-nul': 'drop its NULs',
  zone: 'say whose clock it shows',
};
const EPOCHS: readonly Encoding[] = ['epoch-seconds', 'epoch-millis', 'epoch-micros', 'epoch-nanos'];
const DAY_COUNTS: readonly Encoding[] = ['epoch-days', 'common-era-days'];
const PLAUSIBLE_TIME = /^(?:19|20|21)\d\d-|^\d\d:/;

interface Refused {
  readonly type: ScalarType;
  readonly read: Reading;
  readonly limits: Limits;
  readonly token: Token;
}

interface Cure {
  readonly as: Encoding | undefined;
  readonly leaves: readonly Leave[];
  /** What another encoding makes of the value. */
  readonly value: string;
}

const fitsWith = ({ fit = [] }: Reading, leaves: readonly Leave[]): Fit[] =>
  FITS.filter((it) => fit.includes(it) || leaves.includes(it));

function tried({ type, read, limits, token }: Refused, as: Encoding | undefined, leaves: readonly Leave[]): Cure | undefined {
  const trial = { ...read, as: as ?? read.as, fit: fitsWith(read, leaves), ...(leaves.includes('zone') && { zone: 'UTC' }) };
  if (unlessBad(() => rendered(scalarCell(type, trial, false, limits), token)) === undefined) return undefined;
  return { as, leaves, value: (as && respellerFor(type, trial, limits)?.(token[0], token[1].u8, token[2], token[3])) ?? '' };
}

/** The least that must be set, with another encoding or with the one in force. Nothing that has been guessed at is clamped. */
function cureBy(refused: Refused, as?: Encoding): Cure | undefined {
  const { type, read } = refused;
  if (as && (as === read.as || !suits(as, type))) return undefined;
  const all = (Object.keys(PURPOSES) as Leave[]).filter(
    (leave) => suits(leave, type) && !(leave === 'zone' && read.zone) && !(leave === 'clamp' && as),
  );
  let cure = tried(refused, as, all);
  for (const leave of all)
    cure &&=
      tried(
        refused,
        as,
        cure.leaves.filter((other) => other !== leave),
      ) ?? cure;
  return cure && (as || cure.leaves.length > 0) ? cure : undefined;
}

/** Of the units that give a plausible year, the coarsest. */
function cureOfCount(refused: Refused): Cure | undefined {
  for (const as of [...(refused.type.kind === 'date' ? (['year-first', ...DAY_COUNTS] as const) : []), ...EPOCHS]) {
    const cure = cureBy(refused, as);
    if (cure && PLAUSIBLE_TIME.test(cure.value)) return cure;
  }
  return undefined;
}

/** The encodings in which text that is no number may be written. */
function candidatesFor(text: string, kind: number, type: ScalarType): Encoding[] {
  if (type.kind === 'string') return kind === ARRAY || kind === OBJECT ? ['json'] : [];
  if (kind === ARRAY) return ['byte-array'];
  if (kind === OBJECT) return ['base64-decimal'];
  if (/^[0\\]x/.test(text)) return ['hex'];
  if (type.kind === 'bytes') return ['base64', 'latin-1'];
  if (respellName(text) !== text) return ['decimal-point'];
  // A timestamp's Z is more likely meant, and its reason says to declare TIMESTAMP_LTZ.
  if (/^(?:\d{4}-|\d\d:).*Z$/.test(text)) return type.kind === 'timestamp' ? [] : ['isostring'];
  // Any word of four letters is base64.
  const mayBeBase64 = text.endsWith('=') || (type.kind === 'decimal' && !/^[A-Z]?[a-z]+$/.test(text));
  const orders = /^\d{4}/.test(text) ? (['year-first'] as const) : (['day-first', 'month-first'] as const);
  return [...orders, 'decimal-comma', 'decimal-point', ...(mayBeBase64 ? (['base64-decimal'] as const) : [])];
}

function curesOf(refused: Refused, text: string): (Cure | undefined)[] {
  const { type, read, token } = refused;
  const own = cureBy(refused);
  // A schema leaves no doubt about the encoding.
  if (read.implied?.[0] && !read.as) return [own];
  if (isNumber(text)) return [own && !own.leaves.includes('clamp') ? undefined : cureOfCount(refused), own];
  return own ? [own] : candidatesFor(text, token[0], type).map((as) => cureBy(refused, as));
}

function sentence(name: string, { type, read, token }: Refused, { as, leaves, value }: Cure): string {
  const fits = fitsWith(read, leaves);
  const settings = [
    as && `as: ${as}`,
    as === 'base64-decimal' && token[0] !== OBJECT && type.kind === 'decimal' && `the source's scale if it is not ${type.scale}`,
    leaves.includes('zone') && 'zone: UTC or a place such as Europe/Berlin',
    fits.length > (read.fit?.length ?? 0) && `fit: ${fits.length > 1 ? `[${fits.join(', ')}]` : fits[0]}`,
  ];
  const meant = type.kind === 'bytes' ? 'If that is how its bytes are written' : `If it means ${value.slice(0, 60)}`;
  const opening =
    as === 'json' ? 'To keep its JSON as text' : as ? meant : `To ${leaves.map((leave) => PURPOSES[leave]).join(' and ')}`;
  return `${opening}, set ${settings.filter(Boolean).join(' and ')} under read.${name}`;
}

function scalarHint(name: string, refused: Refused, isWhole: boolean): string | undefined {
  const [kind, from, start, end] = refused.token;
  const text = tokenText(from.u8, kind, start, end);
  const cures = curesOf(refused, text).filter((cure) => cure !== undefined);
  const sentences = cures.map((cure) => sentence(name, refused, cure));
  const mayWantField = kind === OBJECT && isWhole && cures.every(({ as }) => as === 'json');
  if (mayWantField) sentences.push(`To take one of its fields, set path under read.${name}`);
  if (sentences.length > 0) return sentences.join('. ');
  if (refused.type.kind === 'decimal' && respellName(text) === 'NaN') return 'Only FLOAT and DOUBLE hold NaN';
  const isTime = refused.type.kind === 'date' || refused.type.kind === 'timestamp';
  return isTime && /^\d\d?[./-]\d\d?[./-]\d\d(?!\d)/.test(text)
    ? 'A year of two digits has no century: write all four'
    : undefined;
}

/** For a value that its column's cell has refused: sentences that name the fix, with no last full stop. */
export function hintFor(
  column: Column,
  kind: number,
  from: Bytes,
  start: number,
  end: number,
  limits: Limits,
): string | undefined {
  let hint: string | undefined;
  // Reading the value again finds which of its scalars was refused.
  const cell = cellOfScalars(column, (type, read, isMapKey) => {
    const own = scalarCell(type, read, false, limits);
    const render = (...token: Token): string => {
      const text = unlessBad(() => rendered(own, token));
      if (text !== undefined) return text;
      if (!isMapKey) hint = scalarHint(column.name, { type, read, limits, token }, type === column.type);
      throw new BadRecord();
    };
    return { ...own, render };
  });
  unlessBad(() => rendered(cell, [kind, from, start, end]));
  return hint;
}
