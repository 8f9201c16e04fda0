/**
 * Mends the keys that the latest audit found wrong. Each page is one batch, which takes its keys off the list and adds to the audit log
 * in the transaction that mends them.
 */
import { retentionBounds } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { NOTHING } from '../changelog/row.js';
import { counted, grouped } from '../runtime/words.js';
import { logRepair, logRepairPage, type Repair } from '../store/ledger/audit-repairs.js';
import { amend } from '../store/ledger/commit.js';
import { claimWrongKeys } from '../store/ledger/mended-keys.js';
import type { Mendable } from '../store/ledger/wrong-keys.js';
import { openMender, type Mender, type States } from '../store/mend.js';
import { SNAPSHOT } from '../store/postgres/postgres.js';
import { openTable } from '../store/tables.js';
import type { Auditor } from './auditor.js';
import { withDesk, type Audit, type Desk, type Skipped } from './repair-desk.js';
import type { Fix, Page } from './repair-rule.js';

const PROGRESS_MS = 3000;

export const MENDABLE = ['sink', 'job', 'late'] as const;

export type KeyCounts = Record<Mendable, number>;

export const noKeys = (): KeyCounts => ({ sink: 0, job: 0, late: 0 });
export const allKeys = ({ sink, job, late }: KeyCounts): number => sink + job + late;

/** Such as "2 keys of the job's". */
export function keysOf(cause: Mendable, keys: number): string {
  return `${counted(keys, 'key')} ${cause === 'late' ? 'with late events' : `of the ${cause}'s`}`;
}

export interface RepairOrder {
  readonly causes: readonly Mendable[];
  /** If more keys than this are wrong, none is mended. */
  readonly maxRows?: number;
  readonly trigger: 'manual' | 'automatic';
}

export interface Repaired {
  /** The audit that it worked from. */
  readonly run: number;
  /** Why nothing was mended, where the ceiling is. */
  readonly refusal?: string;
  readonly mended: KeyCounts;
  readonly skipped: readonly Skipped[];
}

const statesIn = (fixes: readonly Fix[]): States => new Map(fixes.map(({ key, basis }) => [key, basis]));

/** Gives the fixes that it made. */
async function mendPage(desk: Desk, mender: Mender, repair: number, page: Page): Promise<Fix[]> {
  const { postgres, entry, corrections, signal } = desk;
  const isSinks = page[0].cause === 'sink';
  const { first, setStates } = await postgres.transaction(SNAPSHOT, async (sql) => {
    const first = await desk.rule(sql, page);
    const isDue = isSinks && first.fixes.length > 0;
    return { first, setStates: isDue ? await mender.stage(sql, statesIn(first.fixes)) : undefined };
  });
  desk.skip(first.skips);
  const none = { mended: 0, corrected: 0, skipped: first.skips.length };
  if (first.fixes.length === 0) return logRepairPage(postgres, repair, none).then(() => []);
  const due = new Set(first.fixes.map(({ number }) => number));
  const left = page.filter(({ number }) => due.has(number));

  const done = await amend(postgres, entry, async (sql, batch) => {
    const { fixes, skips } = await desk.rule(sql, left);
    const numbers = fixes.map(({ number }) => number);
    // The fold's lock is lost with its connection, so another repair may have been here.
    const claimed = new Set<number>();
    for (const cause of new Set(fixes.map((it) => it.cause)))
      for (const number of await claimWrongKeys(sql, entry, { run: desk.audit.run, cause }, numbers)) claimed.add(number);
    const own = fixes.filter(({ number }) => claimed.has(number));
    async function statesOf(keys: string[]): Promise<States> {
      const others = keys.map((key) => ({ number: 0, cause: 'sink' as const, key, changelog: NOTHING, source: NOTHING }));
      return statesIn((await desk.rule(sql, others)).fixes);
    }
    await (setStates ? setStates(sql, batch, statesIn(own), statesOf) : corrections.write(sql, batch, own));
    await mender.seal(sql, batch);
    const counts = isSinks ? { mended: own.length } : { corrected: own.length };
    await logRepairPage(sql, repair, { ...none, ...counts, skipped: none.skipped + skips.length });
    return { batch, skips, own };
  });
  desk.skip(done.skips);
  await mender.deliver(signal, done.batch);
  await corrections.deliver(signal, done.batch);
  return done.own;
}

async function mendAll(
  { stores }: Auditor,
  { retention }: Pipeline,
  desk: Desk,
  causes: readonly Mendable[],
  record: Repair,
): Promise<KeyCounts> {
  const { postgres, entry, log, counts } = desk;
  const table = await openTable(stores, entry);
  await table.verify(entry);
  await table.checkLayout(entry);
  if (causes.some((cause) => cause !== 'sink')) await desk.corrections.create();
  const mender = await openMender(stores, entry, () => retentionBounds(entry.definition, retention, Date.now()), log);
  if (causes.includes('sink')) await mender.checkPrivileges();
  const repair = await logRepair(postgres, entry.name, record);
  const mended = noKeys();
  let toldAt = Date.now();
  for await (const page of desk.pages(causes)) {
    for (const { cause } of await mendPage(desk, mender, repair, page)) mended[cause]++;
    if (Date.now() - toldAt < PROGRESS_MS) continue;
    const [{ cause }] = page;
    log.info(`Mended ${grouped(mended[cause])} of ${keysOf(cause, counts[cause])}.`);
    toldAt = Date.now();
  }
  return mended;
}

/** It does not verify: audit again for that. `audit` is called first if the latest audit has no verdict. */
export function repairPipeline(
  auditor: Auditor,
  pipeline: Pipeline,
  { causes: wanted, maxRows = Infinity, trigger }: RepairOrder,
  audit?: Audit,
): Promise<Repaired> {
  async function work(desk: Desk): Promise<Repaired> {
    const { postgres, counts, skipped, log } = desk;
    const nothing = { run: desk.audit.run, mended: noKeys(), skipped };
    const causes = MENDABLE.filter((cause) => wanted.includes(cause) && counts[cause] > 0);
    const keys = causes.reduce((sum, cause) => sum + counts[cause], 0);
    const record = { kind: 'repair', run: nothing.run, isAutomatic: trigger === 'automatic' } as const;
    if (keys === 0) return nothing;
    if (keys <= maxRows) return { ...nothing, mended: await mendAll(auditor, pipeline, desk, causes, record) };

    const refusal =
      `The audit found ${counted(keys, 'key')} to mend, and audit.auto_repair allows ${grouped(maxRows)}, so none was mended. ` +
      `See "trueup repair ${pipeline.name}".`;
    await logRepair(postgres, pipeline.name, { ...record, refusal });
    log.warn(refusal);
    return { ...nothing, refusal };
  }
  return withDesk(auditor, pipeline, work, audit);
}

export function describeSkipped({ cause, reason, keys }: Skipped): string {
  return `${keysOf(cause, keys)} must be left alone: ${reason}.`;
}
