import type { Pipeline } from '../../changelog/pipeline.js';
import { Refusal } from '../../runtime/faults.js';
import { namesOf as clickHouseNames } from '../clickhouse/layout.js';
import { dropEvents } from '../events-table.js';
import { namesOf as postgresNames } from '../postgres/layout.js';
import type { Stores } from '../stores.js';
import { shadowPlace } from '../swap-in.js';
import { dropShadow } from '../swap-shadow.js';
import { showAddress, type Address } from '../table.js';
import { locate, openTable } from '../tables.js';
import { deleteEntry, findEntry, ownerOf, withEntry } from './pipelines.js';
import { isRebuilding, withoutRebuild } from './rebuilds.js';
import { sparing } from './register.js';

export interface Reset {
  /** The table that is dropped. One that trueup never claimed is left alone. */
  readonly table?: Address;
  /** Set if that table is the user's, and loses only its view and its marker: the statement that the user must run. */
  readonly toEmpty?: string;
  /** Whether the ledger knew the pipeline. */
  readonly wasKnown: boolean;
  readonly hasEvents: boolean;
  readonly wasRebuilding: boolean;
}

async function resetEntry(stores: Stores, { name, definition }: Pipeline, apply: boolean): Promise<Omit<Reset, 'wasRebuilding'>> {
  const postgres = await stores.ledger();
  const known = await findEntry(postgres, name);
  const address = known?.address ?? (await locate(stores, definition.into));
  const spared = sparing(definition, known?.definition);
  const table = await openTable(stores, { address, definition: spared });
  return withEntry(postgres, name, async (sql, entry) => {
    const owner = await ownerOf(sql, address);
    if (owner !== undefined && owner !== name) {
      throw new Refusal(`The table ${showAddress(address)} belongs to the pipeline ${owner}. Reset that one instead.`);
    }
    const isClaimed = Boolean(entry?.identity ?? entry?.swap) || (await table.inspect(sql)).isClaimed;
    if (apply && entry?.swap) await (await openTable(stores, shadowPlace(entry, entry.swap.table))).drop(sql);
    if (apply && isClaimed) await table.drop(sql);
    if (apply && entry) await deleteEntry(sql, entry);
    const toEmpty = `TRUNCATE TABLE ${(address.engine === 'postgres' ? postgresNames : clickHouseNames)(address).table}`;
    return {
      table: isClaimed ? address : undefined,
      wasKnown: entry !== undefined,
      hasEvents: await dropEvents(stores, sql, name, apply),
      ...(isClaimed && spared.into.isUsers && { toEmpty }),
    };
  });
}

/** Drops a pipeline's table and forgets its positions and dead letters, or with `apply` false only says that it would. */
export async function reset(stores: Stores, pipeline: Pipeline, apply: boolean): Promise<Reset> {
  const postgres = await stores.ledger();
  const wasRebuilding = await isRebuilding(postgres, pipeline.name);
  if (!apply) return { ...(await resetEntry(stores, pipeline, false)), wasRebuilding };
  return withoutRebuild(postgres, pipeline.name, async () => {
    const done = await resetEntry(stores, pipeline, true);
    await dropShadow(stores, pipeline.name);
    return { ...done, wasRebuilding };
  });
}
