/** A text format's values are known by their places, which an added column changes. */
import type { Format, TextFormatOptions } from '../format.js';
import type { Column } from '../pipeline.js';
import { pathOf } from '../reading/reading.js';

/** `earlier` holds the orders that the pipeline had before it gained columns, so that an older job's lines stay readable. */
export type Orders = TextFormatOptions & { readonly earlier?: readonly (readonly string[])[] };

/** The format that follows `stored` when the configuration has `wanted`. */
export function nextFormat(stored: Format, wanted: Format): Format {
  if (!('order' in stored && 'order' in wanted) || stored.type !== wanted.type) return wanted;
  const earlier = ordersOf(stored).filter((order) => order.length < wanted.order.length);
  const next: Orders = { ...wanted, ...(earlier.length > 0 && { earlier }) };
  return next;
}

/** The present order, and then the shorter ones. */
export const ordersOf = ({ order, earlier = [] }: Orders): (readonly string[])[] => [order, ...earlier];

/** What a header or a named row calls a column. */
export const fieldName = (column: Column): string => pathOf(column).join('.');
