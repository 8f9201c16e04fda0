/** The one place that sees combinations of changelog kind, engine and mode. */
import { copyRows, keyRows, type Merges, type Records, type Rows } from '../changelog/changes.js';
import { net } from '../changelog/net.js';
import type { Log } from '../runtime/log.js';
import { createCourier, type Courier } from '../store/clickhouse/courier.js';
import { openCorrections, type Corrections } from '../store/corrections.js';
import { readKeyRows, writeKeyRows } from '../store/ledger/key-rows.js';
import { forgetKeys, type Entry } from '../store/ledger/pipelines.js';
import { inIndexOrder } from '../store/postgres/index-order.js';
import { namesOf } from '../store/postgres/layout.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import { postgresSignSink } from '../store/postgres/sign-sink.js';
import { postgresSwaps, type Swaps } from '../store/postgres/swaps.js';
import { moveMarker } from '../store/postgres/table.js';
import { postgresUpsertSink } from '../store/postgres/upsert-sink.js';
import type { Stores } from '../store/stores.js';
import type { Sink, Write } from '../store/table.js';
import type { Couriers } from './delivery.js';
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

export interface Plan extends Writes {
  /** Like a `Sink`, for a batch that is not netted yet. It overwrites the weights. */
  readonly apply: (records: Records) => Promise<(sql: Sql, batch: number) => Promise<Merges>>;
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
  const rows = definition.changelog === 'retract' ? retractRule(entry, swaps, upsert) : upsert;
  const sink = definition.into.mode === 'sign' ? postgresSignSink(entry) : rows;
  return {
    sink: async (effect) => inTurn(await sink(inIndexOrder(effect, definition)), mark),
    // Not TRUNCATE, after which the table would look empty to the snapshot of an audit that is under way.
    empty: inTurn(async (sql) => void (await sql.query(`DELETE FROM ${namesOf(address).table}`)), mark),
    rowsOf: (keys) => postgres.transaction({}, (sql) => swaps.shown(sql, keyRows(keys, definition.key.length))),
  };
}

/** ClickHouse cannot be asked within the commit which row a key shows, so the retract rule works on the ledger's copy. */
function mirroredRetractRule(entry: Entry, sink: Sink): Sink {
  const swaps: Swaps = {
    stage: (_, keys) => () => Promise.resolve([...keys]),
    shown: (sql, rows) => readKeyRows(sql, entry, rows),
  };
  const both = async (rows: Rows): Promise<Write> =>
    inTurn((sql) => writeKeyRows(sql, entry, rows), await sink(net(rows.changes, 'upsert')));
  const rule = retractRule(entry, swaps, both);
  return (effect) => rule(copyRows(effect));
}

function clickHousePlan(courier: Courier, entry: Entry): Writes {
  const { changelog, into } = entry.definition;
  const sink = into.mode === 'upsert' && changelog === 'retract' ? mirroredRetractRule(entry, courier.sink) : courier.sink;
  return { sink, empty: courier.empty, rowsOf: (keys) => courier.rowsOf(keys) };
}

export async function plan(stores: Stores, entry: Entry, log: Log): Promise<Plan> {
  const { changelog, into, key } = entry.definition;
  const postgres = await stores.ledger();
  const corrections = await openCorrections(stores, entry);
  const blocks =
    into.engine === 'postgres' ? undefined : createCourier(await stores.clickhouse(), postgres, entry, stores.timeouts, log);
  const own = blocks ? clickHousePlan(blocks, entry) : postgresPlan(postgres, entry);
  const courier = blocks && { ...blocks, corrections };
  const planned = { ...own, corrections, courier, empty: inTurn((sql) => forgetKeys(sql, entry), own.empty) };
  const isDirect = into.mode === 'upsert' || changelog === 'retract';
  const sink = isDirect ? own.sink : upsertRule(entry, own.sink);
  return {
    ...planned,
    sink,
    rowsOf: isDirect ? own.rowsOf : (keys) => readKeyRows(postgres, entry, keyRows(keys, key.length)),
    async apply({ changes }) {
      const write = await sink(net(changes, changelog));
      return (sql, batch) => write(sql, batch).then(() => new Map());
    },
  };
}
