import { randomUUID } from 'node:crypto';
import { splitColumns } from '../../changelog/cells/split.js';
import type { Rows } from '../../changelog/changes.js';
import { isNested } from '../../changelog/column-type.js';
import type { Layout } from '../../changelog/layout.js';
import { keyColumns, type Column } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import { straysAmong, type Stamp } from '../ledger/corrections.js';
import {
  CORRECTIONS,
  overlayColumns,
  overlayRows,
  OWN_COLUMNS,
  type Occupant,
  type Overlay,
  type OverlayKind,
  type Presence,
  type Suffixes,
} from '../overlay.js';
import type { Sql } from '../postgres/postgres.js';
import { VIEW_SUFFIX, type Address } from '../table.js';
import { blockColumn } from './block.js';
import { columnsOf, type StoredColumn } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { declaration, declaredType } from './columns.js';
import { DURABLE, ENGINES, namesOf, qualified } from './layout.js';
import { NativeWriter } from './native.js';
import { lackingGrants } from './privileges.js';
import { identifier, identifiers, literal } from './quote.js';

const PAGE_STAMPS = 20_000;

const beside = (address: Address, suffix: string): Address => ({ ...address, table: address.table + suffix });

/** What follows FROM, for the corrections in force. */
export const inForce = (overlay: string): string => `${overlay} FINAL WHERE _trueup_count != 0`;

function overlayBody({ columns }: Layout): string {
  const all = [...columns, ...OWN_COLUMNS].map(declaration).join(', ');
  return `(${all}) ENGINE = ${ENGINES.upsert}(_trueup_batch) ORDER BY (_trueup_key, _trueup_place) SETTINGS ${DURABLE}`;
}

export function createOverlay(address: Address, layout: Layout, { table }: Suffixes): string {
  return `CREATE TABLE IF NOT EXISTS ${qualified(beside(address, table))} ${overlayBody(layout)}`;
}

/** The columns of `_live`. In a user's table their types may be wider than the pipeline's. */
export type Held = readonly StoredColumn[];

export const heldBy = (clickhouse: ClickHouse, address: Address): Promise<Held> =>
  columnsOf(clickhouse, beside(address, VIEW_SUFFIX));

// Both sides are cast, so that keys still match while one table has been widened and the other has not.
function heldValue({ name, type }: Column, live: Held): string {
  const held = live.find((column) => column.name === name)?.type ?? declaredType(type);
  return isNested(type) ? identifier(name) : `CAST(${identifier(name)}, ${literal(held)})`;
}

/** As bytes, a key with NULL or NaN in it equals itself, whatever the reader's settings. */
export function keyBytes(columns: readonly Column[], live: Held): string {
  return `formatRow('RowBinary', ${columns.map((column) => heldValue(column, live)).join(', ')})`;
}

/** The query of `_corrected`. If it is flagged, each row says in `_trueup_corrected` whether it is a correction's. */
export function correctedRows(address: Address, layout: Layout, live: Held, isFlagged = false): string {
  const { view, overlay } = namesOf(address);
  const key = keyBytes(keyColumns(layout), live);
  const flag = (value: boolean): string => (isFlagged ? `, ${value} AS _trueup_corrected` : '');
  return (
    `SELECT ${identifiers(layout.columns)}${flag(false)} FROM ${view} WHERE ${key} NOT IN (SELECT ${key} FROM ${inForce(overlay)}) ` +
    `UNION ALL SELECT ${layout.columns.map((column) => heldValue(column, live)).join(', ')}${flag(true)} ` +
    `FROM ${overlay} FINAL ARRAY JOIN range(toUInt64(greatest(_trueup_count, 0))) AS _trueup_copy`
  );
}

const createCorrected = (address: Address, layout: Layout, live: Held): string =>
  `CREATE OR REPLACE VIEW ${namesOf(address).corrected} AS ${correctedRows(address, layout, live)}`;

export function overlayCreation(address: Address, layout: Layout): string[] {
  return [createOverlay(address, layout, CORRECTIONS), createCorrected(address, layout, [])];
}

/** A user with no privilege on these names sees neither, and is not refused: most pipelines never need them. */
export async function lookForOverlay(
  clickhouse: ClickHouse,
  address: Address,
  suffixes = CORRECTIONS,
): Promise<Presence & { hasRows: boolean }> {
  const [table, view] = [suffixes.table, suffixes.view].map((suffix) => address.table + suffix);
  const found = await clickhouse.query<{ name: string; engine: string; statement: string; rows: number | null }>(
    `SELECT name, engine, create_table_query AS statement, total_rows AS rows FROM system.tables
     WHERE database = ${literal(address.schema)} AND name IN (${literal(table)}, ${literal(view)})`,
  );
  const occupant = (name: string, engine: string, sign: string): Occupant => {
    const it = found.find((row) => row.name === name);
    return it ? (it.engine.endsWith(engine) && it.statement.includes(sign) ? 'own' : 'other') : null;
  };
  const own = occupant(table, ENGINES.upsert, '_trueup_place');
  const hasRows = own === 'own' && found.some(({ name, rows }) => name === table && rows !== 0);
  return { table: own, view: occupant(view, 'View', '_trueup_copy'), hasRows };
}

