/**
 * The live sessions of a pipeline under `merging`. In order of their starts alone, any earlier session might reach as far as a
 * firing. So they are indexed by scale first: among sessions of about one length, only the last few that start before it can.
 */
import { keyRows } from '../../changelog/changes.js';
import type { Partitions } from '../../changelog/merging.js';
import { hashRows } from '../../changelog/row-hash.js';
import type { Span } from '../../changelog/window.js';
import { bigintArray, hashArray, intArray, valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

const SCALE_BITS = 4;
/** A BIGINT edge may be anything. Those beyond this count as equal here, which only makes a search find more. */
const FARTHEST_MS = 2 ** 51;
const LARGEST_SCALE = 13;

type Stretch = Pick<Span, 'group' | 'startMs' | 'endMs'>;

const clamped = (ms: number): number => Math.max(-FARTHEST_MS, Math.min(ms, FARTHEST_MS));

function scaleOf({ startMs, endMs }: Stretch): number {
  let scale = 0;
  while (2 ** (scale * SCALE_BITS) < clamped(endMs) - clamped(startMs)) scale++;
  return scale;
}

function hashesOf(element: 'int8' | 'uuid', texts: readonly string[]): Buffer {
  const { changes, picks } = keyRows(texts, 0);
  return hashArray(element, hashRows(changes, 'row'), picks);
}

/** The parameters for `group_hash`, `start_ms` and `end_ms`. */
function stretchArrays(stretches: readonly Stretch[]): Buffer[] {
  const groups = stretches.map(({ group }) => group);
  const edges = (['startMs', 'endMs'] as const).map((edge) => bigintArray(stretches.map((it) => clamped(it[edge]))));
  return [hashesOf('int8', groups), ...edges];
}

/** Windows that overlap are searched for as one, or a session that grows with each record would be read once for each. */
function joined(spans: Iterable<Stretch>): Stretch[] {
  const all: Stretch[] = [];
  const last = new Map<string, { -readonly [Part in keyof Stretch]: Stretch[Part] }>();
  for (const { group, startMs, endMs } of [...spans].sort((a, b) => a.startMs - b.startMs)) {
    const before = last.get(group);
    if (before && startMs <= before.endMs) before.endMs = Math.max(before.endMs, endMs);
    else {
      const stretch = { group, startMs, endMs };
      last.set(group, stretch);
      all.push(stretch);
    }
  }
  return all;
}

/** One look-up for each stretch and each scale that is in use, whatever the statistics say. */
const NEAR = `WITH used AS MATERIALIZED (
    SELECT size, 1::bigint << (size * ${SCALE_BITS}) AS reach_ms FROM generate_series(0, ${LARGEST_SCALE}) size,
      LATERAL (SELECT FROM trueup.sessions WHERE pipeline = $1 AND scale = size ORDER BY group_hash LIMIT 1) one)
  SELECT key_text AS key, partition FROM used, unnest($2::bigint[], $3::bigint[], $4::bigint[]) AS wanted (hash, from_ms, to_ms),
    LATERAL (SELECT key_text, partition FROM trueup.sessions WHERE pipeline = $1 AND scale = size AND group_hash = hash
      AND start_ms BETWEEN from_ms - reach_ms AND to_ms AND end_ms >= from_ms OFFSET 0) found`;

/** Stages a search for the live sessions that overlap or touch any of these. It may find others too. */
export function sessionsNear({ id }: Entry, spans: Iterable<Span>): (sql: Sql) => Promise<Partitions> {
  const arrays = stretchArrays(joined(spans));
  return async (sql) => {
    const rows = await sql.query<{ key: string; partition: number }>(NEAR, [id, ...arrays]);
    return new Map(rows.map(({ key, partition }) => [key, partition]));
  };
}

const GIVEN = '$2::integer[], $3::bigint[], $4::bigint[], $5::bigint[], $6::uuid[]';

/** Sets or removes each of the keys that has a span. */
export async function writeSessions(sql: Sql, { id }: Entry, keys: Partitions, spans: ReadonlyMap<string, Span>): Promise<void> {
  const all = [...keys].flatMap(([key, partition]) => {
    const span = spans.get(key);
    return span ? [{ key, partition, span }] : [];
  });
  const identities = (some: typeof all): Buffer[] => [
    intArray(some.map(({ span }) => scaleOf(span))),
    ...stretchArrays(some.map(({ span }) => span)),
    hashesOf(
      'uuid',
      some.map(({ key }) => key),
    ),
  ];
  const [removed, live] = [all.filter((it) => it.partition === undefined), all.filter((it) => it.partition !== undefined)];
  if (removed.length > 0) {
    await sql.query(
      `DELETE FROM trueup.sessions WHERE ctid = ANY (ARRAY(SELECT tid FROM unnest(${GIVEN}) AS wanted (size, hash, from_ms, to_ms, id),
         LATERAL (SELECT ctid AS tid FROM trueup.sessions
           WHERE (pipeline, scale, group_hash, start_ms, end_ms, key_hash) = ($1, size, hash, from_ms, to_ms, id) OFFSET 0) found))`,
      [id, ...identities(removed)],
    );
  }
  if (live.length === 0) return;
  await sql.query(
    `INSERT INTO trueup.sessions SELECT $1, * FROM unnest(${GIVEN}, $7::integer[], $8::text[])
     ON CONFLICT (pipeline, scale, group_hash, start_ms, end_ms, key_hash) DO UPDATE SET partition = excluded.partition`,
    [
      id,
      ...identities(live),
      intArray(live.map(({ partition = 0 }) => partition)),
      valueArray(
        'text',
        live.map(({ key }) => key),
      ),
    ],
  );
}
