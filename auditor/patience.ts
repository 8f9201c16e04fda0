/** Waits to see on which suspects the job was only behind. */
import type { KeyPattern } from '../changelog/formats/images.js';
import type { Positions } from '../changelog/messages.js';
import { pause } from '../runtime/retry.js';
import type { Source } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import { clearSuspects, putSuspects, type Suspect } from '../store/ledger/suspects.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Docket } from './docket.js';
import { follow, type Follower } from './follow.js';
import { blameLate } from './late-keys.js';
import type { Recomputation } from './recomputation.js';
import { suspectsBeside } from './suspect-sides.js';
import { agrees, show, type Terms } from './suspect.js';

/** The source's query may be costly, so it rests for so many times as long as it ran, and is asked only so often. */
const REST_FACTOR = 9;
const MOST_LOOKS = 64;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 500];

export interface Wait {
  readonly postgres: Postgres;
  readonly entry: Entry;
  readonly input: Source;
  readonly recomputation?: Recomputation;
  readonly terms: Terms;
  readonly docket: Docket;
  readonly signal: AbortSignal;
}

/** The look at the cut, and how many suspects it left. */
export interface FirstLook {
  readonly positions: Positions;
  readonly count: number;
  readonly tookMs: number;
}

export interface Waited {
  /** How many have neither cleared nor been ruled on. */
  readonly left: number;
  /** Why those that are left cannot be judged, if so. A clause that ends in what to do. */
  readonly doubt?: string;
  /** The keys of the records that could not be read meanwhile. */
  readonly rejected: readonly KeyPattern[];
}

/** The longer that it has lasted, the less often it looks. */
async function linger(began: number, signal: AbortSignal): Promise<void> {
  await pause(Math.min(SHORTEST_PAUSE_MS + (performance.now() - began) / 4, LONGEST_PAUSE_MS), signal);
  signal.throwIfAborted();
}

/** Gives the connector so long to reach what is now the input's end. A job's result that is not in the table clears nobody. */
export async function connectorDoubt(
  { input, signal }: Pick<Wait, 'input' | 'signal'>,
  positions: () => Promise<Positions>,
  patienceMs: number,
): Promise<string | undefined> {
  const began = performance.now();
  const { partitions } = await input.survey(await positions());
  for (;;) {
    const now = await positions();
    if ([...partitions].every(([p, { start, end }]) => end <= (now.get(p) ?? start).offset)) return undefined;
    if (performance.now() - began >= patienceMs)
      return `${input.name} has records that were not in the table yet. Audit again once the pipeline has caught up`;
    await linger(began, signal);
  }
}

/** Says how many it cleared. */
async function lookAgain(sql: Sql, { entry, terms, signal }: Wait, follower: Follower, source: Relation): Promise<number> {
  let count = 0;
  for await (const page of suspectsBeside(sql, entry, source)) {
    signal.throwIfAborted();
    const bounds = terms.bounds();
    const [moved, cleared]: [Suspect[], string[]] = [[], []];
    for (const [suspect, rows] of page) {
      const isNews = show(terms, bounds, suspect, rows);
      if (agrees(terms, bounds, suspect) && !follower.mayBeInGap(suspect.key)) cleared.push(suspect.key);
      else if (isNews) moved.push(suspect);
    }
    await putSuspects(sql, entry, moved);
    await clearSuspects(sql, entry, cleared);
    count += cleared.length;
  }
  return count;
}

/** Returns once all have cleared or are put down to late events, or both sides have been read again after the whole patience. */
export async function waitOut(wait: Wait, first: FirstLook, patienceMs: number): Promise<Waited> {
  const { postgres, entry, input, recomputation, terms, signal } = wait;
  const { positions, count } = first;
  const began = performance.now();
  const doubt = await connectorDoubt(wait, () => readPositions(postgres, entry), patienceMs);
  if (doubt) return { left: count, doubt, rejected: [] };

  const follower = follow(postgres, entry, input, positions, terms, signal);
  const { rejected } = follower;
  const restAfter = (tookMs: number): number => performance.now() + Math.max(patienceMs / MOST_LOOKS, REST_FACTOR * tookMs);
  let [left, nextLook] = [count, restAfter(first.tookMs)];
  for (let isFirst = true; ; isFirst = false) {
    const isLast = performance.now() - began >= patienceMs;
    left -= await follower.catchUp();
    if (follower.hasMetTruncate())
      return { left, doubt: 'the source table was truncated during the audit. Audit again', rejected };
    const asked = performance.now();
    const isDue = isLast || asked >= nextLook;
    if (recomputation && left > 0 && isDue) {
      await recomputation.refresh();
      left -= await postgres.transaction({ isPatient: true }, (sql) =>
        recomputation.look(sql, (it) => lookAgain(sql, wait, follower, it)),
      );
    }
    if (left > 0 && (isDue || isFirst)) left -= await blameLate(wait, (key) => follower.mayBeInGap(key));
    if (isDue) nextLook = restAfter(performance.now() - asked);
    if (left <= 0 || isLast) return { left, rejected };
    await linger(began, signal);
  }
}
