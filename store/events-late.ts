/** What is asked of the marks of loaded events. Rows are equal where their hashes are, so NULLs and nested values need no care. */
import type { Period } from '../changelog/bounds.js';
import { UNBOUNDED_MS } from '../changelog/lateness.js';
import type { Column } from '../changelog/pipeline.js';
import type { Loaded, Loads } from './events-ledger.js';
import { columnList, committed, MARKS } from './events-table.js';
import type { Stores } from './stores.js';

const { hash: HASH, time: TIME, seen: SEEN } = MARKS;

/** Windows of one length. One of them starts at `originMs`. */
export interface Grid {
  readonly sizeMs: number;
  readonly slideMs: number;
  readonly originMs: number;
}

/** The two cells of each row, as text. It may take any time. */
async function pairs(stores: Stores, { engine }: Loaded, [a, b]: readonly [string, string], rest: string): Promise<string[][]> {
  if (engine === 'postgres') {
    const postgres = await stores.postgres();
    const rows = await postgres.transaction({ isPatient: true }, (sql) =>
      sql.query<{ a: string; b: string }>(`SELECT (${a})::text AS a, (${b})::text AS b ${rest}`),
    );
    return rows.map((row) => [row.a, row.b]);
  }
  const pages: string[][] = [];
  for await (const lines of (await stores.clickhouse()).lines(`SELECT ${a}, ${b} ${rest}`)) pages.push(lines);
  return pages.flat().map((line) => line.split('\t'));
}

const hashesOf = (loaded: Loaded): string => `(SELECT ${HASH} FROM ${committed(loaded)})`;

/** Of the events that equal one of the side output's, those that are late or those that are not. The last to come are the late ones. */
function twins(list: string, all: Loaded, late: Loaded, areLate: boolean): string {
  return `SELECT ${list} FROM (
      SELECT ${list}, ${HASH}, row_number() OVER (PARTITION BY ${HASH} ORDER BY ${SEEN} DESC) AS _trueup_copy
      FROM ${committed(all)} AND ${HASH} IN ${hashesOf(late)}
    ) AS _trueup_twins ${all.engine === 'postgres' ? 'JOIN' : 'ALL INNER JOIN'} (
      SELECT ${HASH}, count(*) AS _trueup_copies FROM ${committed(late)} GROUP BY ${HASH}
    ) AS _trueup_late USING (${HASH}) WHERE _trueup_copy ${areLate ? '<=' : '>'} _trueup_copies`;
}

/** The query for the events less one equal row for each of the side output's. */
export function selectInTime(columns: readonly Column[], all: Loaded, late: Loaded): string {
  const list = columnList(all.engine, columns);
  // Postgres would read the side output again for each event, once NOT IN outgrew its memory.
  const hasNoTwin =
    all.engine === 'postgres'
      ? `NOT EXISTS (SELECT FROM ${late.table} late WHERE late.${HASH} = ${all.table}.${HASH})`
      : `${HASH} NOT IN ${hashesOf(late)}`;
  return `SELECT ${list} FROM ${committed(all)} AND ${hasNoTwin} UNION ALL ${twins(list, all, late, false)}`;
}

/** How many late events leave out no row. Before `period` the events may have been pruned. */
export async function countStrays(stores: Stores, all: Loaded, late: Loaded, period?: Period): Promise<number> {
  const within = period ? `AND ${TIME} >= ${period.fromMs} AND ${TIME} < ${period.toMs}` : '';
  const [[, count]] = await pairs(
    stores,
    all,
    ['0', 'coalesce(sum(excess), 0)'],
    `FROM (
      SELECT sum(sign) AS excess FROM (
        SELECT ${HASH}, 1 AS sign FROM ${committed(late)} ${within}
        UNION ALL SELECT ${HASH}, -1 AS sign FROM ${committed(all)} AND ${HASH} IN ${hashesOf(late)}
      ) AS signed GROUP BY ${HASH}
    ) AS summed WHERE excess > 0`,
  );
  return Number(count);
}

/** For each of these hashes that an event has, the highest time that its partition had shown. Of equal events the last was the late one. */
export async function seenTimes(stores: Stores, all: Loaded, hashes: readonly string[]): Promise<Map<string, number>> {
  const list = all.engine === 'postgres' ? `SELECT unnest('{${hashes.join()}}'::bigint[])` : hashes.join();
  const rest = `FROM ${committed(all)} AND ${TIME} IS NOT NULL AND ${HASH} IN (${list}) GROUP BY ${HASH}`;
  return new Map((await pairs(stores, all, [HASH, `max(${SEEN})`], rest)).map(([hash, ms]) => [hash, Number(ms)]));
}

/** Each map has a count for the upper edge of a bucket. */
export interface EventCounts {
  readonly events: ReadonlyMap<number, number>;
  readonly sideOutput?: { readonly counts: ReadonlyMap<number, number>; readonly noEstimate: number };
}

/** Those with a time go by how far they came past the end of their last window, or with no grid past their own time. */
export async function countByLateness(
  stores: Stores,
  { all, late }: Loads,
  edges: readonly number[],
  grid?: Grid,
): Promise<EventCounts> {
  const toEnd = grid
    ? `${grid.sizeMs} - ((${TIME} - (${grid.originMs})) % ${grid.slideMs} + ${grid.slideMs}) % ${grid.slideMs}`
    : // An event that came in order is late for no session.
      `CASE WHEN ${SEEN} = ${TIME} THEN 1 ELSE 0 END`;
  const bucket = `CASE ${edges.map((edge) => `WHEN _trueup_ms < ${edge} THEN ${edge}`).join(' ')} ELSE ${UNBOUNDED_MS} END`;
  async function count(events: string): Promise<Map<number, number>> {
    const rest = `FROM (
      SELECT ${bucket} AS under FROM (SELECT ${SEEN} - ${TIME} - (${toEnd}) AS _trueup_ms FROM ${events} AND ${TIME} IS NOT NULL) AS timed
    ) AS bucketed GROUP BY under ORDER BY under`;
    return new Map((await pairs(stores, all, ['under', 'count(*)'], rest)).map(([under, n]) => [Number(under), Number(n)]));
  }
  const events = await count(committed(all));
  if (!late) return { events };
  // Not from the audit log, which keeps what an earlier audit.late or window.size gave.
  const counts = await count(`(${twins(`${TIME}, ${SEEN}`, all, late, true)}) AS dropped WHERE true`);
  const [[, total]] = await pairs(stores, late, ['0', 'count(*)'], `FROM ${committed(late)}`);
  return { events, sideOutput: { counts, noEstimate: [...counts.values()].reduce((rest, n) => rest - n, Number(total)) } };
}
