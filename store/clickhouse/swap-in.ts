/** A shadow that is as like the table as the pipeline's definition allows, and what stands against swapping it in. */
import { isDeepStrictEqual } from 'node:util';
import { layoutOf, sortingKey, type Layout } from '../../changelog/layout.js';
import type { Definition } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import type { Timeouts } from '../../runtime/timeouts.js';
import type { Place } from '../ledger/rebuilds.js';
import { nameTaken, refuseUnsafe, shadowGone } from '../refusals.js';
import { Rejection } from '../rejection.js';
import { shadowPlace, type SwapIn } from '../swap-in.js';
import { showAddress, VIEW_SUFFIX } from '../table.js';
import { describe, localEngine, type Description } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { viewsOn } from './dependents.js';
import { createTable, namesOf } from './layout.js';
import { identifier, literal } from './quote.js';
import { review } from './review.js';
import { extrasOf } from './swap-in-extras.js';
import { family, refuseToReplace, swapTables, takesInPlace } from './swap-in-steps.js';

export function clickHouseSwapIn(clickhouse: ClickHouse, place: Place, timeouts: Timeouts): SwapIn {
  const { address, definition } = place;
  const [names, layout] = [namesOf(address), layoutOf(definition)];
  const { isUsers } = layout.into;
  const keys = (it: Layout): unknown => [sortingKey(it), it.into.partitionBy];
  const hasNewKeys = (before?: Definition): boolean =>
    !isUsers && before !== undefined && !isDeepStrictEqual(keys(layoutOf(before)), keys(layout));
  const extras = (table: Description, before?: Definition): string[] =>
    extrasOf(table, [layout, ...(before ? [layoutOf(before)] : [])], layout);

  return {
    async check() {
      const [table, view] = [
        await describe(clickhouse, address),
        await describe(clickhouse, { ...address, table: address.table + VIEW_SUFFIX }),
      ];
      if (view && view.engine !== 'View') throw nameTaken({ name: '', address }, VIEW_SUFFIX);
      if (isUsers || !table) refuseUnsafe(address, await review(clickhouse, address, layout));
      if (table?.partitionKey) refuseToReplace(place, table);
      const ordinary = await clickhouse.query(
        `SELECT 1 FROM system.databases WHERE name = ${literal(address.schema)} AND engine = 'Ordinary'`,
      );
      if (ordinary.length > 0)
        throw new Refusal(
          `The database ${address.schema} has the Ordinary engine, which cannot replace a table in one step. Name a table of an Atomic one in into.table.`,
        );
    },

    async makeShadow(shadow, before) {
      const table = await describe(clickhouse, address);
      if (!table) return;
      const own = namesOf(shadow.address);
      const columns = (it: Layout): unknown => [it.columns.map(({ name, type }) => [name, type]), it.internal];
      const isSame = !hasNewKeys(before) && (!before || isDeepStrictEqual(columns(layoutOf(before)), columns(layout)));
      if (isUsers || (isSame && (await review(clickhouse, address, layout)).every(({ level }) => level !== 'unsafe'))) {
        const engine = localEngine(table);
        return void (await clickhouse.query(`CREATE TABLE IF NOT EXISTS ${own.table} AS ${names.table} ${engine}`));
      }
      refuseToReplace(place, table);
      await clickhouse.query(createTable(own, layoutOf(shadow.definition)));
      // What does not fit the new layout shows among the losses.
      for (const extra of extras(table, before)) {
        await clickhouse.run(`ALTER TABLE ${own.table} ${extra}`).catch((error: unknown) => {
          if (!(error instanceof Rejection)) throw error;
        });
      }
    },

    async losses(shadow, before) {
      const [table, next] = [await describe(clickhouse, address), await describe(clickhouse, shadow.address)];
      if (!next) throw shadowGone();
      if (!table) return { dropped: [], views: [] };
      const views = (await viewsOn(clickhouse, address)).map((view) => showAddress(view.address));
      if (takesInPlace(table, next)) return { dropped: [], views };
      refuseToReplace(place, table);
      const kept = extras(next, before);
      const dropped = extras(table, before).flatMap((it) => (kept.includes(it) ? [] : [it.replace(/^(ADD|MODIFY) /, '')]));
      if (before && !hasNewKeys(before)) {
        if (table.sortingKey !== next.sortingKey && family(table) === family(next))
          dropped.push(`ORDER BY (${table.sortingKey})`);
        if (table.partitionKey !== next.partitionKey) dropped.push(`PARTITION BY ${table.partitionKey}`);
      }
      return { dropped, views };
    },

    async count(_, shadow) {
      const { table, view } = namesOf(shadow.address);
      const { sign, hash } = layout.internal;
      const unmatched = `(SELECT count() FROM (SELECT 1 FROM ${table} GROUP BY ${identifier(hash)} HAVING sum(${identifier(sign)}) < 0))`;
      const found: string[] = [];
      for await (const lines of clickhouse.lines(
        `SELECT count(), ${shadow.isRestart && layout.into.mode === 'sign' ? unmatched : 0} FROM ${view}`,
      ))
        found.push(...lines);
      const counts = found[0].split('\t').map(Number);
      return { rows: counts[0], unmatched: counts[1] };
    },

    swapIn: (sql, entry, shadowTable) => swapTables(clickhouse, sql, entry, shadowPlace(place, shadowTable), timeouts),
  };
}
