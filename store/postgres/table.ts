import { layoutOf } from '../../changelog/layout.js';
import type { Definition } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { gone } from '../ledger/commit.js';
import type { Entry } from '../ledger/pipelines.js';
import { adoptOverlay } from '../overlay.js';
import { fixesOf } from '../problems.js';
import * as refusals from '../refusals.js';
import { MADE_BY_TRUEUP, MARKER_SUFFIX, showAddress, VIEW_SUFFIX, type Address, type Table } from '../table.js';
import { columnOf, renderRow } from './columns.js';
import { pages } from './cursor.js';
import { asStored } from './held-types.js';
import { createMarker, createTable, createView, namesOf, runAll } from './layout.js';
import { postgresOverlay } from './overlay.js';
import type { Postgres, Sql } from './postgres.js';
import { privilegeProblems } from './privileges.js';
import { changesBetween, review } from './review.js';
import { postgresRevised } from './windows.js';

async function oidOf(sql: Sql, name: string): Promise<string | null> {
  return (await sql.query<{ oid: string | null }>('SELECT to_regclass($1)::oid::text AS oid', [name]))[0].oid;
}

/** What bears a name that trueup needs. A user's own table or view may have it by chance. */
async function occupant(sql: Sql, name: string): Promise<'marker' | 'view' | 'other' | undefined> {
  const rows = await sql.query<{ kind: string; columns: string | null }>(
    `SELECT relkind::text AS kind, (SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum) FROM pg_attribute
       WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
     FROM pg_class c WHERE oid = to_regclass($1)`,
    [name],
  );
  if (rows.length === 0) return undefined;
  if (rows[0].kind === 'v') return 'view';
  return rows[0].columns === 'pipeline uuid, batch bigint' ? 'marker' : 'other';
}

/** As one ALTER, so that the table is rewritten once. */
function merged(table: string, statements: readonly string[]): string[] {
  const head = `ALTER TABLE ${table} `;
  const changes = statements.filter((it) => it.startsWith(head)).map((it) => it.slice(head.length));
  return [...statements.filter((it) => !it.startsWith(head)), ...(changes.length > 0 ? [head + changes.join(', ')] : [])];
}

