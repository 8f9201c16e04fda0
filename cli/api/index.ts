/** The commands for a program. They share its process, so they leave its signals, output and exit status alone. */
import type { Pipeline } from '../../changelog/pipeline.js';
import type { Outcome } from '../../connector/run.js';
import { Outage, Refusal } from '../../runtime/faults.js';
import { SILENT } from '../../runtime/log.js';
import { readFindings } from '../../store/ledger/audit-log.js';
import { auditNow } from '../auditing.js';
import { runOne } from '../commands/run.js';
import { loadConfig } from '../config/load.js';
import { choose, withContext, type Context } from '../context.js';
import { findingJson } from '../finding-report.js';
import { describeFault, jsonLog } from '../log.js';
import { runJson } from '../reports.js';
import { gracefulStop, type Stop } from '../shutdown.js';
import type * as Contract from './contract.js';

export class TrueupError extends Error implements Contract.TrueupError {
  override readonly name = 'TrueupError';

  constructor(
    readonly code: Contract.TrueupError['code'],
    message: string,
  ) {
    super(message);
  }
}

/** It has no `cause`: a driver's error can carry its connection's settings. */
function errorOf(fault: unknown, isStopped: boolean): TrueupError {
  if (!(fault instanceof Refusal || fault instanceof Outage)) return new TrueupError('unexpected', describeFault(fault));
  return new TrueupError(isStopped ? 'stopped' : fault instanceof Refusal ? 'refused' : 'unavailable', fault.message);
}

async function call<T>(
  name: string,
  { config = 'trueup.yaml', env = process.env, signal, onLog }: Contract.Options,
  isPatient: boolean,
  work: (context: Context, pipeline: Pipeline, stop: Stop) => Promise<T>,
): Promise<T> {
  const stop = gracefulStop();
  if (signal?.aborted) stop.begin();
  signal?.addEventListener('abort', stop.begin);
  try {
    const log = onLog ? jsonLog('info', { write: (line) => onLog(JSON.parse(line) as Contract.LogEntry) }) : SILENT;
    const loaded = loadConfig(config, env);
    const [pipeline] = choose(loaded, [String(name)]);
    return await withContext(loaded, log, isPatient, (context) => work(context, pipeline, stop));
  } catch (fault) {
    throw errorOf(fault, stop.stopping.aborted);
  } finally {
    signal?.removeEventListener('abort', stop.begin);
  }
}

function connect(name: string, options: Contract.Options, isOnce: boolean): Promise<Outcome | void> {
  return call(name, options, true, (context, pipeline, { stopping, abandoned }) => {
    const { stores, log, retry } = context;
    return runOne(context, { stores, log, retry, pipelineCount: 1, stopping, abandoned }, pipeline, isOnce);
  });
}

export const run: typeof Contract.run = async (name, options = {}) => void (await connect(name, options, false));

export const runOnce: typeof Contract.runOnce = async (name, options = {}) => {
  const { records, deadLetters } = (await connect(name, options, true))!;
  return { pipeline: name, records, new_dead_letters: deadLetters };
};

export const audit: typeof Contract.audit = (name, options = {}) =>
  call(name, options, false, async (context, pipeline, { stopping }) => {
    // The audit log keeps the reason, and the program's own may hold anything.
    const stop = new AbortController();
    const abort = (): void => stop.abort(new Refusal('The audit was stopped by the program that began it. Audit again.'));
    if (stopping.aborted) abort();
    stopping.addEventListener('abort', abort);
    stop.signal.throwIfAborted();

    const judged = await auditNow({ ...context, signal: stop.signal }, pipeline);
    const found = await readFindings(await context.stores.ledger(), judged.run);
    const findings = found.map((it) => JSON.parse(findingJson(judged.run, it)) as Contract.Finding);
    return { ...(runJson(judged) as Omit<Contract.AuditResult, 'findings'>), findings };
  });
