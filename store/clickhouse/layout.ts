/** The statements that make a pipeline's table in ClickHouse. */
import { sortingKey, type Layout, type Role } from '../../changelog/layout.js';
import type { Mode } from '../../changelog/pipeline.js';
import { namesBy, type Names as SharedNames } from '../names.js';
import { MADE_BY_TRUEUP, type Address } from '../table.js';
import { declaration } from './columns.js';
import { latestRows, summedRows } from './live.js';
import { identifier, identifiers, literal } from './quote.js';

export const DEDUPLICATION_WINDOW = 1000;

// By default an insert is acknowledged before it is on the disk.
export const DURABLE = 'fsync_after_insert = 1, fsync_part_directory = 1';

// A sign table's version is the row's hash, so a retraction cancels its own row, whichever came first.
export const ENGINES: Record<Mode, string> = { sign: 'VersionedCollapsingMergeTree', upsert: 'ReplacingMergeTree' };
export const INTERNAL_TYPES: Record<Role, string> = { sign: 'Int8', hash: 'UInt128', version: 'UInt64', deleted: 'UInt8' };

export interface Names extends SharedNames {
  /** An audit's copies of the table and the overlay. */
  readonly cut: string;
  readonly overlayCut: string;
}

/** With an empty schema, the name is left to the session. */
export function qualified({ schema, table }: Pick<Address, 'schema' | 'table'>): string {
  return [schema, table].filter(Boolean).map(identifier).join('.');
}

export function namesOf({ schema, table }: Address): Names {
  const name = (own: string): string => qualified({ schema, table: own });
  return {
    ...namesBy((suffix) => name(table + suffix)),
    cut: name(`_trueup_cut_${table}`),
    overlayCut: name(`_trueup_overlay_cut_${table}`),
  };
}

/** The table's internal columns, which are its engine's arguments too. */
export function internalList({ roles, internal }: Layout): string {
  return roles.map((role) => identifier(internal[role])).join(', ');
}

/** A part of a key as SQL: a column's name, or else the user's expression. */
export function keyPart({ columns, internal }: Layout, part: string): string {
  return part === internal.hash || columns.some(({ name }) => name === part) ? identifier(part) : part;
}

export function createTable({ table }: Names, layout: Layout): string {
  const { columns, roles, internal, into } = layout;
  const own = roles.map((role) => `${identifier(internal[role])} ${INTERNAL_TYPES[role]}`);
  const order = sortingKey(layout).map((part) => keyPart(layout, part));
  return [
    `CREATE TABLE IF NOT EXISTS ${table} (${[...columns.map(declaration), ...own].join(', ')})`,
    `ENGINE = ${ENGINES[into.mode]}(${internalList(layout)})`,
    ...(into.partitionBy ? [`PARTITION BY (${keyPart(layout, into.partitionBy)})`] : []),
    `ORDER BY (${order.join(', ')})`,
    `SETTINGS allow_nullable_key = 1, non_replicated_deduplication_window = ${DEDUPLICATION_WINDOW}, ${DURABLE}`,
    ...(into.isUsers ? [] : [`COMMENT ${literal(MADE_BY_TRUEUP)}`]),
  ].join(' ');
}

export function createView({ table, view }: Names, { columns, into, internal }: Layout): string {
  const query =
    into.mode === 'sign'
      ? summedRows(table, columns, identifier(internal.sign))
      : `SELECT ${identifiers(columns)} FROM ${latestRows(table, identifier(internal.deleted))}`;
  return `CREATE OR REPLACE VIEW ${view} AS ${query}`;
}

export function createMarker({ marker }: Names): string {
  const engine = `ReplacingMergeTree(batch) ORDER BY pipeline SETTINGS old_parts_lifetime = 60, ${DURABLE}`;
  return `CREATE TABLE IF NOT EXISTS ${marker} (pipeline UUID, batch UInt64, block String) ENGINE = ${engine}`;
}

export function creation(address: Address, layout: Layout): string[] {
  const names = namesOf(address);
  return [createTable(names, layout), createMarker(names), createView(names, layout)];
}
