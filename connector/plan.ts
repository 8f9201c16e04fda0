/** The one place that sees combinations of changelog kind, engine and mode. */
import { copyRows, keyRows, type Merges } from '../changelog/changes.js';
import { hasFirings, hasKeyRows, hasSideRows } from '../changelog/key-state.js';
import { net } from '../changelog/net.js';
import type { ChangelogKind } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import { createCourier, type Courier } from '../store/clickhouse/courier.js';
import { openCorrections, type Corrections } from '../store/corrections.js';
import { readKeyRows, writeKeyRows } from '../store/ledger/key-rows.js';
import { forgetKeys, type Entry } from '../store/ledger/pipelines.js';
import { inIndexOrder } from '../store/postgres/index-order.js';
import { namesOf } from '../store/postgres/layout.js';
import type { Postgres } from '../store/postgres/postgres.js';
import { postgresSignSink } from '../store/postgres/sign-sink.js';
import { postgresSwaps, type Swaps } from '../store/postgres/swaps.js';
import { moveMarker } from '../store/postgres/table.js';
import { postgresUpsertSink } from '../store/postgres/upsert-sink.js';
import type { Stores } from '../store/stores.js';
import type { Sink, Write } from '../store/table.js';
import type { Couriers } from './delivery.js';
import { firingRule, type Apply } from './firing-rule.js';
import { retractRule } from './retract-rule.js';
import { upsertRule } from './upsert-rule.js';

interface Writes {
  /** Takes a batch's net effect through its rule to the table. */
  readonly sink: Sink;
  /** Removes every row. It is a batch of its own. */
  readonly empty: Write;
  /** Under an upsert changelog, the rows that these keys have. The outbox must have been delivered. */
  readonly rowsOf: (keys: readonly string[]) => Promise<string[]>;
}

/** It offers no `sink`, which would take a delta for a total, and leave merged sessions behind. */
export interface Plan extends Omit<Writes, 'sink'> {
  readonly apply: Apply;
  readonly corrections: Corrections;
  /** Set where the sink writes to the outbox. */
  readonly courier?: Couriers;
}

function inTurn(...writes: Write[]): Write {
  return async (sql, batch) => {
    for (const write of writes) await write(sql, batch);
  };
}

function postgresPlan(postgres: Postgres, entry: Entry): Writes {
  const { address, definition } = entry;
  const mark: Write = (sql, batch) => moveMarker(sql, entry, batch);
  const swaps = postgresSwaps(entry);
  const upsert = postgresUpsertSink(entry);
  const rows = hasSideRows(definition) ? retractRule(entry, swaps, upsert) : upsert;
  const sink = definition.into.mode === 'sign' ? postgresSignSink(entry) : rows;
  return {
    sink: async (effect) => inTurn(await sink(inIndexOrder(effect, definition)), mark),
    // Not TRUNCATE, after which the table would look empty to the snapshot of an audit that is under way.
    empty: inTurn(async (sql) => void (await sql.query(`DELETE FROM ${namesOf(address).table}`)), mark),
    rowsOf: (keys) => postgres.transaction({}, (sql) => swaps.shown(sql, keyRows(keys, definition.key.length))),
  };
}

/** An upsert sink that sets the ledger's copy of each row too. Its write does rely on the effect's memory. */
function keepingRows(entry: Entry, sink: Sink): Sink {
  return async (effect) => inTurn((sql) => writeKeyRows(sql, entry, effect), await sink(effect));
}

/** ClickHouse cannot be asked within the commit which row a key shows, so the retract rule works on the ledger's copy. */
function mirroredRetractRule(entry: Entry, sink: Sink): Sink {
  const swaps: Swaps = {
    stage: (_, keys) => () => Promise.resolve([...keys]),
    shown: (sql, rows) => readKeyRows(sql, entry, rows),
  };
  const both = keepingRows(entry, sink);
  const rule = retractRule(entry, swaps, ({ changes }) => both(net(changes, 'upsert')));
  return (effect) => rule(copyRows(effect));
}

function clickHousePlan(courier: Courier, entry: Entry): Writes {
  const sink = hasSideRows(entry.definition) ? mirroredRetractRule(entry, courier.sink) : courier.sink;
  return { sink, empty: courier.empty, rowsOf: (keys) => courier.rowsOf(keys) };
}

const NO_MERGES: Merges = new Map();

function netting(changelog: ChangelogKind, sink: Sink): Apply {
  return async ({ changes }) => {
    const write = await sink(net(changes, changelog));
    return (sql, batch) => write(sql, batch).then(() => NO_MERGES);
  };
}

export async function plan(stores: Stores, entry: Entry, log: Log): Promise<Plan> {
  const { changelog, into, key } = entry.definition;
  const postgres = await stores.ledger();
  const corrections = await openCorrections(stores, entry);
  const blocks =
    into.engine === 'postgres' ? undefined : createCourier(await stores.clickhouse(), postgres, entry, stores.timeouts, log);
  const own = blocks ? clickHousePlan(blocks, entry) : postgresPlan(postgres, entry);
  const isMirrored = hasKeyRows(entry.definition);
  const keeping = into.mode === 'sign' ? upsertRule : keepingRows;
  // The retract rule keeps its own copy.
  const sink = isMirrored && changelog !== 'retract' ? keeping(entry, own.sink) : own.sink;
  return {
    apply: hasFirings(entry.definition) ? firingRule(entry, sink) : netting(changelog, sink),
    empty: inTurn((sql) => forgetKeys(sql, entry), own.empty),
    rowsOf: isMirrored ? (keys) => readKeyRows(postgres, entry, keyRows(keys, key.length)) : own.rowsOf,
    corrections,
    courier: blocks && { ...blocks, corrections },
  };
}
