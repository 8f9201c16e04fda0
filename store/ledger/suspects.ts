/** The keys that an audit is waiting on. They are kept here and not in memory, since they may be all the keys there are. */
import type { Counts } from '../../changelog/row.js';
import { intArray, valueArray } from '../postgres/arrays.js';
import { pages } from '../postgres/cursor.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** A key on which the job may be wrong, or may only be behind. Rows have a cell for every column. */
export interface Suspect {
  readonly bucket: number;
  readonly key: string;
  /** Its rows, as far as the audit has read. */
  changelog: Counts;
  /** The rows of its correction, while that is in force. */
  correction?: Counts;
  /** Each value that the source has shown for it, the latest last. None if there is no source. */
  readonly shown: Counts[];
  hasMoved: boolean;
  /** The fold does not know it in full, so `changelog` began as what the table has. */
  readonly isUnsure: boolean;
}

type Pairs = [row: string, count: number][];
type State = [changelog: Pairs, correction: Pairs | null, shown: Pairs[], hasMoved: boolean, isUnsure: boolean];
type Stored = Pick<Suspect, 'bucket' | 'key'> & { readonly state: string };

const hashOf = (key: string): string => `md5(${key})::uuid`;
const HASHES = `ARRAY(SELECT ${hashOf('unnest($2::text[])')})`;
const OF_PIPELINE = 'SELECT bucket, key_text AS key, state FROM trueup.suspects WHERE pipeline = $1';

function stateOf({ changelog, correction, shown, hasMoved, isUnsure }: Suspect): string {
  const state: State = [[...changelog], correction ? [...correction] : null, shown.map((it) => [...it]), hasMoved, isUnsure];
  return JSON.stringify(state);
}

function load({ bucket, key, state }: Stored): Suspect {
  const [changelog, correction, shown, hasMoved, isUnsure] = JSON.parse(state) as State;
  return {
    bucket,
    key,
    changelog: new Map(changelog),
    correction: correction ? new Map(correction) : undefined,
    shown: shown.map((it) => new Map(it)),
    hasMoved,
    isUnsure,
  };
}

const keysOf = (suspects: readonly Suspect[]): Buffer =>
  valueArray(
    'text',
    suspects.map(({ key }) => key),
  );

export async function putSuspects(sql: Sql, { id }: Entry, suspects: readonly Suspect[]): Promise<void> {
  if (suspects.length === 0) return;
  await sql.query(
    `INSERT INTO trueup.suspects (pipeline, bucket, key_hash, key_text, state)
     SELECT $1, bucket, ${hashOf('key')}, key, state FROM unnest($2::int[], $3::text[], $4::text[]) AS given (bucket, key, state)
     ON CONFLICT (pipeline, key_hash) DO UPDATE SET state = excluded.state`,
    [id, intArray(suspects.map(({ bucket }) => bucket)), keysOf(suspects), valueArray('text', suspects.map(stateOf))],
  );
}

export async function clearSuspects(sql: Sql, { id }: Entry, keys: readonly string[]): Promise<void> {
  if (keys.length === 0) return;
  await sql.query(`DELETE FROM trueup.suspects WHERE pipeline = $1 AND key_hash = ANY (${HASHES})`, [
    id,
    valueArray('text', keys),
  ]);
}

export async function forgetSuspects(sql: Sql, { id }: Entry): Promise<void> {
  await sql.query('DELETE FROM trueup.suspects WHERE pipeline = $1', [id]);
}

export async function suspectsAmong(sql: Sql, { id }: Entry, keys: readonly string[]): Promise<Suspect[]> {
  return (await sql.query<Stored>(`${OF_PIPELINE} AND key_hash = ANY (${HASHES})`, [id, valueArray('text', keys)])).map(load);
}

export async function suspectBuckets(sql: Sql, { id }: Entry): Promise<number[]> {
  const rows = await sql.query<{ bucket: number }>('SELECT DISTINCT bucket FROM trueup.suspects WHERE pipeline = $1', [id]);
  return rows.map(({ bucket }) => bucket);
}

/** In the order of their buckets, as they were when the reading began. It needs a transaction. */
export async function* allSuspects(sql: Sql, { id }: Entry): AsyncGenerator<Suspect[]> {
  for await (const page of pages<Stored>(sql, `${OF_PIPELINE} ORDER BY bucket`, [id])) yield page.map(load);
}

/** Counts one more audit against each of these keys. */
export async function noteUnsettled(sql: Sql, { id }: Entry, run: number, suspects: readonly Suspect[]): Promise<void> {
  if (suspects.length === 0) return;
  await sql.query(
    `INSERT INTO trueup.unsettled_keys AS u (pipeline, key_hash, audits, run) SELECT $1, ${hashOf('unnest($2::text[])')}, 1, $3
     ON CONFLICT (pipeline, key_hash) DO UPDATE SET audits = u.audits + 1, run = excluded.run`,
    [id, keysOf(suspects), run],
  );
}

/** Forgets the keys that were not unsettled in this run, and counts those that have been in at least so many running. */
export async function endUnsettled(sql: Sql, { id }: Entry, run: number, audits: number): Promise<number> {
  const [{ count }] = await sql.query<{ count: number }>(
    `WITH settled AS (DELETE FROM trueup.unsettled_keys WHERE pipeline = $1 AND run <> $2)
     SELECT count(*) FROM trueup.unsettled_keys WHERE pipeline = $1 AND run = $2 AND audits >= $3`,
    [id, run, audits],
  );
  return count;
}
