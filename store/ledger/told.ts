/** What each pipeline's webhook knows. */
import type { Sql } from '../postgres/postgres.js';

export interface Told {
  readonly run: number;
  readonly verdict: string;
}

export async function readTold(sql: Sql, pipeline: string): Promise<Told | undefined> {
  return (await sql.query<Told>('SELECT run, verdict FROM trueup.told_verdicts WHERE pipeline = $1', [pipeline]))[0];
}

export async function saveTold(sql: Sql, pipeline: string, { run, verdict }: Told): Promise<void> {
  await sql.query(
    'INSERT INTO trueup.told_verdicts VALUES ($1, $2, $3) ON CONFLICT (pipeline) DO UPDATE SET run = $2, verdict = $3',
    [pipeline, run, verdict],
  );
}
