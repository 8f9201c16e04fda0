/** Counts revisions record by record, so that it does not matter where batches end. */
import type { Pane, Touch } from './panes.js';

/** What is remembered of a pane. Its revisions are its firings after the first. */
export interface History {
  readonly firings: number;
  readonly rowHash: number | null;
  /** It is a session that the job has removed. */
  readonly isVacated: boolean;
}

const UNFIRED: History = { firings: 0, rowHash: null, isVacated: false };

export interface Known {
  /** By hash: each pane that has a history, among those that the batch touches, merges, or may find vacated. */
  readonly histories: ReadonlyMap<string, readonly [Pane, History]>;
  /** Each partition's highest window start. */
  readonly starts: ReadonlyMap<number, number>;
  /** The batch's merges in order. */
  readonly merges: readonly { readonly record: number; readonly pane: Pane; readonly taker: Pane }[];
}

export interface Revised {
  readonly changed: Map<string, readonly [Pane, History]>;
  /** The highest window start of each partition that has fired. */
  readonly starts: Map<number, number>;
}

/**
 * `onChange` hears of each change to a window: how many revisions that is, which is none for a first firing, the window's end,
 * and the highest start in the record's partition by then.
 */
export function revise(
  touches: readonly Touch[],
  isKeyed: boolean,
  before: Known,
  onChange: (count: number, endMs: number | null, startMs: number | undefined) => void,
): Revised {
  const { changed, starts }: Revised = { changed: new Map(), starts: new Map() };
  const vacated = new Map<string | null, Map<string, Pane>>();
  const historyOf = ({ hash }: Pane): History => (changed.get(hash) ?? before.histories.get(hash))?.[1] ?? UNFIRED;
  let time: number | undefined;

  function list(pane: Pane, { isVacated }: History): void {
    if (isVacated) vacated.set(pane.group, (vacated.get(pane.group) ?? new Map<string, Pane>()).set(pane.hash, pane));
    else vacated.get(pane.group)?.delete(pane.hash);
  }

  function set(pane: Pane, history: History): void {
    changed.set(pane.hash, [pane, history]);
    list(pane, history);
  }

  // Every firing that is replaced counts, so the sum is the same in whichever order partitions bring them.
  function inherit(pane: Pane, taker: Pane): void {
    const [{ firings }, own] = [historyOf(pane), historyOf(taker)];
    if (firings === 0) return;
    onChange(1, pane.endMs, time);
    set(pane, UNFIRED);
    set(taker, { ...own, firings: own.firings + firings });
  }

  function fire({ pane, weight, rowHash }: Touch): void {
    const was = historyOf(pane);
    const more = rowHash !== null && rowHash === was.rowHash ? 0 : weight;
    if (more > 0) onChange(was.firings > 0 ? more : more - 1, pane.endMs, time);
    if (more > 0 || was.isVacated) set(pane, { firings: was.firings + more, rowHash, isVacated: false });
    for (const other of vacated.get(pane.group)?.values() ?? [])
      if (other.startMs >= pane.startMs && Number(other.endMs) <= Number(pane.endMs)) inherit(other, pane);
  }

  function retract({ pane, weight }: Touch): void {
    const was = historyOf(pane);
    if (!isKeyed) {
      onChange(-weight, pane.endMs, time);
      set(pane, { ...was, firings: Math.max(was.firings, 1) - weight });
    } else if (pane.group !== null && was.firings > 0) set(pane, { ...was, isVacated: true });
  }

  for (const [pane, history] of before.histories.values()) list(pane, history);
  for (let i = 0, m = 0; i < touches.length; i++) {
    const { pane, weight, partition } = touches[i];
    time = starts.get(partition) ?? before.starts.get(partition);
    if (weight > 0 && pane.endMs !== null) starts.set(partition, (time = Math.max(time ?? -Infinity, pane.startMs)));
    if (weight < 0) retract(touches[i]);
    else if (weight > 0 && isKeyed) fire(touches[i]);
    else if (weight > 0) onChange(0, pane.endMs, time);
    for (; before.merges.at(m)?.record === i; m++) inherit(before.merges[m].pane, before.merges[m].taker);
  }
  return { changed, starts };
}
