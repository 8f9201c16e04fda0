import { bigintArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';
import type { Mendable } from './wrong-keys.js';

/** Takes wrong keys off the list, and gives the numbers of those that were still on it. */
export async function claimWrongKeys(
  sql: Sql,
  { id }: Entry,
  { run, cause }: { run: number; cause: Mendable },
  numbers: readonly number[],
): Promise<Set<number>> {
  const rows = await sql.query<{ number: number }>(
    'DELETE FROM trueup.wrong_keys WHERE (pipeline, run, cause) = ($1, $2, $3) AND number = ANY ($4::bigint[]) RETURNING number',
    [id, run, cause, bigintArray(numbers)],
  );
  return new Set(rows.map(({ number }) => number));
}
