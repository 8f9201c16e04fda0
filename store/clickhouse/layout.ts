/** The statements that make a pipeline's table in ClickHouse. */
import type { Definition, Mode } from '../../changelog/pipeline.js';
import { MADE_BY_TRUEUP, MARKER_SUFFIX, VIEW_SUFFIX, type Address } from '../table.js';
import { declaration, declaredType } from './columns.js';
import { latestRows, summedRows } from './live.js';
import { identifier, identifiers, literal } from './quote.js';

export const DEDUPLICATION_WINDOW = 1000;

// By default an insert is acknowledged before it is on the disk.
const DURABLE = 'fsync_after_insert = 1, fsync_part_directory = 1';

export const MODES: Record<Mode, { readonly engine: string; readonly internal: Readonly<Record<string, string>> }> = {
  // The version is the row's hash, so a retraction cancels its own row, whichever came first.
  sign: { engine: 'VersionedCollapsingMergeTree', internal: { _sign: 'Int8', _row_hash: 'UInt128' } },
  upsert: { engine: 'ReplacingMergeTree', internal: { _version: 'UInt64', _deleted: 'UInt8' } },
};

export interface Names {
  readonly table: string;
  readonly view: string;
  readonly marker: string;
  /** An audit's copy of the table. */
  readonly cut: string;
}

export function namesOf({ schema, table }: Address): Names {
  const name = (own: string): string => `${identifier(schema)}.${identifier(own)}`;
  return {
    table: name(table),
    view: name(table + VIEW_SUFFIX),
    marker: name(table + MARKER_SUFFIX),
    cut: name(`_trueup_cut_${table}`),
  };
}

export function engineClause({ key, into }: Definition): string {
  const { engine, internal } = MODES[into.mode];
  const order = key.length > 0 ? key.map(identifier).join(', ') : '_row_hash';
  return `ENGINE = ${engine}(${Object.keys(internal).join(', ')}) ORDER BY (${order})`;
}

export function createTable({ table }: Names, definition: Definition): string {
  const internal = Object.entries(MODES[definition.into.mode].internal).map((column) => column.join(' '));
  return `CREATE TABLE IF NOT EXISTS ${table} (${[...definition.columns.map(declaration), ...internal].join(', ')})
    ${engineClause(definition)}
    SETTINGS allow_nullable_key = 1, non_replicated_deduplication_window = ${DEDUPLICATION_WINDOW}, ${DURABLE}
    COMMENT ${literal(MADE_BY_TRUEUP)}`;
}

export function createView({ table, view }: Names, { columns, into }: Definition): string {
  const query =
    into.mode === 'sign'
      ? summedRows(table, columns, '_sign')
      : `SELECT ${identifiers(columns)} FROM ${latestRows(table, '_deleted')}`;
  return `CREATE OR REPLACE VIEW ${view} AS ${query}`;
}

export function createMarker({ marker }: Names): string {
  return `CREATE TABLE IF NOT EXISTS ${marker} (pipeline UUID, batch UInt64, block String)
    ENGINE = ReplacingMergeTree(batch) ORDER BY pipeline SETTINGS old_parts_lifetime = 60, ${DURABLE}`;
}

export function alterTable(names: Names, before: Definition, after: Definition): string[] {
  const changes = after.columns.flatMap((column) => {
    const old = before.columns.find(({ name }) => name === column.name);
    if (!old) return [`ADD COLUMN IF NOT EXISTS ${declaration(column)}`];
    return declaredType(old.type) === declaredType(column.type) ? [] : [`MODIFY COLUMN ${declaration(column)}`];
  });
  return [...changes.map((change) => `ALTER TABLE ${names.table} ${change}`), createView(names, after)];
}
