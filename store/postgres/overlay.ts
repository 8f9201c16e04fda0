import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Layout } from '../../changelog/layout.js';
import { isStray } from '../ledger/corrections.js';
import {
  CORRECTED_SUFFIX,
  keyColumns,
  OVERLAY_SUFFIX,
  overlayColumns,
  overlayRows,
  OWN_COLUMNS,
  type Overlay,
  type Presence,
} from '../overlay.js';
import type { Address } from '../table.js';
import { valueArray } from './arrays.js';
import { isCorrectedView } from './catalog.js';
import { columnArrays } from './column-arrays.js';
import { arrayItem, declaredType } from './columns.js';
import { valuesOf } from './keys.js';
import { namesOf, runAll } from './layout.js';
import type { Sql } from './postgres.js';
import { privilegeProblems } from './privileges.js';
import { identifier, identifiers } from './quote.js';

/** The key's values. -0 equals 0 in Postgres and in a key, but rows that differ by it are two. */
function keyValues(layout: Layout, alias: string): string[] {
  return keyColumns(layout).map(({ name, type }) => {
    const value = alias + identifier(name);
    if (layout.key.length > 0) return value;
    if (type.kind === 'float') return `float8send(${value})`;
    return arrayItem(type)?.kind === 'float' ? `array_send(${value})` : value;
  });
}

/** A join by IS NOT DISTINCT FROM alone can be neither hashed nor indexed. This takes NULL, and a key of any size. */
const keyHash = (layout: Layout, alias: string): string => `hash_record_extended(ROW(${keyValues(layout, alias).join(', ')}), 0)`;

export function overlayCreation(address: Address, layout: Layout): string[] {
  const { view, overlay, corrected } = namesOf(address);
  const list = identifiers(layout.columns);
  const own = OWN_COLUMNS.map(({ name, type }) => `NULL::${declaredType(type)} AS ${name}`);
  const live = keyValues(layout, 'l.');
  const same = keyValues(layout, 'o.').map((value, c) => `${value} IS NOT DISTINCT FROM ${live[c]}`);
  // A sign table has no index on its key, which may be too long for one.
  const indexed = layout.into.mode === 'upsert' ? [identifiers(keyColumns(layout)), `(${keyHash(layout, '')})`] : [];
  return [
    // The types are those of the live rows, which in a user's table may be wider than the pipeline's.
    `CREATE TABLE ${overlay} AS SELECT ${list}, ${own.join(', ')} FROM ${view} WITH NO DATA`,
    `ALTER TABLE ${overlay} ADD PRIMARY KEY (_trueup_key, _trueup_place), ALTER _trueup_count SET NOT NULL`,
    ...indexed.map((parts) => `CREATE INDEX ON ${overlay} (${parts})`),
    `CREATE OR REPLACE VIEW ${corrected} AS SELECT ${list} FROM ${view} l WHERE NOT EXISTS (SELECT FROM ${overlay} o ` +
      `WHERE _trueup_count <> 0 AND ${keyHash(layout, 'o.')} = ${keyHash(layout, 'l.')} AND ${same.join(' AND ')}) ` +
      // Postgres expects a thousand rows of each series, and would plan the reader's query for that many.
      `UNION ALL SELECT ${list} FROM ${overlay} WHERE _trueup_count = 1 ` +
      `UNION ALL SELECT ${list} FROM ${overlay}, generate_series(1, _trueup_count) AS _trueup_copy WHERE _trueup_count > 1`,
  ];
}

function columnsOf(sql: Sql, relation: string): Promise<{ name: string }[]> {
  return sql.query(
    `SELECT attname AS name, atttypid, atttypmod, attcollation FROM pg_attribute
     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    [relation],
  );
}

export function postgresOverlay(postgres: Sql, address: Address, layout: Layout): Overlay {
  const { view, overlay, corrected } = namesOf(address);
  const columns = overlayColumns(layout);

  async function look(sql: Sql): Promise<Presence> {
    const occupant = (name: string, isOwn: string): string =>
      `CASE WHEN ${isOwn} THEN 'own' WHEN to_regclass(${name}) IS NOT NULL THEN 'other' END`;
    const isOverlay = `EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = '_trueup_place')`;
    const [presence] = await sql.query<Presence>(
      `SELECT ${occupant('$1', isOverlay)} AS table, ${occupant('$2', isCorrectedView('$2', '$1'))} AS view`,
      [overlay, corrected],
    );
    return presence;
  }

  async function dropView(sql: Sql): Promise<Presence> {
    const presence = await look(sql);
    if (presence.view === 'own') await runAll(sql, [`DROP VIEW ${corrected}`]);
    return presence;
  }

  async function make(sql: Sql): Promise<void> {
    const { table, view: held } = await look(sql);
    const creation = overlayCreation(address, layout);
    const [makeTable, makeView] = [creation.slice(0, -1), held === 'other' ? [] : creation.slice(-1)];
    if (!table) return runAll(sql, [...makeTable, ...makeView]);
    const [had, wanted] = [await columnsOf(sql, overlay), await columnsOf(sql, view)];
    const hasRows = (await sql.query(`SELECT FROM ${overlay} LIMIT 1`)).length > 0;
    // Rows that were copied would be hidden from the snapshot of an audit that is under way.
    if (hasRows && isDeepStrictEqual(had.slice(0, -OWN_COLUMNS.length), wanted)) return runAll(sql, makeView);
    // The old table is dropped last, so that the view is only replaced, and what the user has built on it stays.
    const name = `_trueup_${randomBytes(8).toString('hex')}`;
    const old = namesOf({ ...address, table: name }).table;
    const kept = identifiers(columns.filter((column) => had.some((it) => it.name === column.name)));
    const copy = hasRows ? [`INSERT INTO ${overlay} (${kept}) SELECT ${kept} FROM ${old}`] : [];
    await runAll(sql, [`ALTER TABLE ${overlay} RENAME TO ${name}`, ...makeTable, ...copy, ...makeView, `DROP TABLE ${old}`]);
  }

  return {
    look,
    privileges: () => privilegeProblems(postgres, address, layout, { tables: [OVERLAY_SUFFIX], view: CORRECTED_SUFFIX }),

    make,
    refit: async (sql) => ((await look(sql)).table === 'own' ? make(sql) : undefined),

    async put(sql, _, page) {
      const [keys, rows] = [page.map(({ key }) => key), overlayRows(page, false)];
      await sql.query(`DELETE FROM ${overlay} WHERE _trueup_key = ANY ($1::text[])`, [valueArray('text', keys)]);
      if (rows.picks.length === 0) return;
      const insert = `INSERT INTO ${overlay} (${identifiers(columns)}) SELECT ${valuesOf(columns, 1).join(', ')}`;
      await sql.query(insert, columnArrays(rows, columns));
    },

    async sweep(sql, { id }) {
      await sql.query(`DELETE FROM ${overlay} o WHERE ${isStray('o._trueup_key', 'o._trueup_place', '0')}`, [id]);
    },

    async empty(sql) {
      if ((await look(sql)).table === 'own') await sql.query(`DELETE FROM ${overlay}`);
    },
    dropView: async (sql) => void (await dropView(sql)),
    async drop(sql) {
      if ((await dropView(sql)).table === 'own') await runAll(sql, [`DROP TABLE ${overlay}`]);
    },
  };
}
