/** The table that holds a pipeline's events, in the pipeline's own engine. */
import { randomBytes } from 'node:crypto';
import { allRows, type Changes } from '../changelog/changes.js';
import type { Column, Definition, Engine } from '../changelog/pipeline.js';
import { Outage } from '../runtime/faults.js';
import { blockColumn, blockColumns, blockEncoder } from './clickhouse/block.js';
import type { ClickHouse } from './clickhouse/clickhouse.js';
import * as clickHouseColumns from './clickhouse/columns.js';
import { DURABLE, qualified } from './clickhouse/layout.js';
import * as clickHouseQuote from './clickhouse/quote.js';
import { forgetLoaded, readLoads, type Loaded } from './events-ledger.js';
import { columnArrays, unnested } from './postgres/column-arrays.js';
import { declaration, declaredType } from './postgres/columns.js';
import type { Sql } from './postgres/postgres.js';
import { identifier, identifiers } from './postgres/quote.js';
import { isRejection } from './rejection.js';
import type { Stores } from './stores.js';
import type { Address } from './table.js';

const STEP = '_trueup_step';

/**
 * What is noted of each event where lateness matters, and no query of the user's sees: the hash of its row, its time, and the highest
 * time in its partition up to it. Times are epoch milliseconds. A side output's table has the first two, and nothing else.
 */
export const MARKS = { hash: '_trueup_event_hash', time: '_trueup_event_ms', seen: '_trueup_seen_ms' } as const;

/** `sql` is the ledger. Postgres takes part in its transaction. ClickHouse cannot, so there a row counts once its step is committed. */
export interface EventTable {
  create(sql: Sql, loaded: Loaded): Promise<void>;
  /** The last step whose rows it has, committed or not. Undefined if the table is gone, or has lost its last steps. */
  lastStep(sql: Sql, loaded: Loaded): Promise<number | undefined>;
  /** Gives the part of the write that belongs in the step's transaction. */
  write(loaded: Loaded, step: number, changes: Changes): Promise<(sql: Sql) => Promise<unknown>>;
}

function postgresEvents(columns: readonly Column[]): EventTable {
  const values = columns.map(({ type }, c) => unnested(type, c + 1)).join(', ');
  return {
    async create(sql, { table, isLate }) {
      await sql.query(`CREATE TABLE ${table} (${columns.map(declaration).join(', ')})`);
      // Without it, a plan that expects few events would scan the whole side output for each.
      if (isLate) await sql.query(`CREATE INDEX ON ${table} (${MARKS.hash})`);
    },
    lastStep: async (sql, { table, step }) =>
      (await sql.query('SELECT WHERE to_regclass($1) IS NOT NULL', [table])).length > 0 ? step : undefined,
    write: ({ table }, _, changes) =>
      Promise.resolve((sql) =>
        sql.query(`INSERT INTO ${table} (${identifiers(columns)}) SELECT ${values}`, columnArrays(allRows(changes), columns)),
      ),
  };
}

function clickHouseEvents(clickhouse: ClickHouse, definition: Definition): EventTable {
  const { columns } = definition;
  const encode = blockEncoder(definition);
  return {
    async create(_, { table }) {
      const all = [...columns.map(clickHouseColumns.declaration), `${STEP} UInt64`].join(', ');
      await clickhouse.run(`CREATE TABLE ${table} (${all}) ENGINE = MergeTree ORDER BY ${STEP} SETTINGS ${DURABLE}`);
    },
    async lastStep(_, { table, step }) {
      try {
        const [{ last }] = await clickhouse.query<{ last: number }>(`SELECT max(${STEP}) AS last FROM ${table}`);
        // Pruning takes the oldest rows first, and may take them all.
        return last > 0 && last < step ? undefined : last;
      } catch (error) {
        if (isRejection(error, 'UNKNOWN_TABLE', 'UNKNOWN_DATABASE')) return undefined;
        throw error;
      }
    },
    async write({ table }, step, changes) {
      const isWritten = await clickhouse.insert({
        into: `${table} (${STEP}, ${clickHouseQuote.identifiers(columns)})`,
        select: [step, ...columns.map((_, c) => blockColumn(c))].join(', '),
        structure: blockColumns(table, definition, step).structure,
        block: await encode({ ...allRows(changes), hashes: new Int32Array() }),
        fence: 'true',
        token: String(step),
        queryId: `${table} ${step}`,
      });
      if (!isWritten) throw new Outage(clickhouse.name, 'a block came to it in part');
      return () => Promise.resolve();
    },
  };
}

/** `definition` has the table's columns. */
export async function openEventTable(stores: Stores, definition: Definition): Promise<EventTable> {
  if (definition.into.engine === 'postgres') return postgresEvents(definition.columns);
  return clickHouseEvents(await stores.clickhouse(), definition);
}

/** `address` is that of the pipeline's table. */
export function newEventTableName({ engine, schema }: Address): string {
  const own = `events_${randomBytes(8).toString('hex')}`;
  return engine === 'postgres' ? `trueup.${own}` : qualified({ schema, table: `_trueup_${own}` });
}

/** What follows FROM for the rows that count. It ends in a WHERE. */
export function committed({ engine, table, step, abandoned }: Loaded): string {
  if (engine === 'postgres') return `${table} WHERE true`;
  return `${table} WHERE ${[`${STEP} <= ${step}`, ...abandoned.map(([a, b]) => `${STEP} NOT BETWEEN ${a} AND ${b}`)].join(' AND ')}`;
}

export function columnList(engine: Engine, columns: readonly Column[]): string {
  return (engine === 'postgres' ? identifiers : clickHouseQuote.identifiers)(columns);
}

/** The query for the events that count. With nothing loaded it has their columns, and no row. */
export function selectEvents(engine: Engine, columns: readonly Column[], loaded?: Loaded): string {
  if (loaded) return `SELECT ${columnList(engine, columns)} FROM ${committed(loaded)}`;
  if (engine === 'postgres')
    return `SELECT ${columns.map(({ name, type }) => `NULL::${declaredType(type)} AS ${identifier(name)}`).join(', ')} WHERE false`;
  return `SELECT * FROM null(${clickHouseQuote.literal(columns.map(clickHouseColumns.declaration).join(', '))})`;
}

/** `sql` is a transaction on the ledger. */
export async function dropLoaded(stores: Stores, sql: Sql, loaded: Loaded): Promise<void> {
  const drop = `DROP TABLE IF EXISTS ${loaded.table}`;
  await (loaded.engine === 'postgres' ? sql.query(drop) : (await stores.clickhouse()).run(`${drop} SYNC`));
  await forgetLoaded(sql, loaded);
}

/** Drops a pipeline's events, or with `apply` false only says whether it has any. The log of late events stays. */
export async function dropEvents(stores: Stores, sql: Sql, pipeline: string, apply = true): Promise<boolean> {
  const { all, late } = await readLoads(sql, pipeline);
  const loads = [all, late].filter((it) => it !== undefined);
  for (const loaded of apply ? loads : []) await dropLoaded(stores, sql, loaded);
  return loads.length > 0;
}
