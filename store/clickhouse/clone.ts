/** A copy of a table as it stands, for an audit. It shares the table's files, so it is made in a moment. */
import { layoutOf } from '../../changelog/layout.js';
import { rowColumns } from '../../changelog/pipeline.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Relation } from '../relation.js';
import { describe, isReplica } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { asStored, storedValue } from './held-types.js';
import { namesOf } from './layout.js';
import { latestRows } from './live.js';
import { identifier } from './quote.js';
import { clickHouseRelation } from './relation.js';

export async function dropClone(clickhouse: ClickHouse, { address }: Entry): Promise<void> {
  await clickhouse.query(`DROP TABLE IF EXISTS ${namesOf(address).cut} SYNC`);
}

/** With the table's own engine, a replica's copy would be one more replica. */
async function localEngine(clickhouse: ClickHouse, { address, identity }: Entry): Promise<string> {
  const description = isReplica(identity) ? await describe(clickhouse, address) : undefined;
  return description?.engineFull.replace(/^Replicated(\w+)\(('[^']*', )*/, 'ENGINE = $1(') ?? '';
}

export async function cloneTable(clickhouse: ClickHouse, entry: Entry): Promise<Relation> {
  const layout = layoutOf(entry.definition);
  const { sign, deleted } = layout.internal;
  const { table, cut } = namesOf(entry.address);
  // Not CLONE AS, which ClickHouse Cloud refuses, and which in some releases leaves a replicated table's copy empty.
  await clickhouse.query(`CREATE TABLE ${cut} AS ${table} ${await localEngine(clickhouse, entry)}`);
  await clickhouse.query(`ALTER TABLE ${cut} ATTACH PARTITION ALL FROM ${table}`);
  return clickHouseRelation(clickhouse, {
    columns: rowColumns(layout).map(asStored),
    keyWidth: layout.key.length,
    valueOf: storedValue,
    ...(layout.into.mode === 'sign'
      ? { count: identifier(sign), from: cut }
      : { count: '1', from: latestRows(cut, identifier(deleted)) }),
  });
}
