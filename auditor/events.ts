/** Loads the events that are new into their table, and the late ones into theirs, exactly once. */
import type { Events } from '../changelog/audit-plan.js';
import { Changes } from '../changelog/changes.js';
import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Outage, Refusal } from '../runtime/faults.js';
import { trackProgress } from '../runtime/progress.js';
import { sourceFault } from '../store/audit-source.js';
import { beginLoad, claimStep, commitStep, readLoads, type Loaded, type Loads } from '../store/events-ledger.js';
import { dropLoaded, newEventTableName, openEventTable } from '../store/events-table.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Auditor } from './auditor.js';
import { eventIntake, storedColumns, type Intake } from './event-marks.js';
import { feedsOf, openEventsInput, type Feed } from './events-input.js';
import { lateIntake } from './late-log.js';

/** A late event takes far more memory on its way. */
const [STEP_EVENTS, STEP_LATE_EVENTS] = [50_000, 20_000];
const STEP_BYTES = 8 * 2 ** 20;
const PROGRESS_MS = 3000;

/** Notes where the input ends now, and gives the function that loads it up to there. */
async function planLoad(
  auditor: Auditor,
  pipeline: Pipeline,
  { address }: Entry,
  feed: Feed,
  before?: Loaded,
): Promise<(intake: Intake) => Promise<Loaded>> {
  const { stores, log, signal = new AbortController().signal } = auditor;
  const postgres = await stores.ledger();
  const transact = <T>(work: (sql: Sql) => Promise<T>): Promise<T> => postgres.transaction({ isPatient: true }, work);
  const input = await openEventsInput(auditor, pipeline, feed);
  const table = await openEventTable(stores, { ...input.definition, columns: storedColumns(feed) });
  const lastStep = before?.engine === address.engine ? await table.lastStep(postgres, before) : undefined;
  const plan = await input.plan(before, lastStep !== undefined);
  const kept = plan.isKept ? before : undefined;

  async function begin(): Promise<Loaded> {
    const { isLate } = feed;
    // Late events that were logged, and have been pruned since, must not come back.
    const highest = isLate && before && plan.isContinued ? before.highest : new Map<number, number>();
    const loaded = {
      ...plan.standing,
      isLate,
      engine: address.engine,
      table: newEventTableName(address),
      highest,
      step: 0,
      abandoned: [],
    };
    await transact(async (sql) => {
      if (before) await dropLoaded(stores, sql, before);
      await beginLoad(sql, pipeline.name, loaded);
    });
    // The ledger has its name first, so no crash leaves a table that nothing would drop.
    await table.create(postgres, loaded);
    return loaded;
  }

  return async (intake) => {
    let loaded = kept ?? (await begin());
    const progress = trackProgress(log, 'Loaded', PROGRESS_MS);
    const [changes, stepEvents] = [new Changes(), feed.isLate ? STEP_LATE_EVENTS : STEP_EVENTS];
    async function save(positions: Positions): Promise<void> {
      const highest = new Map(loaded.highest);
      const taken = changes.count > 0 ? await intake.take(changes, highest, input.name) : undefined;
      const step = taken && (await transact((sql) => claimStep(sql, loaded, (kept && lastStep) ?? 0)));
      const write = taken && step !== undefined ? await table.write(loaded, step, taken.rows) : undefined;
      loaded = await transact(async (sql) => {
        const next = await commitStep(sql, loaded, { positions, highest }, step);
        await write?.(sql);
        await taken?.log?.(sql);
        return next;
      });
      progress.advance(changes.count);
      changes.count = 0;
    }

    let reached = loaded.positions;
    for await (reached of plan.read(changes, signal, intake.onEvent)) {
      if (changes.count >= stepEvents || changes.byteLength >= STEP_BYTES) await save(reached);
    }
    if (reached !== loaded.positions) await save(reached);
    return loaded;
  };
}

/** Reads both inputs up to their ends. It needs the audit's lock. Every fault says that it is the source's. */
export async function loadEvents(auditor: Auditor, pipeline: Pipeline, events: Events, entry: Entry): Promise<Loads> {
  const { engine } = entry.address;
  try {
    // The query is in the SQL of the one engine, and would run on the other.
    if (pipeline.definition.into.engine !== engine)
      throw new Refusal(`The table is in ${engine}, and into.engine is not. Use the configuration that made the table.`);
    const feeds = feedsOf(pipeline, events);
    const before = await readLoads(await auditor.stores.ledger(), pipeline.name);
    // The side output's end is taken first. A late event that was read ahead of its own row would leave out an equal one that came in time.
    const loadLate = feeds.late && (await planLoad(auditor, pipeline, entry, feeds.late, before.late));
    const loadAll = await planLoad(auditor, pipeline, entry, feeds.all, before.all);
    const all = await loadAll(eventIntake(feeds.all));
    return { all, late: await loadLate?.(lateIntake(auditor.stores, pipeline, entry, feeds.all, all)) };
  } catch (error) {
    auditor.signal?.throwIfAborted();
    throw error instanceof Refusal || error instanceof Outage ? sourceFault(error) : error;
  }
}