async function encode(columns: readonly Column[], { changes, picks }: Rows): Promise<Buffer> {
  const out = new NativeWriter();
  out.begin(columns.length, picks.length);
  const nextColumn = splitColumns(changes, picks);
  for (const [c, { type }] of columns.entries()) out.column(blockColumn(c), type, nextColumn());
  return (await import('lz4-napi')).compressFrameSync(out.block, { blockChecksums: true });
}

/** `copies` are the names of an audit's copies of it. */
export function overlayOfKind(
  clickhouse: ClickHouse,
  address: Address,
  layout: Layout,
  { suffixes, createView, dependent }: OverlayKind,
  copies: readonly string[] = [],
): Overlay {
  const [overlay, shown] = [suffixes.table, suffixes.view].map((suffix) => qualified(beside(address, suffix)));
  const { marker } = namesOf(address);
  const columns = overlayColumns(layout);
  const look = (): Promise<Presence> => lookForOverlay(clickhouse, address, suffixes);

  async function drop(sql: Sql): Promise<void> {
    await dependent?.drop(sql);
    const { table, view } = await look();
    for (const name of [...(view === 'own' ? [shown] : []), ...(table === 'own' ? [...copies, overlay] : [])])
      await clickhouse.run(`DROP TABLE IF EXISTS ${name} SYNC`);
  }

  async function make(sql: Sql, isViewFree: boolean): Promise<void> {
    const makeView = await createView(sql);
    if (!makeView) return drop(sql);
    const had = await columnsOf(clickhouse, beside(address, suffixes.table));
    const changes = layout.columns.flatMap((column) => {
      const type = had.find(({ name }) => name === column.name)?.type;
      return type === declaredType(column.type) ? [] : `${type ? 'MODIFY' : 'ADD'} COLUMN ${declaration(column)}`;
    });
    if (had.length === 0) await clickhouse.query(createOverlay(address, layout, suffixes));
    else if (changes.length > 0) await clickhouse.run(`ALTER TABLE ${overlay} ${changes.join(', ')}`);
    // CREATE OR REPLACE VIEW would replace even a table, with all its rows.
    if (isViewFree) await clickhouse.query(makeView);
    await dependent?.refit(sql);
  }

  return {
    look,
    privileges: () =>
      lackingGrants(clickhouse, [
        `SELECT, INSERT, ALTER DELETE, CREATE TABLE, DROP TABLE ON ${overlay}`,
        `SELECT, INSERT, CREATE TABLE, DROP TABLE ON ${shown}`,
        ...copies.map((copy) => `SELECT, INSERT, ALTER DELETE, CREATE TABLE, DROP TABLE ON ${copy}`),
      ]),

    make: (sql) => make(sql, true),
    async refit(sql) {
      const { table, view } = await look();
      if (table === 'own') await make(sql, view !== 'other');
    },

    async put(_, { uid }, page) {
      const token = randomUUID();
      const isWritten = await clickhouse.insert({
        into: `${overlay} (${identifiers(columns)})`,
        select: columns.map((_, c) => blockColumn(c)).join(', '),
        structure: columns.map(({ type }, c) => `${blockColumn(c)} ${declaredType(type)}`).join(', '),
        block: await encode(columns, overlayRows(page, true)),
        // After a reset or a rebuild the batches count from zero again, and an insert that came late would outrank them.
        fence: `(SELECT count() > 0 AND countIf(pipeline != ${literal(uid)}) = 0 FROM ${marker})`,
        token,
        queryId: `trueup-${token}`,
      });
      if (!isWritten) throw new Outage(clickhouse.name, `it did not take the rows for ${address.table}${suffixes.table}`);
    },

    async sweep(sql, entry) {
      for (let after = 'true'; ;) {
        const stamps = await clickhouse.query<Stamp>(
          `SELECT _trueup_key AS key, _trueup_place AS place, _trueup_batch AS batch FROM (SELECT ${identifiers(OWN_COLUMNS)}
           FROM ${inForce(overlay)} AND ${after}) ORDER BY key, place LIMIT ${PAGE_STAMPS}`,
        );
        const strays = stamps.length > 0 ? await straysAmong(sql, entry, stamps) : [];
        if (strays.length > 0) {
          const list = strays.map(({ key, place, batch }) => `(${literal(key)}, ${place}, ${batch})`).join();
          await clickhouse.run(`ALTER TABLE ${overlay} DELETE WHERE (_trueup_key, _trueup_place, _trueup_batch) IN (${list})`);
        }
        if (stamps.length < PAGE_STAMPS) return;
        const { key, place } = stamps[stamps.length - 1];
        after = `(_trueup_key, _trueup_place) > (${literal(key)}, ${place})`;
      }
    },

    async empty(sql) {
      await dependent?.empty(sql);
      if ((await look()).table === 'own') await clickhouse.run(`CREATE OR REPLACE TABLE ${overlay} ${overlayBody(layout)}`);
    },
    drop,
  };
}

export function clickHouseOverlay(clickhouse: ClickHouse, address: Address, layout: Layout, dependent?: Overlay): Overlay {
  const createView = async (): Promise<string> => createCorrected(address, layout, await heldBy(clickhouse, address));
  const kind = { suffixes: CORRECTIONS, createView, dependent };
  return overlayOfKind(clickhouse, address, layout, kind, [namesOf(address).overlayCut]);
}
