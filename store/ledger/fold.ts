/**
 * The auditor's own account of a changelog, kept between audits. It is summed by Postgres from decoded changes, and owes nothing
 * to the connector's netting or rules.
 */
import { hasFirings } from '../../changelog/key-state.js';
import type { Definition } from '../../changelog/pipeline.js';
import type { Counts } from '../../changelog/row.js';
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import { addDeltas, FIRING_COLUMNS } from './fold-deltas.js';
import { givenChanges, recordFields, type Input } from './fold-input.js';
import { addMerging } from './fold-merges.js';
import { hashesNear, WINDOW_COLUMNS, windowFields } from './fold-reach.js';
import { foldRows, KEY_HASHES, storedUnder } from './fold-rows.js';
import { addCounts, keepLatest } from './fold-states.js';
import { openUpkeep, touchSummary } from './fold-summary.js';
import { foldTable, type Entry } from './pipelines.js';

function ownColumns(definition: Definition): string[] {
  if (definition.changelog === 'retract') return ['count bigint NOT NULL', 'PRIMARY KEY (key_hash, id)'];
  return [
    'partition integer, record_offset bigint NOT NULL, record_time_ms bigint NOT NULL, arrival bigint NOT NULL',
    'is_partial boolean NOT NULL',
    ...(hasFirings(definition) ? [FIRING_COLUMNS] : []),
    ...(definition.merging ? [WINDOW_COLUMNS] : []),
    'PRIMARY KEY (key_hash, id, partition)',
  ];
}

/** Starts the fold if it has not been, and gives a position to each partition that has none. */
export async function openFold(sql: Sql, { id, definition }: Entry): Promise<void> {
  await sql.query(
    `CREATE TABLE IF NOT EXISTS ${foldTable(id)} (key_hash integer, id bytea, key_text text COLLATE "C" NOT NULL,
       row_text text COLLATE "C", width integer NOT NULL, ${ownColumns(definition).join()})`,
  );
  if (definition.merging) await sql.query(`CREATE INDEX IF NOT EXISTS fold_${id}_reach ON ${foldTable(id)} USING gist (reach)`);
  await sql.query(
    `INSERT INTO trueup.fold_positions (pipeline, partition, next_offset, mark)
     SELECT pipeline, partition, first_offset, first_mark FROM trueup.positions WHERE pipeline = $1 ON CONFLICT DO NOTHING`,
    [id],
  );
}

/** What came after the letters that the fold has met is no longer known. */
export async function forgetLetters(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('DELETE FROM trueup.fold_letters WHERE letter IN (SELECT id FROM trueup.dead_letters WHERE pipeline = $1)', [
    id,
  ]);
}

export async function emptyFold(sql: Sql, entry: Entry): Promise<void> {
  await touchSummary(sql, entry, {});
  await sql.query(`DELETE FROM ${foldTable(entry.id)}`);
}

export async function forgetFold(sql: Sql, entry: Entry): Promise<void> {
  const { id } = entry;
  await touchSummary(sql, entry, {});
  await forgetLetters(sql, entry);
  await sql.query(`DROP TABLE IF EXISTS ${foldTable(id)}`);
  await sql.query('DELETE FROM trueup.fold_positions WHERE pipeline = $1', [id]);
}

/** A seed is rows as they stand, so its sessions do not merge. */
export async function addToFold(sql: Sql, entry: Entry, input: Input, { isSeed } = { isSeed: false }): Promise<void> {
  const [{ definition }, { changes }, table] = [entry, input, foldTable(entry.id)];
  if (changes.count === 0) return;
  const isRetract = definition.changelog === 'retract';
  const keys = definition.merging ? Array.from({ length: changes.count }, (_, i) => changes.keyText(i)) : [];
  const window = windowFields(definition, keys);
  const given = givenChanges(changes, isRetract ? [] : [...recordFields(input), ...window]);
  const upkeep = await openUpkeep(sql, entry, hashesNear(entry, given.parameters[0], window));
  if (isRetract) {
    await addCounts(sql, table, given);
    await upkeep?.count(1, given.from, given.parameters);
  } else {
    await upkeep?.count(-1, upkeep.touched);
    if (!hasFirings(definition)) await keepLatest(sql, table, given);
    else if (definition.merging && !isSeed) await addMerging(sql, entry, given);
    else await addDeltas(sql, entry, given, changes.weights.subarray(0, changes.count).includes(-1));
    await upkeep?.count(1, upkeep.touched);
  }
  await upkeep?.save();
}

/** The rows of those of these keys that have any, with a cell for every column. */
export async function foldRowsOf(sql: Sql, entry: Entry, keys: readonly string[]): Promise<Map<string, Counts>> {
  const rows = await sql.query<{ key: string; row: string; count: number }>(
    `SELECT key_text AS key, row_text AS row, count FROM (${foldRows(entry.definition, storedUnder(entry, KEY_HASHES))}) fold`,
    [valueArray('text', keys)],
  );
  // Other keys may have the same hashes.
  const [wanted, byKey] = [new Set(keys), new Map<string, Counts>()];
  for (const { key, row, count } of rows) {
    if (wanted.has(key)) byKey.set(key, (byKey.get(key) ?? new Map<string, number>()).set(row, count));
  }
  return byKey;
}