export function postgresTable(postgres: Postgres, address: Address, definition: Definition): Table {
  const names = namesOf(address);
  const layout = layoutOf(definition);
  const { isUsers } = layout.into;
  const revised = postgresRevised(postgres, address, layout);
  const overlay = postgresOverlay(postgres, address, layout, revised);

  async function inspect(sql: Sql): ReturnType<Table['inspect']> {
    const isFilled = async (name: string): Promise<boolean> => (await sql.query(`SELECT FROM ${name} LIMIT 1`)).length > 0;
    return {
      isClaimed: (await occupant(sql, names.marker)) === 'marker' && (await isFilled(names.marker)),
      hasRows: (await oidOf(sql, names.table)) !== null && (await isFilled(names.table)),
    };
  }

  async function drop(sql: Sql, tables: readonly string[]): Promise<void> {
    await overlay.drop(sql);
    await runAll(sql, [`DROP VIEW IF EXISTS ${names.view}`, `DROP TABLE IF EXISTS ${tables.join(', ')}`]);
  }

  async function isDisposable(sql: Sql): Promise<boolean> {
    const made = await sql.query(`SELECT WHERE obj_description(to_regclass($1), 'pg_class') = $2`, [names.table, MADE_BY_TRUEUP]);
    return !isUsers && made.length > 0;
  }

  async function obstacles(sql: Sql, who: refusals.Who): Promise<Refusal[]> {
    const { isClaimed, hasRows } = await inspect(sql);
    if (isClaimed && (await oidOf(sql, names.table)) !== null) return [refusals.foreignMarker(who)];
    const [marker, view] = [await occupant(sql, names.marker), await occupant(sql, names.view)];
    return [
      ...(hasRows ? [refusals.foreignRows(who)] : []),
      ...(marker && marker !== 'marker' ? [refusals.nameTaken(who, MARKER_SUFFIX)] : []),
      ...(view && !(marker && view === 'view') ? [refusals.nameTaken(who, VIEW_SUFFIX)] : []),
    ];
  }

  return {
    overlay,
    revised,
    inspect,
    obstacles,
    review: () => review(postgres, address, layout),
    privileges: () => privilegeProblems(postgres, address, layout),
    changesFrom: (sql, before) => changesBetween(sql, address, before, definition),
    checkLayout: async () => refusals.refuseUnsafe(address, await review(postgres, address, layout)),

    async claim(sql, entry) {
      const [obstacle] = await obstacles(sql, entry);
      if (obstacle) throw obstacle;
      refusals.refuseUnsafe(address, await review(sql, address, layout));
      if ((await oidOf(sql, names.table)) === null) await runAll(sql, createTable(names, layout));
      // A marker that outlived its table is emptied.
      const hasMarker = (await oidOf(sql, names.marker)) !== null;
      await runAll(sql, [createView(names, layout), hasMarker ? `DELETE FROM ${names.marker}` : createMarker(names)]);
      await adoptOverlay(sql, overlay);
      await sql.query(`INSERT INTO ${names.marker} (pipeline, batch) VALUES ($1, 0)`, [entry.uid]);
      return (await oidOf(sql, names.table)) ?? '';
    },

    async alter(sql, before) {
      const { needed, barred } = await changesBetween(sql, address, before, definition);
      refusals.refuseUnsafe(address, isUsers && barred.length === 0 ? needed : barred);
      await runAll(sql, [...merged(names.table, fixesOf(needed)), createView(names, layout)]);
      await overlay.refit(sql);
    },

    async verify(entry) {
      // The ledger is asked, not the entry: a dump that is restored under a worker gives the table and the ledger a new oid.
      const [table] = await postgres.query<{ isSame: boolean | null }>(
        'SELECT to_regclass($2) = table_oid AS "isSame" FROM trueup.pipelines WHERE uid = $1',
        [entry.uid, names.table],
      );
      if (!table) throw gone();
      if (table.isSame === null) throw refusals.tableDropped(entry);
      if (!table.isSame) throw refusals.tableReplaced(entry);
      if ((await oidOf(postgres, names.marker)) === null) throw refusals.markerLost(entry);
      // One statement, so that both batch numbers are of one moment.
      const [state] = await postgres.query<{ ledger: number; table: number | null; markers: number }>(
        `SELECT batch AS ledger, (SELECT batch FROM ${names.marker} WHERE pipeline = $1) AS table,
           (SELECT count(*) FROM ${names.marker}) AS markers
         FROM trueup.pipelines WHERE uid = $1`,
        [entry.uid],
      );
      if (!state) throw gone();
      if (state.table === null) throw state.markers > 0 ? refusals.foreignMarker(entry) : refusals.markerLost(entry);
      if (state.table > state.ledger) throw refusals.ledgerRestored(entry, state.table);
      if (state.table < state.ledger) throw refusals.tableRestored(entry, state.table);
    },

    hasView: async () => (await oidOf(postgres, names.view)) !== null,
    drop: (sql) => drop(sql, isUsers ? [names.marker] : [names.table, names.marker]),
    isDisposable,
    release: async (sql) => drop(sql, (await isDisposable(sql)) ? [names.table, names.marker] : [names.marker]),

    live: (columns, onRows, view = 'view') =>
      postgres.transaction({ isPatient: true }, async (sql) => {
        const stored = await asStored(sql, names[view], layoutOf({ ...definition, columns }).columns);
        const query = `SELECT ${renderRow(stored, 0, columnOf('t'))} AS row FROM ${names[view]} t`;
        for await (const page of pages<{ row: string }>(sql, query)) if (!(await onRows(page.map(({ row }) => row)))) break;
      }),
  };
}

/** Ends a batch's writes: the marker moves on, unless the table is not the one that had the last batch. */
export async function moveMarker(sql: Sql, entry: Entry, batch: number): Promise<void> {
  const { table, marker } = namesOf(entry.address);
  const moved = await sql.query(
    `UPDATE ${marker} SET batch = $2::bigint WHERE pipeline = $1 AND batch = $2::bigint - 1
       AND to_regclass($3) = (SELECT table_oid FROM trueup.pipelines WHERE uid = $1) RETURNING batch`,
    [entry.uid, batch, table],
  );
  if (moved.length === 0)
    throw new Refusal(`The table ${showAddress(entry.address)} does not follow on from the ledger's last batch.`);
}
