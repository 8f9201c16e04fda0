import type { Position, Positions } from '../../changelog/messages.js';
import { bigintArray, intArray, valueArray } from '../postgres/arrays.js';
import type { Postgres, Sql } from '../postgres/postgres.js';
import { contend, lockPipeline } from './lock.js';
import type { Entry } from './pipelines.js';

/** One partition's step in a batch. */
export interface Move {
  readonly from: number;
  readonly to: Position;
}

/** Takes a partition's next step into its move, which still begins where the first step did. */
export function extendMove(moves: Map<number, Move>, partition: number, { from, to }: Move): void {
  moves.set(partition, { from: moves.get(partition)?.from ?? from, to });
}

async function select(sql: Sql, { id }: Entry, columns: string): Promise<Positions> {
  const rows = await sql.query<Position & { partition: number }>(
    `SELECT partition, ${columns} FROM trueup.positions WHERE pipeline = $1 ORDER BY partition`,
    [id],
  );
  return new Map(rows.map(({ partition, ...position }) => [partition, position]));
}

export function readPositions(sql: Sql, entry: Entry): Promise<Positions> {
  return select(sql, entry, 'next_offset AS offset, mark');
}

/** Where the pipeline began in each partition. */
export function readOrigins(sql: Sql, entry: Entry): Promise<Positions> {
  return select(sql, entry, 'first_offset AS offset, first_mark AS mark');
}

/** Whether the table was made from all that the job has written since it last began with no state. */
export async function hasWholeHistory(sql: Sql, entry: Entry): Promise<boolean> {
  return entry.isRestart || [...(await readOrigins(sql, entry)).values()].every(({ offset }) => offset === 0);
}

function parameters(positions: Positions): Buffer[] {
  const all = [...positions.values()];
  const marks = all.map(({ mark }) => mark);
  return [intArray([...positions.keys()]), bigintArray(all.map(({ offset }) => offset)), valueArray('text', marks)];
}

/** Records where new partitions begin, unless another worker has added any since `knownCount` were seen. Needs the pipeline's lock. */
export async function insertOrigins(sql: Sql, { id }: Pick<Entry, 'id'>, knownCount: number, origins: Positions): Promise<void> {
  await sql.query(
    `INSERT INTO trueup.positions
     SELECT $1, p, o, m, o, m FROM unnest($3::int[], $4::bigint[], $5::text[]) AS new (p, o, m)
     WHERE (SELECT count(*) FROM trueup.positions WHERE pipeline = $1) = $2`,
    [id, knownCount, ...parameters(origins)],
  );
}

export function addPartitions(postgres: Postgres, entry: Entry, knownCount: number, origins: Positions): Promise<void> {
  return contend(postgres, entry.name, false, async (sql) => {
    await lockPipeline(sql, entry.name);
    await insertOrigins(sql, entry, knownCount, origins);
  });
}

/** The compare-and-set: false unless every partition stood where its move begins. */
export async function movePositions(sql: Sql, { id }: Entry, moves: ReadonlyMap<number, Move>): Promise<boolean> {
  const rows = [...moves].map(([partition, { from, to }]) => ({ p: partition, was: from, o: to.offset, m: to.mark }));
  const moved = await sql.query(
    `UPDATE trueup.positions SET next_offset = o, mark = m
     FROM json_to_recordset($2::text::json) AS move (p int, was bigint, o bigint, m text)
     WHERE pipeline = $1 AND partition = p AND next_offset = was
     RETURNING partition`,
    [id, JSON.stringify(rows)],
  );
  return moved.length === moves.size;
}
