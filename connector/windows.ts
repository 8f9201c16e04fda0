/** Notes event time and revisions, in the transaction of each batch. */
import { retentionBounds } from '../changelog/bounds.js';
import type { Merges, Records } from '../changelog/changes.js';
import { paneReader, touchesOf } from '../changelog/panes.js';
import { keyColumns, rowColumns, type Pipeline } from '../changelog/pipeline.js';
import { revise, type Known } from '../changelog/revisions.js';
import { tallyLateness, type Overrun } from '../changelog/revision-tally.js';
import { jsonWriter } from '../changelog/row-json.js';
import { shapeFault } from '../changelog/window-shape.js';
import type { Window } from '../changelog/window.js';
import type { Log } from '../runtime/log.js';
import { spellSpan } from '../runtime/words.js';
import { advanceClock, readClock, type Clock } from '../store/ledger/event-time.js';
import { configuredName, type Entry } from '../store/ledger/pipelines.js';
import { addRevisions } from '../store/ledger/revisions.js';
import { forgetHistories, readHistories, readVacated, writeHistories } from '../store/ledger/window-keys.js';
import type { Sql } from '../store/postgres/postgres.js';
import { areSameEdges } from '../store/windows-view.js';
import type { WindowsView } from '../store/windows.js';

/** More than any time zone is ahead of UTC. */
const AHEAD_MS = 86_400_000;

export interface Windows {
  readonly view: WindowsView;
  /** `records` must not have been netted yet. The write comes after that of the rows, and is given its merges. */
  stage(records: Records, isTruncate: boolean): (sql: Sql, batch: number, merges: Merges) => Promise<void>;
}

/** A batch takes every partition of a topic for active. Only `passOverIdle` can tell that one is not. */
function lowestStart({ edges, partitions }: Clock, fired: ReadonlyMap<number, number>): number | null {
  const starts = partitions.map(({ partition, startMs }) => fired.get(partition) ?? startMs ?? -Infinity);
  const ms = edges.areAllFinal ? Math.max(...starts, ...fired.values()) : Math.min(...starts);
  return Number.isFinite(ms) ? ms : null;
}

function keyJson({ definition }: Entry, { start, end }: Window): (key: string) => string {
  if (definition.key.length > 0) return jsonWriter(keyColumns(definition));
  const columns = rowColumns(definition);
  const places = columns.flatMap(({ name }, c) => (name === start || name === end ? [c] : []));
  const toJson = jsonWriter(places.map((c) => columns[c]));
  return (row) => toJson(places.map((c) => row.split('\t')[c]).join('\t'));
}

function overrunWarning({ name, whereIs }: Pipeline, latenessMs: number, { lateMs, wasPassedOver }: Overrun): string {
  const fix = wasPassedOver
    ? 'Its partition had been passed over as idle. Raise window.idle, or else window.lateness'
    : "Set that to the job's allowed lateness";
  return (
    `A window changed after it was final: event time was ${spellSpan(lateMs)} past its end, and window.lateness is ${spellSpan(latenessMs)}. ` +
    `${fix} (${whereIs('window')}). The change was applied. "trueup lateness ${configuredName(name)}" shows how late revisions came.`
  );
}

function futureWarning({ name }: Pipeline, startMs: number): string | undefined {
  if (startMs <= Date.now() + AHEAD_MS) return undefined;
  return (
    `A window starts at ${new Date(startMs).toISOString()}. Event time will follow it, and make every earlier window final. ` +
    `If that time is wrong, run SELECT trueup.forget_event_time('${configuredName(name)}') in the ledger, and then restart a worker.`
  );
}

export function trackWindows(pipeline: Pipeline, window: Window, entry: Entry, view: WindowsView, log: Log): Windows {
  const { definition } = entry;
  const [isKeyed, panesOf, toJson] = [definition.key.length > 0, paneReader(definition, window), keyJson(entry, window)];
  const warned = new Set<string>();

  function warnOnce(kind: 'overrun' | 'shape' | 'future', warning: string | undefined): void {
    if (warning === undefined || warned.has(kind)) return;
    warned.add(kind);
    log.warn(warning);
  }

  function stage(records: Records, isTruncate: boolean): ReturnType<Windows['stage']> {
    const { touches, panes } = touchesOf(definition, window, records);

    async function recall(sql: Sql, clock: Clock, { steps = [] }: Merges): Promise<Known> {
      const named = panesOf([...new Set(steps.flatMap(({ key, taker }) => [key, taker]))]);
      const byKey = new Map([...named, ...panes].map((pane) => [pane.key, pane]));
      const merges = steps.flatMap(({ record, key, taker }) => {
        const [from, to] = [byKey.get(key), byKey.get(taker)];
        return from && to ? [{ record, pane: from, taker: to }] : [];
      });
      const vacated = await readVacated(
        sql,
        entry,
        panes.filter(({ group }) => group !== null),
      );
      const remembered = [...vacated, ...(await readHistories(sql, entry, [...byKey.values()]))];
      const starts = clock.partitions.flatMap(({ partition, startMs }) =>
        startMs === null ? [] : [[partition, startMs] as const],
      );
      return { histories: new Map(remembered.map((it) => [it[0].hash, it])), starts: new Map(starts), merges };
    }

    return async (sql, batch, merges) => {
      const clock = await readClock(sql, entry);
      // Another worker has begun with another window, or none.
      if (!clock || !areSameEdges(clock.edges, window)) return;
      const { eventTimeMs, latenessMs } = clock;
      const hasEmptied = isTruncate && (await forgetHistories(sql, entry, batch));

      const tally = tallyLateness(latenessMs, clock.edges.areAllFinal ? null : eventTimeMs);
      const { changed, starts } = revise(touches, isKeyed, await recall(sql, clock, merges), tally.onChange);
      const hasCounted = await writeHistories(sql, entry, batch, [...changed.values()], toJson);
      if (tally.buckets.size > 0) await addRevisions(sql, entry, tally.buckets, tally.tooLate);
      warnOnce('overrun', tally.worst && overrunWarning(pipeline, latenessMs, tally.worst));
      const fault = shapeFault(window, panes, clock.partitions.find(({ startMs }) => startMs !== null)?.startMs ?? undefined);
      warnOnce('shape', fault && `${fault} (${pipeline.whereIs('window')}).`);
      if (!clock.edges.areAllFinal) warnOnce('future', futureWarning(pipeline, Math.max(...starts.values())));

      const kept = retentionBounds(definition, pipeline.retention, Date.now()).at(0);
      const hasExpired = kept !== undefined && (await forgetHistories(sql, entry, batch, kept.from));
      const next = lowestStart(clock, starts);
      if (starts.size > 0) await advanceClock(sql, entry, batch, { eventTimeMs: next, starts });
      const hasSettled = !clock.edges.areAllFinal && (next ?? -Infinity) > (eventTimeMs ?? -Infinity);
      if (clock.isShown && (hasEmptied || hasCounted || hasExpired || hasSettled)) await view.owe(sql, batch);
    };
  }

  return { view, stage };
}
