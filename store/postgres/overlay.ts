import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Layout } from '../../changelog/layout.js';
import { keyColumns, type Column } from '../../changelog/pipeline.js';
import { isStray } from '../ledger/corrections.js';
import {
  CORRECTIONS,
  overlayColumns,
  overlayRows,
  OWN_COLUMNS,
  type Overlay,
  type OverlayKind,
  type Presence,
  type Suffixes,
} from '../overlay.js';
import { VIEW_SUFFIX, type Address } from '../table.js';
import { valueArray } from './arrays.js';
import { readsOverlay } from './catalog.js';
import { columnArrays } from './column-arrays.js';
import { arrayItem, declaredType } from './columns.js';
import { valuesOf } from './keys.js';
import { lockView, nameBeside, namesOf, runAll } from './layout.js';
import type { Sql } from './postgres.js';
import { privilegeProblems } from './privileges.js';
import { identifier, identifiers } from './quote.js';

/** Some of the key's values. -0 equals 0 in Postgres and in a key, but rows that differ by it are two. */
function keyValues(layout: Layout, columns: readonly Column[], alias: string): string[] {
  return columns.map(({ name, type }) => {
    const value = alias + identifier(name);
    if (layout.key.length > 0) return value;
    if (type.kind === 'float') return `float8send(${value})`;
    return arrayItem(type)?.kind === 'float' ? `array_send(${value})` : value;
  });
}

/** A join by IS NOT DISTINCT FROM alone can be neither hashed nor indexed. This takes NULL, and a key of any size. */
const keyHash = (values: readonly string[]): string => `hash_record_extended(ROW(${values.join(', ')}), 0)`;

/** Whether the overlay's row `o` and the live row `l` are equal in these columns. */
export function sameKey(layout: Layout, columns: readonly Column[]): string {
  const [own, live] = ['o.', 'l.'].map((alias) => keyValues(layout, columns, alias));
  const same = own.map((value, c) => `${value} IS NOT DISTINCT FROM ${live[c]}`);
  return [`${keyHash(own)} = ${keyHash(live)}`, ...same].join(' AND ');
}

/** The query of `_corrected`. If it is flagged, each row says in `_trueup_corrected` whether it is a correction's. */
export function correctedRows(address: Address, layout: Layout, isFlagged = false): string {
  const { view, overlay } = namesOf(address);
  const list = (flag: boolean): string => identifiers(layout.columns) + (isFlagged ? `, ${flag} AS _trueup_corrected` : '');
  return (
    `SELECT ${list(false)} FROM ${view} l WHERE NOT EXISTS (SELECT FROM ${overlay} o ` +
    `WHERE _trueup_count <> 0 AND ${sameKey(layout, keyColumns(layout))}) ` +
    // Postgres expects a thousand rows of each series, and would plan the reader's query for that many.
    `UNION ALL SELECT ${list(true)} FROM ${overlay} WHERE _trueup_count = 1 ` +
    `UNION ALL SELECT ${list(true)} FROM ${overlay}, generate_series(1, _trueup_count) AS _trueup_copy WHERE _trueup_count > 1`
  );
}

const createCorrected = (address: Address, layout: Layout): string =>
  `CREATE OR REPLACE VIEW ${namesOf(address).corrected} AS ${correctedRows(address, layout)}`;

export function createOverlay(address: Address, layout: Layout, suffixes: Suffixes): string[] {
  const [overlay, key] = [nameBeside(address, suffixes.table), keyColumns(layout)];
  const own = OWN_COLUMNS.map(({ name, type }) => `NULL::${declaredType(type)} AS ${name}`);
  // A sign table has no index on its key, which may be too long for one.
  const indexed = layout.into.mode === 'upsert' ? [identifiers(key), `(${keyHash(keyValues(layout, key, ''))})`] : [];
  return [
    // The types are those of the live rows, which in a user's table may be wider than the pipeline's.
    `CREATE TABLE ${overlay} AS SELECT ${identifiers(layout.columns)}, ${own.join(', ')} FROM ${namesOf(address).view} WITH NO DATA`,
    `ALTER TABLE ${overlay} ADD PRIMARY KEY (_trueup_key, _trueup_place), ALTER _trueup_count SET NOT NULL`,
    ...indexed.map((parts) => `CREATE INDEX ON ${overlay} (${parts})`),
  ];
}

