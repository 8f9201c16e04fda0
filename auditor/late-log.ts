/** Writes the side output's events to the audit log, each with its window and how late it came. */
import { createHash } from 'node:crypto';
import { Changes } from '../changelog/changes.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { jsonWriter } from '../changelog/row-json.js';
import { NULL_CELL } from '../changelog/row.js';
import { once } from '../runtime/once.js';
import { seenTimes, type Grid } from '../store/events-late.js';
import type { Loaded } from '../store/events-ledger.js';
import { readHighestStart } from '../store/ledger/event-time.js';
import { logLateEvents, type LateEvent } from '../store/ledger/late-events.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Stores } from '../store/stores.js';
import { marksOf, type Intake } from './event-marks.js';
import type { Feed } from './events-input.js';

const PAGE_EVENTS = 2000;

/** Undefined for sessions, whose edges an event alone does not tell. A window that the job has fired shows how far they are set off from the epoch. */
export async function gridOf(stores: Stores, { window }: Pipeline, entry: Entry): Promise<Grid | undefined> {
  if (window?.sizeMs === undefined) return undefined;
  const { sizeMs, slideMs = sizeMs } = window;
  return { sizeMs, slideMs, originMs: (await readHighestStart(await stores.ledger(), entry)) ?? 0 };
}

/** Of hopping windows it takes the last, since an event reaches the side output only if it is too late for that one too. */
function timesOf(grid: Grid | undefined, timeMs?: number, seenMs?: number): Partial<LateEvent> {
  if (timeMs === undefined) return {};
  const startMs = grid && grid.originMs + Math.floor((timeMs - grid.originMs) / grid.slideMs) * grid.slideMs;
  const endMs = grid && startMs !== undefined ? startMs + grid.sizeMs : undefined;
  return { timeMs, startMs, endMs, lateMs: seenMs === undefined ? undefined : seenMs - (endMs ?? timeMs) };
}

/** `all` are the events, which are loaded by now. */
export function lateIntake(stores: Stores, pipeline: Pipeline, entry: Entry, feed: Feed, all: Loaded): Intake {
  const eventJson = jsonWriter(feed.columns);
  const findGrid = once(() => gridOf(stores, pipeline, entry));
  const records: Pick<LateEvent, 'partition' | 'offset' | 'digest'>[] = [];
  return {
    onEvent({ bytes, spans, partitions, offsets }, i) {
      const digest = createHash('md5')
        .update(bytes.subarray(spans[i * 4 + 2], spans[i * 4 + 3]))
        .digest('hex');
      records.push({ partition: partitions[i], offset: offsets[i], digest });
    },
    async take(events, highest, inputName) {
      const [own, marksAt, rows] = [records.splice(0), marksOf(feed, events), new Changes()];
      const hashes = own.map((_, i) => {
        const { hash, timeMs } = marksAt(i);
        rows.pushText(`${hash}\t${timeMs ?? NULL_CELL}`, 0, 1);
        return hash;
      });
      const [grid, seen] = [await findGrid(), await seenTimes(stores, all, hashes)];
      const news = [...own.keys()].filter((i) => own[i].offset > (highest.get(own[i].partition) ?? -1));
      for (const i of news) highest.set(own[i].partition, own[i].offset);
      function describe(i: number): LateEvent {
        const { partition, offset, digest } = own[i];
        const times = timesOf(grid, marksAt(i).timeMs, seen.get(hashes[i]));
        return { partition, offset, digest, event: eventJson(events.rowText(i)), ...times };
      }
      async function log(sql: Sql): Promise<void> {
        for (let at = 0; at < news.length; at += PAGE_EVENTS)
          await logLateEvents(sql, pipeline.name, inputName, news.slice(at, at + PAGE_EVENTS).map(describe));
      }
      return { rows, log };
    },
  };
}
