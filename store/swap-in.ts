import type { Definition } from '../changelog/pipeline.js';
import type { Entry } from './ledger/pipelines.js';
import type { Place } from './ledger/rebuilds.js';
import type { Transaction } from './postgres/postgres.js';
import { splitName } from './table.js';

/** Where the shadow of a table is. It is trueup's own, whoever owns the table. Only Postgres can keep it out of the user's schema. */
export function shadowPlace({ address, definition }: Place, table: string): Place {
  const isApart = address.engine === 'postgres';
  const spelled = isApart ? 'trueup' : splitName(definition.into.table).schema;
  const into = { ...definition.into, table: [spelled, table].filter(Boolean).join('.'), isUsers: undefined };
  return { address: { ...address, schema: isApart ? 'trueup' : address.schema, table }, definition: { ...definition, into } };
}

/** What a rebuild does to the table at a pipeline's address. `before` is the definition that wrote that table, if the ledger has it. */
export interface SwapIn {
  /** Refuses if no shadow could be swapped in. */
  check(): Promise<void>;
  /** Comes before the shadow's `claim`, which makes a plain table if this has made none. */
  makeShadow(shadow: Entry, before?: Definition): Promise<void>;
  /** What the user has added to the table that the swap would drop, and the materialized views that it would leave behind. */
  losses(shadow: Entry, before?: Definition): Promise<{ dropped: string[]; views: string[] }>;
  /** The live rows, and after a restart the retractions in a sign table that have no row. */
  count(sql: Transaction, shadow: Entry): Promise<{ rows: number; unmatched: number }>;
  /**
   * Gives the table the shadow's rows and marker, makes the views, drops the shadow's table, and returns the table's identity.
   * Postgres does so in the transaction. ClickHouse takes steps that are safe to repeat, and that do nothing if they come late.
   */
  swapIn(sql: Transaction, entry: Entry, shadowTable: string, before?: Definition): Promise<string>;
}
