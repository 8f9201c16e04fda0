import { spellType } from '../../changelog/column-type.js';
import type { Column, Definition } from '../../changelog/pipeline.js';
import { parseType } from '../../changelog/type-parser.js';

/** A definition as the ledger keeps it. Types are in Flink's spelling, which no release can change. */
export type StoredDefinition = Omit<Definition, 'columns'> & {
  readonly columns: readonly (Omit<Column, 'type'> & { type: string })[];
};

export function storeDefinition({ input, format, changelog, sum, merging, key, columns, into }: Definition): string {
  const spelled = columns.map((column) => ({ ...column, type: spellType(column.type) }));
  return JSON.stringify({ input, format, changelog, sum, merging, key, columns: spelled, into } satisfies StoredDefinition);
}

export function loadDefinition(stored: StoredDefinition): Definition {
  return { ...stored, columns: stored.columns.map((column) => ({ ...column, type: parseType(column.type) })) };
}
