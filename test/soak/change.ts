import type { Row } from './sinks.js';

/** What one record says. A record with neither row is a bad one. */
export interface Change {
  before?: Row;
  after?: Row;
  key: string | null;
  value: string | null;
  /** Modulo the topic's partitions, where it goes. */
  spread: number;
}

const keyOf = ({ id, region, starts, ends }: Row) => JSON.stringify({ id, region, starts, ends });

export function debezium(before: Row | undefined, after: Row | undefined, spread: number): Change {
  const op = before && after ? 'u' : after ? 'c' : 'd';
  const value = JSON.stringify({ before: before ?? null, after: after ?? null, op });
  return { before, after, key: keyOf((after ?? before) as Row), value, spread };
}
