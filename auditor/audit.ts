/** One audit of one pipeline: cut, fold, compare, judge, and write the audit log. */
import type { Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { messageOf, Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { Replaced, type Source } from '../source/source.js';
import { withAuditSource } from '../store/audit-source.js';
import { withCut } from '../store/cut.js';
import { failRun, finishRun, startRun, type AuditResult, type Finding } from '../store/ledger/audit-log.js';
import { requireEntry, type Entry } from '../store/ledger/pipelines.js';
import { readOrigins, readPositions } from '../store/ledger/positions.js';
import type { Relation } from '../store/relation.js';
import { startAgain } from '../store/refusals.js';
import type { Stores } from '../store/stores.js';
import { openTable } from '../store/tables.js';
import { compare, type Comparison } from './compare.js';
import { createFolder, foldDoubt, withFold } from './fold.js';
import { judge } from './verdict.js';

export interface Audit extends AuditResult {
  readonly findings: readonly Finding[];
}

async function jobDoubt(source: Source, cut: Positions, isHistoryWhole: boolean): Promise<string | undefined> {
  if (!isHistoryWhole)
    return `the pipeline did not begin at the first record of ${source.name}. Only a pipeline that has the whole history can show a fault of the job`;
  const { partitions } = await source.survey(cut);
  const isBehind = [...partitions].some(([partition, { end }]) => end > (cut.get(partition)?.offset ?? 0));
  return isBehind
    ? `${source.name} has records that were not in the table yet. Audit again once the pipeline has caught up`
    : undefined;
}

async function examine(
  stores: Stores,
  entry: Entry,
  { auditSource, retention }: Pipeline,
  source: Source,
  log: Log,
): Promise<Audit> {
  const postgres = await stores.ledger();
  await (await openTable(stores, entry)).verify(entry);
  const isHistoryWhole = [...(await readOrigins(postgres, entry)).values()].every(({ offset }) => offset === 0);

  // Most of the reading is done before the cut, in steps that are kept even if the audit is cut off.
  const folder = createFolder(entry, source, log);
  await folder.advance((work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));

  return withCut(stores, entry, log, async ({ batch, positions, table }, sql) => {
    await folder.advance((work) => work(sql), positions);
    const against = (truth?: Relation): Promise<Comparison> =>
      compare(sql, entry, { table, source: truth, isHistoryWhole, retention });
    const comparison = await (auditSource ? withAuditSource(auditSource, entry.definition, stores.timeouts, against) : against());
    const { tally, tableRows, sourceRows, deadLetters } = comparison;
    const doubts = {
      fold: await foldDoubt(sql, entry),
      job: tally.counts.job > 0 ? await jobDoubt(source, positions, isHistoryWhole) : undefined,
    };
    return {
      ...judge(comparison, doubts),
      causes: tally.counts,
      findings: tally.findings,
      batch,
      positions: Object.fromEntries([...positions].map(([partition, { offset }]) => [partition, offset])),
      tableRows,
      sourceRows,
      deadLetters,
    };
  });
}

function explain(error: unknown, name: string): unknown {
  if (!(error instanceof Replaced)) return error;
  return new Refusal(
    `The input is not the one that the table was made from: ${error.message}. Put that one back, or ${startAgain(name)}.`,
  );
}

/** Gives the run's number in the audit log. A run that fails is logged as an error, and rejects. */
export async function auditPipeline(stores: Stores, pipeline: Pipeline, source: Source, log: Log): Promise<number> {
  const { name } = pipeline;
  const postgres = await stores.ledger();
  const own = log.child({ pipeline: name });
  return withFold(postgres, name, own, async () => {
    const entry = await requireEntry(postgres, name);
    const run = await startRun(postgres, name);
    try {
      const audit = await examine(stores, entry, pipeline, source, own);
      await finishRun(postgres, run, audit, audit.findings);
      return run;
    } catch (fault) {
      const error = explain(fault, name);
      await failRun(postgres, run, messageOf(error)).catch(() => undefined);
      throw error;
    }
  });
}
