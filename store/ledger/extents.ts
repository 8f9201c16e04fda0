/** Finds units of sessions by where they lie. */
import type { Extent } from '../../changelog/extent.js';
import { valueArray } from '../postgres/arrays.js';
import type { Parameter } from '../postgres/postgres.js';

/** What follows FROM, for the extents that `extentArrays` gives as the parameters 2 to 4. */
export const GIVEN = 'unnest($2::uuid[], $3::text[], $4::text[]) AS given (group_hash, starts, ends)';
export const EXTENT = `replace(group_hash::text, '-', '') AS group, starts AS start, ends AS end`;

export function extentArrays(extents: readonly Extent[]): Parameter[] {
  const edges = (['start', 'end'] as const).map((edge) => extents.map((it) => it[edge]));
  return [`{${extents.map(({ group }) => group).join()}}`, ...edges.map((it) => valueArray('text', it))];
}

/**
 * A query for the rows of the pipeline `$1` whose unit overlaps or touches a given extent. A group's units lie apart, so the search ends
 * with the first that reaches the extent's end, and does not go through all that come later.
 */
export function overlapping(table: string, isIndexed = 'true'): string {
  const ofGroup = `${table} WHERE pipeline = $1 AND group_hash = given.group_hash AND ${isIndexed}`;
  return `SELECT found.* FROM ${GIVEN}, LATERAL (SELECT ctid AS tid, * FROM ${ofGroup} AND starts <= given.ends
    AND ends BETWEEN given.starts AND coalesce((SELECT min(ends) FROM ${ofGroup} AND ends >= given.ends), given.ends) OFFSET 0) found`;
}
