/** What the bytes of a column do not say, and the user or a message's schema does. The ledger keeps it as it is here. */

export const ENCODINGS = [
  'epoch-days',
  'epoch-seconds',
  'epoch-millis',
  'epoch-micros',
  'epoch-nanos',
  'base64-decimal',
  'latin-1',
  'hex',
  'decimal-comma',
  'decimal-point',
  'day-first',
  'month-first',
] as const;

export const FITS = ['round', 'clamp', 'strip-nul'] as const;

export interface Reading {
  /** In a TIME column the epoch is midnight. */
  readonly as?: (typeof ENCODINGS)[number];
  /** Of a base64-decimal, if it is not the column's. */
  readonly scale?: number;
  /** The fields that lead from the row to the value, if it is not under the column's name. */
  readonly path?: readonly string[];
  /** Where a time that is written with no zone was read off the clock. */
  readonly zone?: string;
  /** The user's leave to alter a value that does not fit. */
  readonly fit?: readonly (typeof FITS)[number][];
}
