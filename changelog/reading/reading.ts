/** What the bytes of a column do not say, and the user or a message's schema does. The ledger keeps the user's as it is here. */
import type { ScalarType } from '../column-type.js';

export const ENCODINGS = [
  'epoch-days',
  'common-era-days',
  'epoch-seconds',
  'epoch-millis',
  'epoch-micros',
  'epoch-nanos',
  'day-first',
  'month-first',
  'year-first',
  'isostring',
  'decimal-comma',
  'decimal-point',
  'base64-decimal',
  'base64-bits',
  'base64',
  'latin-1',
  'hex',
  'byte-array',
  'windows-1252',
  'json',
] as const;
export type Encoding = (typeof ENCODINGS)[number];

export const FITS = ['round', 'clamp', 'strip-nul'] as const;
export type Fit = (typeof FITS)[number];

export const MAX_SCALE = 1000;

/** What a message's schema says of one scalar. */
export interface Implied {
  /** A `duration` is a count of a millisecond's parts, with `scale` digits to a millisecond. */
  readonly as?: Encoding | 'structured' | 'duration';
  readonly scale?: number;
  /** How many bits a `base64-bits` has. Debezium leaves out leading zero bytes. */
  readonly bits?: number;
  /** The count was taken off a clock, and is no instant. */
  readonly isLocal?: true;
  /** The column cannot hold such a value. This is the reason, with what to declare. */
  readonly misfit?: string;
}

export interface Reading {
  /** In a TIME column the epoch is midnight. */
  readonly as?: Encoding;
  /** Of a base64-decimal, if it is not the column's. */
  readonly scale?: number;
  /** The fields that lead from the row to the value, if it is not under the column's name. */
  readonly path?: readonly string[];
  /** Where a time that is written with no zone was read off the clock. */
  readonly zone?: string;
  /** The user's leave to alter a value that does not fit. */
  readonly fit?: readonly Fit[];
  /** Never the user's. One entry for each of the type's `scalarsIn`. */
  readonly implied?: readonly (Implied | undefined)[];
}

/** The fields that lead from the row to a column's value. */
export const pathOf = ({ name, read }: { readonly name: string; readonly read?: Reading }): readonly string[] =>
  read?.path ?? [name];

const DATES = ['date', 'timestamp'] as const;
const TIMES = [...DATES, 'time'] as const;
const NUMBERS = ['integer', 'decimal', 'float'] as const;

const SUITED_KINDS: Record<Encoding | Fit, readonly ScalarType['kind'][]> = {
  'epoch-days': DATES,
  'common-era-days': DATES,
  'epoch-seconds': TIMES,
  'epoch-millis': TIMES,
  'epoch-micros': TIMES,
  'epoch-nanos': TIMES,
  'day-first': DATES,
  'month-first': DATES,
  'year-first': DATES,
  isostring: TIMES,
  'decimal-comma': NUMBERS,
  'decimal-point': NUMBERS,
  'base64-decimal': [...NUMBERS, 'string', 'boolean'],
  'base64-bits': ['integer', 'decimal', 'boolean', 'bytes'],
  base64: ['bytes'],
  'latin-1': ['bytes'],
  hex: ['bytes', 'integer', 'decimal'],
  'byte-array': ['bytes'],
  'windows-1252': ['string'],
  json: ['string'],
  round: ['integer', 'decimal', 'interval', 'time', 'timestamp'],
  clamp: [...NUMBERS, ...DATES, 'string'],
  'strip-nul': ['string'],
};

/** Whether an encoding, a fit or a zone does anything for a type. */
export function suits(setting: Encoding | Fit | 'zone', type: ScalarType): boolean {
  if (setting === 'zone') return type.kind === 'timestamp' && type.instant;
  if (setting === 'clamp' && type.kind === 'string') return type.length !== undefined;
  return SUITED_KINDS[setting].includes(type.kind);
}

/** Whether a value may mean something else than it spells, so that it must go through `columnCell` and never verbatim. */
export function isRespelled(read: Reading | undefined): read is Reading {
  return (read?.as ?? read?.zone ?? read?.fit ?? read?.implied) !== undefined;
}
