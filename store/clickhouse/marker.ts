/** The marker names the last block that the table has. It fences every insert, and shows a ledger that has gone back. */
import type { Entry } from '../ledger/pipelines.js';
import { hasIdentity } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { namesOf } from './layout.js';
import { literal } from './quote.js';

export interface Mark {
  readonly pipeline: string;
  readonly batch: number;
  readonly block: string;
}

/** The latest mark of each pipeline that has claimed the table. There should be just one. */
export function readMarks(clickhouse: ClickHouse, address: Entry['address']): Promise<Mark[]> {
  return clickhouse.query(
    `SELECT pipeline, batch, block FROM ${namesOf(address).marker} ORDER BY batch DESC LIMIT 1 BY pipeline`,
  );
}

function standsAt({ address, uid }: Entry, block: string): string {
  return `(SELECT count() > 0 AND countIf(pipeline != ${literal(uid)}) = 0 AND argMax(block, batch) = ${literal(block)}
    FROM ${namesOf(address).marker})`;
}

/** Whether the table is the pipeline's own, and its last block is `previous`. */
function isInPlace(entry: Entry, previous: string): string {
  return `ifNull(${standsAt(entry, previous)} AND ${hasIdentity(entry.address, entry.identity)}, 0)`;
}

/** A condition that throws unless the table is in place for the block after `previous`. */
export function fence(entry: Entry, previous: string): string {
  return `NOT throwIf(NOT ${isInPlace(entry, previous)}, 'fenced')`;
}

/** TRUNCATE takes no condition, so one that came late would take later rows. This one is settled before the mutation is queued. */
export function fencedDeletion(entry: Entry, previous: string, which = 'true'): string {
  return `ALTER TABLE ${namesOf(entry.address).table} DELETE WHERE ${isInPlace(entry, previous)} AND ${which}
    SETTINGS allow_nondeterministic_mutations = 1, mutations_execute_subqueries_on_initiator = 1`;
}

export async function firstMark(clickhouse: ClickHouse, { address, uid }: Entry): Promise<void> {
  await clickhouse.query(`INSERT INTO ${namesOf(address).marker} (pipeline, batch, block) SELECT ${literal(uid)}, 0, ''`);
}

/** Does nothing unless the marker stands at `previous`. */
export async function moveMark(
  clickhouse: ClickHouse,
  entry: Entry,
  { batch, id, previous }: { batch: number; id: string; previous: string },
): Promise<void> {
  await clickhouse.query(
    `INSERT INTO ${namesOf(entry.address).marker} (pipeline, batch, block)
     SELECT ${literal(entry.uid)}, ${batch}, ${literal(id)} WHERE ${standsAt(entry, previous)}`,
  );
}
