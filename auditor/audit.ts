/** One audit of one pipeline, as a run of the audit log. */
import type { Pipeline } from '../changelog/pipeline.js';
import { messageOf, Refusal } from '../runtime/faults.js';
import { Expired, Replaced } from '../source/source.js';
import { failRun, finishRun, pruneLog, startRun } from '../store/ledger/audit-log.js';
import { forgetWrongKeys } from '../store/ledger/wrong-keys.js';
import { startAgain } from '../store/refusals.js';
import { settledEntry } from '../store/swap.js';
import { openTable } from '../store/tables.js';
import type { Auditor } from './auditor.js';
import { examine } from './examine.js';
import { withFold } from './fold.js';

function explain(error: unknown, name: string): unknown {
  if (error instanceof Expired) return new Refusal(`The input is gone before it could be read: ${error.message}. Audit again.`);
  if (!(error instanceof Replaced)) return error;
  return new Refusal(
    `The input is not the one that the table was made from: ${error.message}. Put that one back, or ${startAgain(name)}.`,
  );
}

/** Gives the run's number in the audit log. A run that fails is logged as an error, and rejects. */
export async function auditPipeline(auditor: Auditor, pipeline: Pipeline): Promise<number> {
  const { name } = pipeline;
  const { stores } = auditor;
  const postgres = await stores.ledger();
  const log = auditor.log.child({ pipeline: name });
  async function prune(): Promise<void> {
    const { keepMs } = pipeline.audit;
    if (keepMs === undefined) return;
    await pruneLog(postgres, name, keepMs).catch((error: unknown) =>
      log.warn(`Could not prune the audit log: ${messageOf(error)}`),
    );
  }
  return withFold(postgres, name, log, async () => {
    const entry = await settledEntry(stores, name);
    const run = await startRun(postgres, name);
    try {
      await postgres.transaction({ isPatient: true }, (sql) => forgetWrongKeys(sql, entry, run));
      await (await openTable(stores, entry)).verify(entry);
      const audit = await examine({ ...auditor, log }, pipeline, entry, run);
      await finishRun(postgres, run, audit, audit.findings);
      return run;
    } catch (fault) {
      const error = explain(fault, name);
      await failRun(postgres, run, messageOf(error)).catch(() => undefined);
      throw error;
    }
  }).finally(prune);
}