export function overlayCreation(address: Address, layout: Layout): string[] {
  return [...createOverlay(address, layout, CORRECTIONS), createCorrected(address, layout)];
}

function columnsOf(sql: Sql, relation: string): Promise<{ name: string }[]> {
  return sql.query(
    `SELECT attname AS name, atttypid, atttypmod, attcollation FROM pg_attribute
     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    [relation],
  );
}

export function overlayOfKind(postgres: Sql, address: Address, layout: Layout, kind: OverlayKind): Overlay {
  const { suffixes, createView, dependent } = kind;
  const [view, overlay, shown] = [VIEW_SUFFIX, suffixes.table, suffixes.view].map((suffix) => nameBeside(address, suffix));
  const columns = overlayColumns(layout);

  async function look(sql: Sql): Promise<Presence> {
    const occupant = (name: string, isOwn: string): string =>
      `CASE WHEN ${isOwn} THEN 'own' WHEN to_regclass(${name}) IS NOT NULL THEN 'other' END`;
    const isOverlay = `EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = '_trueup_place')`;
    const [presence] = await sql.query<Presence>(
      `SELECT ${occupant('$1', isOverlay)} AS table, ${occupant('$2', readsOverlay('$2', '$1'))} AS view`,
      [overlay, shown],
    );
    return presence;
  }

  async function drop(sql: Sql): Promise<void> {
    await dependent?.drop(sql);
    const presence = await look(sql);
    if (presence.view === 'own') await runAll(sql, [`DROP VIEW ${shown}`]);
    if (presence.table === 'own') await runAll(sql, [`DROP TABLE ${overlay}`]);
  }

  /** Gives the name of the table that it has set aside, if any. */
  async function fitTable(sql: Sql, { table, view: held }: Presence): Promise<string | void> {
    const makeTable = createOverlay(address, layout, suffixes);
    if (!table) return runAll(sql, makeTable);
    const [had, wanted] = [await columnsOf(sql, overlay), await columnsOf(sql, view)];
    const hasRows = (await sql.query(`SELECT FROM ${overlay} LIMIT 1`)).length > 0;
    // Rows that were copied would be hidden from the snapshot of an audit that is under way.
    if (hasRows && isDeepStrictEqual(had.slice(0, -OWN_COLUMNS.length), wanted)) return;
    const name = `_trueup_${randomBytes(8).toString('hex')}`;
    const old = namesOf({ ...address, table: name }).table;
    const kept = identifiers(columns.filter((column) => had.some((it) => it.name === column.name)));
    const copy = hasRows ? [`INSERT INTO ${overlay} (${kept}) SELECT ${kept} FROM ${old}`] : [];
    await runAll(sql, [...(held === 'own' ? [lockView(shown)] : []), `ALTER TABLE ${overlay} RENAME TO ${name}`]);
    await runAll(sql, [...makeTable, ...copy]);
    return old;
  }

  async function make(sql: Sql): Promise<void> {
    const [presence, makeView] = [await look(sql), await createView(sql)];
    if (!makeView) return drop(sql);
    const old = await fitTable(sql, presence);
    if (presence.view !== 'other') await runAll(sql, [makeView]);
    await dependent?.refit(sql);
    // It is dropped last, so that the views are only replaced, and what the user has built on them stays.
    if (old) await runAll(sql, [`DROP TABLE ${old}`]);
  }

  return {
    look,
    privileges: () => privilegeProblems(postgres, address, layout, { tables: [suffixes.table], view: suffixes.view }),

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
      await dependent?.empty(sql);
      if ((await look(sql)).table === 'own') await sql.query(`DELETE FROM ${overlay}`);
    },
    drop,
  };
}

export function postgresOverlay(postgres: Sql, address: Address, layout: Layout, dependent?: Overlay): Overlay {
  const createView = (): Promise<string> => Promise.resolve(createCorrected(address, layout));
  return overlayOfKind(postgres, address, layout, { suffixes: CORRECTIONS, createView, dependent });
}
