/** The keys that the latest audit found wrong, and that a repair can mend. All of them, where the audit log has only the first. */
import type { Counts } from '../../changelog/row.js';
import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

export type Mendable = 'sink' | 'job' | 'late';

/** Rows have a cell for every column. A key that is the sink's fault has none, since it is mended from the fold. */
export interface WrongKey {
  readonly key: string;
  /** The key's rows in the changelog, when it was found wrong. */
  readonly changelog: Counts;
  /** What the source had for it. */
  readonly source: Counts;
}

/** Takes an audit's keys as they are found, and stores them some at a time. */
export interface WrongKeyWriter {
  add(cause: Mendable, wrong: WrongKey): void;
  /** Stores what has been added, if that is enough for a statement or `isLast`. */
  flush(sql: Sql, isLast?: boolean): Promise<void>;
}

const PAGE_CHARACTERS = 1 << 20;

const textOf = (counts: Counts): string => (counts.size > 0 ? JSON.stringify([...counts]) : '');
const countsOf = (text: string | null): Counts => new Map(text === null ? [] : (JSON.parse(text) as [string, number][]));

export function wrongKeyWriter({ id }: Entry, run: number): WrongKeyWriter {
  let columns: string[][] = [[], [], [], []];
  let [stored, characters] = [0, 0];
  return {
    add(cause, { key, changelog, source }) {
      [cause, key, textOf(changelog), textOf(source)].forEach((text, c) => {
        columns[c].push(text);
        characters += text.length + 4;
      });
    },
    async flush(sql, isLast) {
      if (characters < (isLast ? 1 : PAGE_CHARACTERS)) return;
      await sql.query(
        `INSERT INTO trueup.wrong_keys (pipeline, run, number, cause, key_text, changelog, source)
         SELECT $1, $2, $3 + place, cause, key, nullif(changelog, ''), nullif(source, '')
         FROM unnest($4::text[], $5::text[], $6::text[], $7::text[]) WITH ORDINALITY AS wrong (cause, key, changelog, source, place)`,
        [id, run, stored, ...columns.map((column) => valueArray('text', column))],
      );
      stored += columns[0].length;
      [columns, characters] = [[[], [], [], []], 0];
    },
  };
}

/** Drops the keys of earlier runs. */
export async function forgetWrongKeys(sql: Sql, { id }: Entry, before: number): Promise<void> {
  await sql.query('DELETE FROM trueup.wrong_keys WHERE pipeline = $1 AND run < $2', [id, before]);
}

export async function countWrongKeys(sql: Sql, { id }: Entry, run: number): Promise<Record<Mendable, number>> {
  const [counts] = await sql.query<Record<Mendable, number>>(
    `SELECT count(*) FILTER (WHERE cause = 'sink') AS sink, count(*) FILTER (WHERE cause = 'job') AS job,
       count(*) FILTER (WHERE cause = 'late') AS late
     FROM trueup.wrong_keys WHERE pipeline = $1 AND run = $2`,
    [id, run],
  );
  return counts;
}

/** The first of those whose number is above `after`. */
export async function readWrongKeys(
  sql: Sql,
  { id }: Entry,
  { run, cause, after, limit }: { run: number; cause: Mendable; after: number; limit: number },
): Promise<(WrongKey & { readonly number: number })[]> {
  const rows = await sql.query<{ number: number; key: string; changelog: string | null; source: string | null }>(
    `SELECT number, key_text AS key, changelog, source FROM trueup.wrong_keys
     WHERE pipeline = $1 AND run = $2 AND cause = $3 AND number > $4 ORDER BY number LIMIT $5`,
    [id, run, cause, after, limit],
  );
  return rows.map((row) => ({ ...row, changelog: countsOf(row.changelog), source: countsOf(row.source) }));
}
