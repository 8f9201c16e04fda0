/** The steps of an audit: fold, cut, compare, wait on the suspects, and judge. */
import { periodOf, retentionBounds, scopeBound, type Period } from '../changelog/bounds.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { once } from '../runtime/once.js';
import { counted } from '../runtime/words.js';
import { withCut } from '../store/cut.js';
import type { AuditResult, Finding } from '../store/ledger/audit-log.js';
import { sampleFold } from '../store/ledger/fold-sample.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { hasWholeHistory, readPositions } from '../store/ledger/positions.js';
import { allSuspects, endUnsettled, forgetSuspects, putSuspects, type Suspect } from '../store/ledger/suspects.js';
import type { Postgres } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Auditor } from './auditor.js';
import { compare } from './compare.js';
import { openDocket } from './docket.js';
import { createFolder, foldDoubt } from './fold.js';
import { blameLate } from './late-keys.js';
import { lateNotes } from './late-notes.js';
import { findOpenWindows } from './open-windows.js';
import { connectorDoubt, waitOut, type FirstLook, type Wait, type Waited } from './patience.js';
import { recomputationOf } from './recomputation.js';
import { indexRejections } from './rejections.js';
import type { Terms } from './suspect.js';
import { gaugeOf } from './tolerance.js';
import { gatherUnits } from './units.js';
import { judge, MOST_UNSETTLED_AUDITS } from './verdict.js';

export interface Audit extends AuditResult {
  readonly findings: readonly Finding[];
}

async function termsOf(postgres: Postgres, { audit, retention }: Pipeline, entry: Entry, period?: Period): Promise<Terms> {
  const { definition } = entry;
  const scoped = audit.scope && period ? [scopeBound(definition, audit.scope, period)] : [];
  return {
    kind: definition.changelog,
    isKeyed: definition.key.length > 0,
    isHistoryWhole: await hasWholeHistory(postgres, entry),
    gauge: gaugeOf(definition, audit.tolerance),
    bounds: () => [...scoped, ...retentionBounds(definition, retention, Date.now())],
  };
}

/** With no patience, as for a file, it only takes out the suspects that late events explain. */
async function watch(wait: Wait, first: FirstLook, patienceMs: number | undefined, log: Log): Promise<Waited> {
  const { count } = first;
  if (count === 0 || patienceMs === undefined) return { left: count && count - (await blameLate(wait)), rejected: [] };
  log.info(`The job may only be behind on ${counted(count, 'key')}. Watching them for up to ${patienceMs / 1000} s.`);
  return waitOut(wait, first, patienceMs);
}

/** Rules on the suspects that are left, and counts the keys that have been unsettled for too long. */
function closeSuspects({ postgres, entry, docket }: Wait, run: number, waited: Waited): Promise<number> {
  const { doubt, rejected } = waited;
  return postgres.transaction({ isPatient: true }, async (sql) => {
    const rejections = indexRejections(rejected, entry.definition);
    let { left } = waited;
    for await (const suspects of allSuspects(sql, entry)) {
      await docket.close(sql, suspects, doubt !== undefined, rejections);
      left -= suspects.length;
    }
    // Their table is unlogged, and a restart of Postgres ends this audit's turn too. Keys that are gone must not pass for cleared.
    if (left !== 0)
      throw new Refusal('The keys that were being watched are gone: Postgres was restarted meanwhile. Audit again.');
    await docket.flush(sql, true);
    await forgetSuspects(sql, entry);
    // An audit that could not watch its suspects says nothing of whether they have settled.
    return doubt === undefined ? endUnsettled(sql, entry, run, MOST_UNSETTLED_AUDITS) : 0;
  });
}

