/** Copies of a table and its overlay as they stand, for an audit. They share the files, so they are filled in a moment. */
import { layoutOf } from '../../changelog/layout.js';
import { rowColumns } from '../../changelog/pipeline.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Relation } from '../relation.js';
import { describe, isReplica, localEngine } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { asStored, storedValue } from './held-types.js';
import { namesOf } from './layout.js';
import { latestRows } from './live.js';
import { inForce, lookForOverlay } from './overlay.js';
import { identifier } from './quote.js';
import { clickHouseRelation } from './relation.js';

export interface Clone {
  /** Makes the table's copy, empty. */
  make(): Promise<void>;
  /** Nothing may be delivered meanwhile. */
  fill(): Promise<{ table: Relation; corrections?: Relation }>;
  drop(): Promise<void>;
}

export function openClone(clickhouse: ClickHouse, { address, definition, identity }: Entry): Clone {
  const layout = layoutOf(definition);
  const { sign, deleted } = layout.internal;
  const { table, cut, overlay, overlayCut } = namesOf(address);
  const made = new Set<string>();

  const drop = (copy: string): Promise<unknown> => clickhouse.query(`DROP TABLE IF EXISTS ${copy} SYNC`);
  // Not CLONE AS, which ClickHouse Cloud refuses, and which in some releases leaves a replicated table's copy empty.
  async function make(copy: string, of: string, engine = ''): Promise<void> {
    await drop(copy);
    made.add(copy);
    await clickhouse.query(`CREATE TABLE ${copy} AS ${of} ${engine}`);
  }
  const fill = (copy: string, of: string): Promise<unknown> =>
    clickhouse.query(`ALTER TABLE ${copy} ATTACH PARTITION ALL FROM ${of}`);
  const relation = (count: string, from: string): Relation =>
    clickHouseRelation(clickhouse, {
      columns: rowColumns(layout).map(asStored),
      keyWidth: layout.key.length,
      valueOf: storedValue,
      count,
      from,
    });

  return {
    async make() {
      const description = isReplica(identity) ? await describe(clickhouse, address) : undefined;
      await make(cut, table, description && localEngine(description));
    },
    async fill() {
      await fill(cut, table);
      const own =
        layout.into.mode === 'sign' ? relation(identifier(sign), cut) : relation('1', latestRows(cut, identifier(deleted)));
      const { hasRows } = await lookForOverlay(clickhouse, address);
      if (!hasRows || (await clickhouse.query(`SELECT 1 FROM ${inForce(overlay)} LIMIT 1`)).length === 0) return { table: own };
      await make(overlayCut, overlay);
      await fill(overlayCut, overlay);
      return { table: own, corrections: relation('_trueup_count', inForce(overlayCut)) };
    },
    async drop() {
      for (const copy of made) await drop(copy);
    },
  };
}
