/** How far a fold has read. */
import type { Position } from '../../changelog/messages.js';
import { Refusal } from '../../runtime/faults.js';
import { bigintArray, intArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';
import type { Move } from './positions.js';

export interface FoldPosition extends Position {
  /** No unread record is older than this, unless it is older than the fold. */
  readonly behindMs: number;
  /** Records were removed before the fold read them, so it is in doubt until it gets to this offset. */
  readonly doubtfulUntil: number;
}

export async function readFoldPositions(sql: Sql, { id }: Entry): Promise<Map<number, FoldPosition>> {
  const rows = await sql.query<FoldPosition & { partition: number }>(
    `SELECT partition, next_offset AS offset, mark, doubtful_until AS "doubtfulUntil",
       (extract(epoch FROM clock_timestamp() - caught_up_at) * 1000)::bigint AS "behindMs"
     FROM trueup.fold_positions WHERE pipeline = $1`,
    [id],
  );
  return new Map(rows.map(({ partition, ...position }) => [partition, position]));
}

/** A compare-and-set, as the connector's is: an audit that has lost its turn along with a connection must not fold anything twice. */
export async function moveFold(
  sql: Sql,
  { id }: Entry,
  partition: number,
  { from, to }: Move,
  doubtfulUntil: number,
): Promise<void> {
  const moved = await sql.query(
    `UPDATE trueup.fold_positions SET next_offset = $4, mark = $5, doubtful_until = greatest(doubtful_until, $6),
       whole_from = CASE WHEN $6 > 0 THEN $4 ELSE whole_from END
     WHERE pipeline = $1 AND partition = $2 AND next_offset = $3 RETURNING partition`,
    [id, partition, from, to.offset, to.mark, doubtfulUntil],
  );
  if (moved.length === 0) throw overtaken();
}

export function overtaken(): Refusal {
  return new Refusal('Another audit of this pipeline has overtaken this one. Audit it again.');
}

/** `agoMs` ago the partitions ended at these offsets. The fold is caught up to that time once it gets there, now or in a later audit. */
export async function noteEnds(sql: Sql, { id }: Entry, ends: ReadonlyMap<number, number>, agoMs: number): Promise<void> {
  await sql.query(
    `UPDATE trueup.fold_positions SET seen_end = new_end, seen_at = new_at,
       caught_up_at = greatest(caught_up_at, CASE WHEN next_offset >= new_end THEN new_at ELSE seen_at END)
     FROM unnest($2::int[], $3::bigint[]) AS given (p, new_end), (SELECT clock_timestamp() - $4::float8 * interval '1 ms' AS new_at) survey
     WHERE pipeline = $1 AND partition = p AND next_offset >= least(seen_end, new_end)`,
    [id, intArray([...ends.keys()]), bigintArray([...ends.values()]), agoMs],
  );
}
