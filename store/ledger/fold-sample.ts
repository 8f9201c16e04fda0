import type { Bound } from '../../changelog/bounds.js';
import { NULL_CELL } from '../../changelog/row.js';
import type { Postgres } from '../postgres/postgres.js';
import { cellOrSum } from './fold-sums.js';
import { foldTable, type Entry } from './pipelines.js';

const SAMPLE_ROWS = 1000;
/** A sampled cell that is longer is cut, one character after this. */
export const LONGEST_CELL = 100;

/** For some places in a row, the cells that a fair sample of rows has there. */
export type Sample = ReadonlyMap<number, readonly string[]>;

/** `rows` is about how many the fold has within the bounds. If that is far too few, the sample is still fair, and only slower. */
export async function sampleFold(
  postgres: Postgres,
  { id, definition }: Entry,
  places: readonly number[],
  bounds: readonly Bound[],
  rows: number,
): Promise<Sample> {
  // A row has no cells for the NULLs at its end.
  const cell = (place: number): string => `coalesce((string_to_array(row_text, E'\\t'))[${place + 1}], $2)`;
  const conditions = bounds.map(
    ({ place, keepsNull }, b) =>
      `CASE ${cell(place)} WHEN $2 THEN ${keepsNull}
       ELSE ${cell(place)} >= $${3 + 2 * b} AND coalesce(${cell(place)} < $${4 + 2 * b}, true) END`,
  );
  const found = await postgres.transaction({ isPatient: true }, (sql) =>
    sql.query<{ cells: string[] }>(
      `SELECT to_json(ARRAY[${places.map((place) => `left(${cellOrSum(definition, place, cell(place))}, ${LONGEST_CELL + 1})`).join(', ')}]) AS cells
       FROM ${foldTable(id)} TABLESAMPLE BERNOULLI ($1) WHERE ${['row_text IS NOT NULL', ...conditions].join(' AND ')}
       ORDER BY random() LIMIT ${SAMPLE_ROWS}`,
      [
        Math.min(100, (100 * SAMPLE_ROWS) / Math.max(rows, 1)),
        NULL_CELL,
        ...bounds.flatMap(({ from, before }) => [from, before ?? null]),
      ],
    ),
  );
  return new Map(places.map((place, p) => [place, found.map(({ cells }) => cells[p])]));
}
