/** A pipeline's table, as the next run would find it. It follows the steps of `register`, and takes none. */
import type { Definition, Pipeline } from '../../changelog/pipeline.js';
import { takenNames } from '../../store/corrections.js';
import { storeDefinition } from '../../store/ledger/definitions.js';
import { ownerOf, type Entry } from '../../store/ledger/pipelines.js';
import { compare, isUnwritten } from '../../store/ledger/register.js';
import { wantsOverlay } from '../../store/overlay.js';
import { note, type Problem } from '../../store/problems.js';
import { misfit, tableTaken } from '../../store/refusals.js';
import { Rejection } from '../../store/rejection.js';
import type { Stores } from '../../store/stores.js';
import { changedColumns, showAddress, type Address } from '../../store/table.js';
import { lazySql, locate, peekTable } from '../../store/tables.js';
import { WINDOWS } from '../../store/windows-view.js';
import { takenWindowNames } from '../../store/windows.js';
import { fromRefusal } from './report.js';
import type { Reach } from './servers.js';

type Add = (...found: Problem[]) => void;

async function checkChange(stores: Stores, entry: Entry, next: Definition, add: Add): Promise<void> {
  const [before, after] = [await peekTable(stores, entry), await peekTable(stores, { ...entry, definition: next })];
  if (storeDefinition(next) === storeDefinition(entry.definition)) return add(...(await after.review()));
  const { needed, barred } = await after.changesFrom(lazySql(stores), entry.definition);
  const { changed } = changedColumns(entry.definition, next);
  const what = changed.length > 0 ? `, to the columns ${changed.join(', ')}` : '';
  add(note(`the next run will apply a change of configuration${what}. Restart every worker with it`), ...barred);
  // Once what is in the way has been moved, there is more to be done.
  if (barred.length > 0) return;
  if (next.into.isUsers) return add(...(await after.review()));
  add(...needed.map(({ text }) => note(`it will be altered, since ${text}`)));
  add(...(needed.length > 0 ? await before.review() : await after.review()));
}

async function checkNew(
  stores: Stores,
  { name, definition }: Pipeline,
  address: Address,
  reach: Reach,
  add: Add,
  uid?: string,
): Promise<void> {
  const sql = lazySql(stores);
  const table = await peekTable(stores, { address, definition });
  const hasLedger = reach.ledger === 'current';
  const owner = hasLedger ? await ownerOf(sql, address) : undefined;
  if (owner !== undefined && owner !== name) add(fromRefusal(tableTaken(address, owner)));
  else if (reach.ledger) add(...(await table.obstacles(sql, { name, address, uid })).map(fromRefusal));
  add(...(await table.review()));
}

export async function checkTarget(
  stores: Stores,
  pipeline: Pipeline,
  entry: Entry | undefined,
  reach: Reach,
  add: Add,
): Promise<void> {
  const { name, definition, window } = pipeline;
  const sql = lazySql(stores);
  const address = await locate(stores, definition.into);
  const wanted = await peekTable(stores, { address, definition });
  const privileges = await wanted.privileges();
  if (wantsOverlay(pipeline)) privileges.push(...(await wanted.overlay.privileges()));
  if (window) privileges.push(...(await wanted.revised.privileges()));
  add(...privileges);
  try {
    if (wantsOverlay(pipeline)) add(...takenNames({ name, address }, await wanted.overlay.look(sql)).map(fromRefusal));
    if (window) add(...takenWindowNames({ name, address }, await wanted.revised.look(sql)).map(fromRefusal));
    else if (entry?.hasWindow)
      add(note(`it has no window any more, so the next run will drop ${entry.address.table}${WINDOWS.view}`));
    if (entry?.swap) return add(note('a rebuild was cut off in its swap, which the next run will finish'));
    if (!entry?.identity) return await checkNew(stores, pipeline, address, reach, add, entry?.uid);
    const table = await peekTable(stores, entry);
    const evolution = await compare(sql, entry, definition, address);
    const isMisfit = 'obstacle' in evolution && !(await isUnwritten(sql, entry, table));
    if (isMisfit) add(fromRefusal(misfit(name, evolution.obstacle)));
    await table.verify(entry);
    if ('next' in evolution) return await checkChange(stores, entry, evolution.next, add);
    if (isMisfit) return add(...(await table.review()));
    add(note(`nothing has been written, so the next run will start afresh: ${evolution.obstacle}`));
    const isSame = showAddress(address) === showAddress(entry.address) && address.engine === entry.address.engine;
    if (!isSame) await checkNew(stores, pipeline, address, reach, add);
    else if (entry.definition.into.isUsers || !(await wanted.isDisposable(sql))) add(...(await wanted.review()));
  } catch (error) {
    // What the missing privileges hide would only be said twice.
    if (!(error instanceof Rejection && privileges.some(({ level }) => level !== 'note'))) throw error;
  }
}
