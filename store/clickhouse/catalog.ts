/** What ClickHouse's system tables say of a table. */
import { namesIn } from '../../changelog/expressions.js';
import type { Address } from '../table.js';
import type { ClickHouse } from './clickhouse.js';
import { qualified } from './layout.js';
import { identifier, literal } from './quote.js';

/**
 * Tells a table from any other of its name. A database of the old Ordinary engine has no UUIDs. The fence needs every insert
 * to come to one server, so a replica is known by its server too.
 */
const IDENTITY = `concat(if(empty(uuid), data_paths[1], toString(uuid)),
  if(startsWith(engine, 'Replicated'), concat('@', toString(serverUUID())), ''))`;

export interface Description {
  readonly identity: string;
  readonly engine: string;
  /** The engine with its arguments, clauses and settings. */
  readonly engineFull: string;
  readonly sortingKey: string;
  readonly partitionKey: string;
  readonly comment: string;
  /** How many materialized views it feeds. */
  readonly views: number;
  /** Its CREATE TABLE. */
  readonly statement: string;
}

export interface StoredColumn {
  readonly name: string;
  readonly type: string;
  /** DEFAULT, MATERIALIZED, ALIAS, EPHEMERAL, or empty. */
  readonly defaultKind: string;
  readonly defaultValue: string;
}

export interface Shape extends Description {
  /** Its name, in SQL. */
  readonly table: string;
  readonly columns: readonly StoredColumn[];
}

export function from({ schema, table }: Address): string {
  return `FROM system.tables WHERE database = ${literal(schema)} AND name = ${literal(table)}`;
}

export function isReplica(identity: string | null): boolean {
  return /@[\da-f-]{36}$/.test(identity ?? '');
}

/** A condition that holds while the table of that name has this identity. */
export function hasIdentity(address: Address, identity: string | null): string {
  return `(SELECT count() ${from(address)} AND ${IDENTITY} = ${literal(identity ?? '')}) = 1`;
}

export async function describe(clickhouse: ClickHouse, address: Address): Promise<Description | undefined> {
  const rows = await clickhouse.query<Description>(
    `SELECT ${IDENTITY} AS identity, engine, engine_full AS engineFull, sorting_key AS sortingKey, partition_key AS partitionKey,
       comment, length(dependencies_table) AS views, create_table_query AS statement ${from(address)}`,
  );
  // system.tables hides a table from a user who has no privilege on it. This is refused instead.
  if (rows.length === 0) await clickhouse.query(`EXISTS TABLE ${qualified(address)}`);
  return rows[0];
}

export function columnsOf(clickhouse: ClickHouse, { schema, table }: Address): Promise<StoredColumn[]> {
  return clickhouse.query(
    `SELECT name, type, default_kind AS defaultKind, default_expression AS defaultValue FROM system.columns
     WHERE database = ${literal(schema)} AND table = ${literal(table)} ORDER BY position`,
  );
}

/** Like `columnsOf`, and a time that was declared with no zone is given the one that it has. */
async function zonedColumnsOf(clickhouse: ClickHouse, address: Address): Promise<StoredColumn[]> {
  const columns = await columnsOf(clickhouse, address);
  const time = /^((?:\w+\()*?)(DateTime64|DateTime)(?:\((\d)\))?(\)*)$/;
  const zoneless = columns.filter(({ type, defaultKind }) => time.test(type) && defaultKind !== 'EPHEMERAL');
  if (zoneless.length === 0) return columns;
  const list = zoneless.map(({ name }) => `timezoneOf(assumeNotNull(any(${identifier(name)})))`);
  const [{ _trueup_zones }] = await clickhouse.query<{ _trueup_zones: string[] }>(
    `SELECT [${list.join(', ')}] AS _trueup_zones FROM ${qualified(address)} WHERE 0`,
  );
  return columns.map((column) => {
    if (!zoneless.includes(column)) return column;
    const [, open, name, digits, close] = time.exec(column.type) ?? [];
    const zone = literal(_trueup_zones[zoneless.indexOf(column)]);
    return { ...column, type: `${open}${name}(${digits ? `${digits}, ` : ''}${zone})${close}` };
  });
}

export async function shapeOf(clickhouse: ClickHouse, address: Address): Promise<Shape | undefined> {
  const description = await describe(clickhouse, address);
  // A query of any other engine may go to other servers.
  const read = description?.engine.endsWith('MergeTree') ? zonedColumnsOf : columnsOf;
  return description && { ...description, table: qualified(address), columns: await read(clickhouse, address) };
}

/** The table's own value of a numeric setting, or else the server's. */
export async function tableSetting(clickhouse: ClickHouse, { engineFull }: Description, name: string): Promise<number> {
  const own = new RegExp(`\\b${name} = '?(\\d+)`).exec(engineFull);
  if (own) return Number(own[1]);
  const rows = await clickhouse.query<{ value: string }>(
    `SELECT value FROM system.merge_tree_settings WHERE name = ${literal(name)}`,
  );
  return Number(rows[0]?.value ?? 0);
}

/** The columns that an expression reads, with those that the defaults of derived columns read in turn. */
export function columnsBehind(
  expression: string,
  columns: readonly StoredColumn[],
  isDerived: (name: string) => boolean,
): StoredColumn[] {
  const named = (text: string): StoredColumn[] => columns.filter(({ name }) => namesIn(text).columns.includes(name));
  const found = new Set(named(expression));
  for (const { name, defaultValue } of found) if (isDerived(name)) for (const column of named(defaultValue)) found.add(column);
  return [...found];
}

/** What follows `CREATE TABLE copy AS table`. With the table's own engine, a replica's copy would be one more replica. */
export function localEngine({ identity, engineFull }: Description): string {
  return isReplica(identity) ? engineFull.replace(/^Replicated(\w+)\(('[^']*', )*/, 'ENGINE = $1(') : '';
}
