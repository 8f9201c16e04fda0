/** Folds firings that merge with nothing. */
import type { Definition } from '../../changelog/pipeline.js';
import type { Sql } from '../postgres/postgres.js';
import { idOf, RECORD, type Given } from './fold-input.js';
import { WINDOW } from './fold-reach.js';
import { eachSum, plus, sumsIn, UNKNOWN } from './fold-sums.js';
import { foldTable, type Entry } from './pipelines.js';

/** Stamps order a key's records in different partitions, as LATEST_FIRST does. */
export const stampOf = (row: string): string => `ARRAY[${row}.record_time_ms, ${row}.arrival, ${row}.partition]`;

/** The `record_offset` of a key that has had only tombstones in its partition. */
export const NEVER_FIRED = -1;

/** The columns that a fold of firings has beyond an upsert's. `first_stamp` is of the earliest firing that `sums` counts. */
export const FIRING_COLUMNS = 'sums numeric[], first_stamp bigint[], removed_offset bigint, removed_stamp bigint[]';

const LAST = ['row_text', 'width', ...RECORD];
const keyColumns = ({ merging }: Definition): string[] => ['key_hash', 'id', 'key_text', 'partition', ...(merging ? WINDOW : [])];

/** Those of `firingsFrom` that stay as they are when firings are summed. */
export const lastColumns = (definition: Definition): string[] => [...keyColumns(definition), ...LAST];

/** What follows FROM: the changes, each with its key's `id`, its `stamp` and its own `sums`. */
export function firingsFrom(definition: Definition, { from }: Given): string {
  return `(SELECT *, ${idOf('key_text')} AS id, ${stampOf('change')} AS stamp, ${sumsIn(definition, 'row_text')} AS sums
    FROM ${from} OFFSET 0) firing`;
}

/** The stamp of the key's last tombstone in the other partitions, if it has one. */
function removedElsewhere({ id }: Entry, row: string): string {
  return `(SELECT max(removed_stamp) FROM ${foldTable(id)}
    WHERE key_hash = ${row}.key_hash AND id = ${row}.id AND partition <> ${row}.partition)`;
}

/** `from` has at most one firing for each key and partition. Its `stamp` is that of the earliest that it stands for. */
export function addition({ id, definition }: Entry, from: string): string {
  const columns = [...lastColumns(definition), 'sums'].join();
  return `INSERT INTO ${foldTable(id)} AS f (${columns}, first_stamp) SELECT ${columns}, stamp FROM ${from}
    ON CONFLICT (key_hash, id, partition) DO UPDATE SET ${LAST.map((it) => `${it} = excluded.${it}`).join()},
      sums = ${plus(definition, 'f.sums', 'excluded.sums')}, first_stamp = least(f.first_stamp, excluded.first_stamp)`;
}

/**
 * The statements for tombstones, of which `from` has at most one for each key and partition. Another partition loses what it had
 * before the tombstone. If it has deltas from both before and after, their sum cannot be taken apart again, and is unknown.
 */
export function removal(entry: Entry, from: string, firedOffset = String(NEVER_FIRED)): string[] {
  const { definition } = entry;
  const [table, columns] = [foldTable(entry.id), [...keyColumns(definition), 'width', 'record_time_ms', 'arrival', 'is_partial']];
  const removed = removedElsewhere(entry, 'f');
  return [
    `INSERT INTO ${table} AS f (${columns.join()}, record_offset, removed_offset, removed_stamp)
     SELECT ${columns.join()}, ${firedOffset}, record_offset, stamp FROM ${from}
     ON CONFLICT (key_hash, id, partition) DO UPDATE SET row_text = NULL, sums = NULL, first_stamp = NULL,
       record_offset = greatest(f.record_offset, excluded.record_offset),
       removed_offset = excluded.removed_offset, removed_stamp = greatest(f.removed_stamp, excluded.removed_stamp)`,
    `UPDATE ${table} f SET (row_text, sums, first_stamp) =
       (SELECT f.row_text, ${eachSum(definition, () => UNKNOWN)}, f.first_stamp WHERE ${stampOf('f')} > ${removed})
     WHERE ctid = ANY (ARRAY(SELECT tid FROM (SELECT key_hash AS hash, id AS own FROM ${from}) removed,
         LATERAL (SELECT ctid AS tid FROM ${table} WHERE key_hash = hash AND id = own AND row_text IS NOT NULL OFFSET 0) found))
       AND first_stamp < ${removed}`,
  ];
}

export async function addDeltas(sql: Sql, entry: Entry, given: Given, hasTombstones: boolean): Promise<void> {
  const { definition } = entry;
  const firings = firingsFrom(definition, given);
  const lastOf = (totals: string, from: string): string =>
    `(SELECT DISTINCT ON (key_hash, id, partition) ${lastColumns(definition).join()}, ${totals} FROM ${from}
      WINDOW own AS (PARTITION BY key_hash, id, partition ORDER BY place DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
      ORDER BY key_hash, id, partition, place DESC) last`;

  const tombstones = lastOf('max(stamp) OVER own AS stamp', `${firings} WHERE count < 0`);
  for (const statement of hasTombstones ? removal(entry, tombstones) : []) await sql.query(statement, given.parameters);

  const counting = `(SELECT *, bool_or(count < 0) OVER (PARTITION BY key_hash, id, partition ORDER BY place DESC) AS is_removed
    FROM ${firings}) delta WHERE NOT is_removed AND coalesce(stamp > ${removedElsewhere(entry, 'delta')}, true)`;
  const totals = `${eachSum(definition, (s) => `sum(sums${s}) OVER own`)} AS sums, min(stamp) OVER own AS stamp`;
  await sql.query(addition(entry, lastOf(totals, counting)), given.parameters);
}
