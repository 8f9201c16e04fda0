/** Loads the events that are new into their table, exactly once. */
import type { Events } from '../changelog/audit-plan.js';
import { Changes } from '../changelog/changes.js';
import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import { trackProgress } from '../runtime/progress.js';
import { beginLoad, claimStep, commitStep, readLoaded, type Loaded } from '../store/events-ledger.js';
import { dropEvents, newEventTableName, openEventTable } from '../store/events-table.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Address } from '../store/table.js';
import type { Auditor } from './auditor.js';
import { openEventsInput } from './events-input.js';

const STEP_EVENTS = 50_000;
const STEP_BYTES = 8 * 2 ** 20;
const PROGRESS_MS = 3000;

/** Reads up to the input's end. `address` is that of the pipeline's table. */
export async function loadEvents(auditor: Auditor, pipeline: Pipeline, events: Events, address: Address): Promise<Loaded> {
  const { stores, log, signal = new AbortController().signal } = auditor;
  const { name } = pipeline;
  // The query is in the SQL of the one engine, and would run on the other.
  if (pipeline.definition.into.engine !== address.engine) {
    throw new Refusal(`The table is in ${address.engine}, and into.engine is not. Use the configuration that made the table.`);
  }
  const postgres = await stores.ledger();
  const transact = <T>(work: (sql: Sql) => Promise<T>): Promise<T> => postgres.transaction({ isPatient: true }, work);
  const input = await openEventsInput(auditor, pipeline, events);
  const table = await openEventTable(stores, input.definition);

  const before = await readLoaded(postgres, name);
  const lastStep = before?.engine === address.engine ? await table.lastStep(postgres, before) : undefined;
  const plan = await input.plan(before, lastStep !== undefined);
  const kept = plan.isKept ? before : undefined;
  let loaded = kept ?? { ...plan.standing, engine: address.engine, table: newEventTableName(address), step: 0, abandoned: [] };
  if (!kept) {
    await transact((sql) => dropEvents(stores, sql, name).then(() => beginLoad(sql, name, loaded)));
    // The ledger has its name first, so no crash leaves a table that nothing would drop.
    await table.create(postgres, loaded);
  }

  const progress = trackProgress(log, 'Loaded', PROGRESS_MS);
  const changes = new Changes();
  async function save(positions: Positions): Promise<void> {
    const step = changes.count > 0 ? await transact((sql) => claimStep(sql, loaded, (kept && lastStep) ?? 0)) : undefined;
    const write = step === undefined ? undefined : await table.write(loaded, step, changes);
    loaded = await transact(async (sql) => {
      const next = await commitStep(sql, loaded, positions, step);
      await write?.(sql);
      return next;
    });
    progress.advance(changes.count);
    changes.count = 0;
  }

  let reached = loaded.positions;
  for await (reached of plan.read(changes, signal)) {
    if (changes.count >= STEP_EVENTS || changes.byteLength >= STEP_BYTES) await save(reached);
  }
  if (reached !== loaded.positions) await save(reached);
  return loaded;
}
