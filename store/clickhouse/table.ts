import { isDeepStrictEqual } from 'node:util';
import { layoutOf } from '../../changelog/layout.js';
import type { Definition } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { batchOfBlock, possibleMarks } from '../ledger/outbox.js';
import type { Entry } from '../ledger/pipelines.js';
import { adoptOverlay } from '../overlay.js';
import type { Sql } from '../postgres/postgres.js';
import { filledColumn, fixesOf, type Problem } from '../problems.js';
import * as refusals from '../refusals.js';
import { changedColumns, MADE_BY_TRUEUP, MARKER_SUFFIX, showAddress, VIEW_SUFFIX, type Address, type Table } from '../table.js';
import { columnsOf, describe, isReplica, shapeOf } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { storedRow } from './held-types.js';
import { createView, creation, namesOf } from './layout.js';
import { firstMark, readMarks, type Mark } from './marker.js';
import { nanosecondProblems } from './nanoseconds.js';
import { clickHouseOverlay } from './overlay.js';
import { privilegeProblems } from './privileges.js';
import { identifier } from './quote.js';
import { columnProblems, review } from './review.js';
import { clickHouseRevised } from './windows.js';

export function clickHouseTable(clickhouse: ClickHouse, postgres: Sql, address: Address, definition: Definition): Table {
  const names = namesOf(address);
  const layout = layoutOf(definition);
  const { isUsers } = layout.into;
  const revised = clickHouseRevised(clickhouse, address, layout);
  const overlay = clickHouseOverlay(clickhouse, address, layout, revised);

  const beside = (suffix: string): Address => ({ ...address, table: address.table + suffix });

  /** A user's own table may have the marker's name by chance. */
  async function hasMarker(): Promise<boolean> {
    return (await columnsOf(clickhouse, beside(MARKER_SUFFIX))).map(({ name }) => name).join() === 'pipeline,batch,block';
  }

  async function marks(): Promise<Mark[]> {
    return (await describe(clickhouse, beside(MARKER_SUFFIX))) && (await hasMarker()) ? readMarks(clickhouse, address) : [];
  }

  async function obstacles(_: Sql, who: refusals.Who): Promise<Refusal[]> {
    const isThere = (await describe(clickhouse, address)) !== undefined;
    if (isThere && (await marks()).some(({ pipeline }) => pipeline !== who.uid)) return [refusals.foreignMarker(who)];
    // The marker is made before the view, so it is looked for after it: another ledger may be making both.
    const view = await describe(clickhouse, beside(VIEW_SUFFIX));
    const marker = await describe(clickhouse, beside(MARKER_SUFFIX));
    return [
      ...((await hasRows()) ? [refusals.foreignRows(who)] : []),
      ...(marker && !(await hasMarker()) ? [refusals.nameTaken(who, MARKER_SUFFIX)] : []),
      // CREATE OR REPLACE VIEW would replace even a table, with all its rows.
      ...(view && !(marker && view.engine === 'View') ? [refusals.nameTaken(who, VIEW_SUFFIX)] : []),
    ];
  }

  async function changesFrom(sql: Sql, before: Definition): Promise<{ needed: Problem[]; barred: Problem[] }> {
    const shape = await shapeOf(clickhouse, address);
    if (!shape) return { needed: [], barred: [] };
    const { added, changed } = changedColumns(before, definition);
    const problems = columnProblems(shape, layout).filter(({ column }) => changed.some((name) => name === column));
    const barred = problems.filter(({ fix }) => fix.length === 0);
    barred.push(...(await nanosecondProblems(clickhouse, sql, address, before, definition)));
    for (const { name, defaultKind } of shape.columns.filter((column) => added.includes(column.name))) {
      const query = `SELECT 1 FROM ${names.table} WHERE ${identifier(name)} IS NOT NULL LIMIT 1`;
      if (defaultKind || (await clickhouse.query(query)).length > 0)
        barred.push(filledColumn(name, names.table, identifier(name)));
    }
    return { needed: problems.filter(({ fix }) => fix.length > 0), barred };
  }

  // The marker goes last, so that a drop which was cut off is still known as trueup's to finish.
  async function drop(tables: readonly string[]): Promise<void> {
    await overlay.drop(postgres);
    for (const name of [names.cut, names.view, ...tables, names.marker])
      await clickhouse.run(`DROP TABLE IF EXISTS ${name} SYNC`);
  }

  const isDisposable = async (): Promise<boolean> =>
    !isUsers && (await describe(clickhouse, address))?.comment === MADE_BY_TRUEUP;

  async function hasRows(): Promise<boolean> {
    // A Distributed table is refused for its engine, and its cluster may be away.
    if (!(await describe(clickhouse, address))?.engine.endsWith('MergeTree')) return false;
    return (await clickhouse.query(`SELECT 1 FROM ${names.table} LIMIT 1`)).length > 0;
  }

  /** Gives the table's identity. */
  async function checkLayout(entry: Entry): Promise<string> {
    const description = await describe(clickhouse, address);
    if (!description) throw refusals.tableDropped(entry);
    refusals.refuseUnsafe(address, await review(clickhouse, address, layout));
    return description.identity;
  }

  async function ownMark(entry: Entry): Promise<Mark> {
    const found = await marks();
    if (found.length === 0) throw refusals.markerLost(entry);
    if (found.some(({ pipeline }) => pipeline !== entry.uid)) throw refusals.foreignMarker(entry);
    return found[0];
  }

  async function checkIdentity(entry: Entry): Promise<void> {
    const description = await describe(clickhouse, address);
    if (!description) throw refusals.tableDropped(entry);
    if (description.identity === entry.identity) return;
    if (!isReplica(entry.identity) || !isReplica(description.identity)) throw refusals.tableReplaced(entry);
    throw new Refusal(
      `${showAddress(address)} is not the replica that this pipeline wrote, and inserts are fenced only while they all go to one. ` +
        `Name that server in the URL, not a load balancer, or ${refusals.startAgain(entry.name)}.`,
    );
  }

  return {
    overlay,
    revised,
    inspect: async () => ({ isClaimed: (await marks()).length > 0, hasRows: await hasRows() }),
    checkLayout: async (entry) => void (await checkLayout(entry)),

    review: () => review(clickhouse, address, layout),
    privileges: () => privilegeProblems(clickhouse, address, layout),
    obstacles,
    changesFrom,

    async claim(sql, entry) {
      // Before the look at the table, which another ledger makes before its marker.
      const isForeign = (await marks()).some(({ pipeline }) => pipeline !== entry.uid);
      const [obstacle] = await obstacles(sql, entry);
      if (obstacle) throw obstacle;
      refusals.refuseUnsafe(address, await review(clickhouse, address, layout));
      // A marker that outlived its table.
      if (isForeign) await drop([]);
      for (const statement of creation(address, layout).slice(isUsers ? 1 : 0)) await clickhouse.query(statement);
      await firstMark(clickhouse, entry);
      await ownMark(entry);
      await adoptOverlay(sql, overlay);
      return checkLayout(entry);
    },

    async alter(sql, before) {
      const { needed, barred } = await changesFrom(sql, before);
      refusals.refuseUnsafe(address, isUsers && barred.length === 0 ? needed : barred);
      for (const statement of [...fixesOf(needed), createView(names, layout)]) await clickhouse.run(statement);
      await overlay.refit(sql);
    },

    async verify(entry) {
      // The ledger comes first: once the pipeline has been reset, the table is not the one at fault.
      let before = await possibleMarks(postgres, entry);
      await checkIdentity(entry);
      // Other workers may be delivering, so a mark is out of place only if the ledger stood still around the look at it.
      for (;;) {
        const { batch, block } = await ownMark(entry);
        if (before.includes(block)) return;
        const after = await possibleMarks(postgres, entry);
        if (after.includes(block)) return;
        if (isDeepStrictEqual(before, after)) {
          throw (batch < batchOfBlock(before[0]) ? refusals.tableRestored : refusals.ledgerRestored)(entry, batch);
        }
        before = after;
      }
    },

    hasView: async () => (await describe(clickhouse, beside(VIEW_SUFFIX))) !== undefined,
    drop: () => drop(isUsers ? [] : [names.table]),
    isDisposable,
    release: async () => drop((await isDisposable()) ? [names.table] : []),

    async live(columns, onRows, view = 'view') {
      for await (const rows of clickhouse.lines(
        `SELECT ${storedRow(layoutOf({ ...definition, columns }).columns, 0)} FROM ${names[view]}`,
      ))
        if (!(await onRows(rows))) break;
    },
  };
}
