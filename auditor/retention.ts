/** Rows that the user's TTL or job may have removed are left out of every side of an audit. */
import { rowColumns, type Definition, type Retention } from '../changelog/pipeline.js';
import type { Counts } from '../changelog/row.js';
import type { Since } from '../store/relation.js';

const YEAR_ONE_MS = -62_135_596_800_000;

/** The rows that must still be there. A column that the table has yet to gain is NULL in them all, and NULL never expires. */
export function keptSince(definition: Definition, retention: Retention | undefined): Since | undefined {
  const place = rowColumns(definition).findIndex(({ name }) => name === retention?.column);
  if (!retention || place < 0) return undefined;
  const time = new Date(Math.max(Date.now() - retention.keepMs, YEAR_ONE_MS));
  return { place, cell: time.toISOString().replace('T', ' ').slice(0, -1) };
}

/** The same object, if none of the rows has expired. */
export function keptRows(counts: Counts, since: Since | undefined): Counts {
  if (!since) return counts;
  const kept = [...counts].filter(([row]) => row.split('\t', since.place + 1)[since.place] >= since.cell);
  return kept.length === counts.size ? counts : new Map(kept);
}