export async function examine(auditor: Auditor, pipeline: Pipeline, entry: Entry, run: number): Promise<Audit> {
  const { stores, log, signal = new AbortController().signal } = auditor;
  const { scope, patienceMs } = pipeline.audit;
  const [postgres, input] = [await stores.ledger(), await auditor.source(pipeline)];
  const period = scope && periodOf(entry.definition, scope, Date.now());
  const terms = await termsOf(postgres, pipeline, entry, period);
  const docket = openDocket(pipeline, entry, run, terms);
  // A file is taken as complete, so its suspects are not waited for.
  const isLive = pipeline.from.kind === 'topic';

  // Most of the reading is done before the cut, in steps that are kept even if the audit is cut off.
  const folder = createFolder(entry, input, log, signal);
  await folder.advance((work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));

  const recomputation = recomputationOf(auditor, pipeline, entry, period);
  const wait = { postgres, entry, input, recomputation, terms, docket, signal };
  const doubts: { fold?: string; job?: string } = {};
  let waiting = 0;

  await recomputation?.refresh();
  // A file's suspects are kept only to be held to the events that came in time.
  const keepsSuspects = isLive || Boolean(recomputation?.hasLate());
  if (keepsSuspects) await forgetSuspects(postgres, entry);
  const units = await gatherUnits(postgres, pipeline, entry, run);
  const open = await findOpenWindows(postgres, pipeline, entry, { log, signal, period });
  const began = performance.now();
  const { batch, positions, comparison } = await withCut(stores, entry, log, async (cut, sql) => {
    await folder.advance((work) => work(sql), cut.positions);
    doubts.fold = await foldDoubt(sql, entry);
    const lookForLag = once(async () => (doubts.job = await connectorDoubt(wait, () => Promise.resolve(cut.positions), 0)));
    async function onSuspects(suspects: readonly Suspect[]): Promise<void> {
      const isBehind = !isLive && (await lookForLag()) !== undefined;
      if (isBehind || !keepsSuspects) return docket.close(sql, suspects, isBehind);
      waiting += suspects.length;
      await putSuspects(sql, entry, suspects);
    }
    const sides = { table: cut.table, corrections: cut.corrections, isFoldInDoubt: doubts.fold !== undefined };
    const against = (source?: Relation): ReturnType<typeof compare> =>
      compare(sql, { entry, terms, docket, open, units, signal, onSuspects }, { ...sides, source });
    const comparison = await (recomputation ? recomputation.look(sql, against) : against());
    const spared = (await units?.endLook(sql, terms.bounds())) ?? 0;
    open?.spare(spared);
    waiting -= spared;
    return { ...cut, comparison };
  });

  const first = { positions, count: waiting, tookMs: performance.now() - began };
  const waited = await watch(wait, first, isLive ? patienceMs : undefined, log);
  const restless = keepsSuspects ? await closeSuspects(wait, run, waited) : 0;
  await units?.form();
  doubts.job ??= waited.doubt;
  if (!terms.isHistoryWhole) {
    doubts.job =
      `the pipeline did not begin at the first record of ${input.name}, and only one that has the whole history can show a fault of the job. ` +
      `If the job started without its state at some time, run "trueup rebuild ${entry.name} --from TIME"`;
  }

  const { tally, doubted } = docket;
  await tally.weigh((places) => sampleFold(postgres, entry, places, terms.bounds(), comparison.tableRows));
  const { unsettled, ...causes } = tally.counts;
  const notes = lateNotes(pipeline, causes.job, (await recomputation?.countStrays()) ?? 0);
  const evidence = { ...comparison, tally, doubted, doubts, restless, notes, kind: terms.kind, isHalted: entry.halted !== null };
  const { doubt: openDoubt, note } = (await open?.review(judge(evidence, pipeline.audit).verdict)) ?? {};
  return {
    ...judge({ ...evidence, openDoubt, notes: note ? [...notes, note] : notes }, pipeline.audit),
    ...comparison,
    causes,
    unsettled,
    period: period ?? null,
    open: open && { eventTimeMs: open.eventTimeMs, keys: open.keys },
    anomalies: (doubts.fold ?? doubts.job) ? undefined : tally.anomalies,
    patterns: tally.patterns,
    findings: tally.findings,
    batch,
    positions: Object.fromEntries([...positions].map(([partition, { offset }]) => [partition, offset])),
  };
}
