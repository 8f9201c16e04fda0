/** The one place that sees combinations of changelog kind, engine and mode. */
import type { Log } from '../runtime/log.js';
import { createCourier, type Courier } from '../store/clickhouse/courier.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { inIndexOrder } from '../store/postgres/index-order.js';
import { postgresSignSink } from '../store/postgres/sign-sink.js';
import { postgresSwaps } from '../store/postgres/swaps.js';
import { moveMarker } from '../store/postgres/table.js';
import { postgresUpsertSink } from '../store/postgres/upsert-sink.js';
import type { Stores } from '../store/stores.js';
import type { Sink } from '../store/table.js';
import { retractRule } from './retract-rule.js';

export interface Plan {
  /** Takes a batch's net effect through its rule to the table. */
  readonly sink: Sink;
  /** Set where the sink writes to the outbox. */
  readonly courier?: Courier;
}

function postgresSink(entry: Entry): Sink {
  const { changelog, into } = entry.definition;
  if (into.mode === 'sign') return postgresSignSink(entry);
  const upsert = postgresUpsertSink(entry);
  return changelog === 'retract' ? retractRule(entry, postgresSwaps(entry), upsert) : upsert;
}

export async function plan(stores: Stores, entry: Entry, log: Log): Promise<Plan> {
  if (entry.address.engine === 'clickhouse') {
    const courier = createCourier(await stores.clickhouse(), await stores.ledger(), entry, stores.timeouts, log);
    return { sink: courier.sink, courier };
  }
  const sink = postgresSink(entry);
  return {
    async sink(effect) {
      const write = await sink(inIndexOrder(effect, entry.definition));
      return async (sql, batch) => {
        await write(sql, batch);
        await moveMarker(sql, entry, batch);
      };
    },
  };
}
