/** What the ledger knows of the events that audits have loaded. */
import type { Position, Positions } from '../changelog/messages.js';
import type { Engine } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Sql } from './postgres/postgres.js';

export interface Loaded {
  /** It is the job's side output. */
  readonly isLate: boolean;
  readonly engine: Engine;
  /** As SQL. */
  readonly table: string;
  /** These two are only ever compared. */
  readonly input: string;
  readonly columns: string;
  readonly origins: Positions;
  readonly positions: Positions;
  /** By the partition of the messages: the highest event time, or of a side output the highest offset that was logged. */
  readonly highest: ReadonlyMap<number, number>;
  /** The last one that was committed. */
  readonly step: number;
  readonly abandoned: readonly (readonly [first: number, last: number])[];
}

export interface Loads {
  readonly all: Loaded;
  readonly late?: Loaded;
}

type Stored = Omit<Loaded, 'origins' | 'positions' | 'highest'> &
  Record<'origins' | 'positions', [number, Position][]> & { highest: [number, number][] };

const json = (items: Iterable<unknown>): string => JSON.stringify([...items]);

export async function readLoads(sql: Sql, pipeline: string): Promise<Partial<Loads>> {
  const rows = await sql.query<Stored>(
    `SELECT is_late AS "isLate", engine, table_name AS table, input, columns, origins, positions, highest, step, abandoned
     FROM trueup.event_tables WHERE pipeline = $1`,
    [pipeline],
  );
  const loads = rows.map((it) => ({
    ...it,
    origins: new Map(it.origins),
    positions: new Map(it.positions),
    highest: new Map(it.highest),
  }));
  return { all: loads.find((it) => !it.isLate), late: loads.find((it) => it.isLate) };
}

export async function forgetLoaded(sql: Sql, { table }: Loaded): Promise<void> {
  await sql.query('DELETE FROM trueup.event_tables WHERE table_name = $1', [table]);
}

const OVERTAKEN = 'The events were loaded or reset by another process meanwhile. Audit again.';

export async function beginLoad(sql: Sql, pipeline: string, loaded: Loaded): Promise<void> {
  const { isLate, engine, table, input, columns, origins, highest } = loaded;
  const rows = await sql.query(
    `INSERT INTO trueup.event_tables (pipeline, is_late, engine, table_name, input, columns, origins, positions, highest)
     VALUES ($1, $2, $3, $4, $5, $6, $7::text::json, $7::text::json, $8::text::json) ON CONFLICT DO NOTHING RETURNING step`,
    [pipeline, isLate, engine, table, input, columns, json(origins), json(highest)],
  );
  if (rows.length === 0) throw new Refusal(OVERTAKEN);
}

/** The compare-and-set. It gives the last step that was tried. */
async function update(sql: Sql, { table, step }: Loaded, set: string, values: readonly (string | number)[]): Promise<number> {
  const rows = await sql.query<{ tried: number }>(
    `UPDATE trueup.event_tables SET ${set} WHERE table_name = $1 AND step = $2 RETURNING tried`,
    [table, step, ...values],
  );
  if (rows.length === 0) throw new Refusal(OVERTAKEN);
  return rows[0].tried;
}

/** A number that no try has had. It is above `seen` too, in case the ledger was restored from a backup. */
export function claimStep(sql: Sql, loaded: Loaded, seen: number): Promise<number> {
  return update(sql, loaded, 'tried = greatest(tried, $3) + 1', [seen]);
}

/** With no new step, only the positions move. */
export async function commitStep(
  sql: Sql,
  loaded: Loaded,
  { positions, highest }: Pick<Loaded, 'positions' | 'highest'>,
  step = loaded.step,
): Promise<Loaded> {
  const abandoned = step > loaded.step + 1 ? [...loaded.abandoned, [loaded.step + 1, step - 1] as const] : loaded.abandoned;
  const set = 'step = $3, positions = $4::text::json, abandoned = $5::text::json, highest = $6::text::json';
  await update(sql, loaded, set, [step, json(positions), json(abandoned), json(highest)]);
  return { ...loaded, positions, highest, step, abandoned };
}
