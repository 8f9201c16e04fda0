/** What the ledger knows of the events that audits have loaded. */
import type { Position, Positions } from '../changelog/messages.js';
import type { Engine } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Sql } from './postgres/postgres.js';

export interface Loaded {
  readonly engine: Engine;
  /** As SQL. */
  readonly table: string;
  /** These two are only ever compared. */
  readonly input: string;
  readonly columns: string;
  readonly origins: Positions;
  readonly positions: Positions;
  /** The last one that was committed. */
  readonly step: number;
  readonly abandoned: readonly (readonly [first: number, last: number])[];
}

type Stored = Omit<Loaded, 'origins' | 'positions'> & Record<'origins' | 'positions', [number, Position][]>;

const json = (items: Iterable<unknown>): string => JSON.stringify([...items]);

export async function readLoaded(sql: Sql, pipeline: string): Promise<Loaded | undefined> {
  const rows = await sql.query<Stored>(
    `SELECT engine, table_name AS table, input, columns, origins, positions, step, abandoned
     FROM trueup.event_tables WHERE pipeline = $1`,
    [pipeline],
  );
  return rows.map((row) => ({ ...row, origins: new Map(row.origins), positions: new Map(row.positions) })).at(0);
}

export async function forgetLoaded(sql: Sql, pipeline: string): Promise<void> {
  await sql.query('DELETE FROM trueup.event_tables WHERE pipeline = $1', [pipeline]);
}

/** Takes the place of whatever was loaded. */
export async function beginLoad(sql: Sql, pipeline: string, { engine, table, input, columns, origins }: Loaded): Promise<void> {
  await forgetLoaded(sql, pipeline);
  await sql.query(
    `INSERT INTO trueup.event_tables (pipeline, engine, table_name, input, columns, origins, positions)
     VALUES ($1, $2, $3, $4, $5, $6::text::json, $6::text::json)`,
    [pipeline, engine, table, input, columns, json(origins)],
  );
}

/** The compare-and-set. It gives the last step that was tried. */
async function update(sql: Sql, { table, step }: Loaded, set: string, values: readonly (string | number)[]): Promise<number> {
  const rows = await sql.query<{ tried: number }>(
    `UPDATE trueup.event_tables SET ${set} WHERE table_name = $1 AND step = $2 RETURNING tried`,
    [table, step, ...values],
  );
  if (rows.length === 0) throw new Refusal('The events were loaded or reset by another process meanwhile. Audit again.');
  return rows[0].tried;
}

/** A number that no try has had. It is above `seen` too, in case the ledger was restored from a backup. */
export function claimStep(sql: Sql, loaded: Loaded, seen: number): Promise<number> {
  return update(sql, loaded, 'tried = greatest(tried, $3) + 1', [seen]);
}

/** With no new step, only the positions move. */
export async function commitStep(sql: Sql, loaded: Loaded, positions: Positions, step = loaded.step): Promise<Loaded> {
  const abandoned = step > loaded.step + 1 ? [...loaded.abandoned, [loaded.step + 1, step - 1] as const] : loaded.abandoned;
  const set = 'step = $3, positions = $4::text::json, abandoned = $5::text::json';
  await update(sql, loaded, set, [step, json(positions), json(abandoned)]);
  return { ...loaded, positions, step, abandoned };
}
