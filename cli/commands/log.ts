import { counted, grouped } from '../../runtime/words.js';
import { FINDING_CAUSES, isJudged, readRuns, type AuditRun } from '../../store/ledger/audit-log.js';
import { readRepairs, type LoggedRepair } from '../../store/ledger/audit-repairs.js';
import { choose, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { aligned, print } from '../output.js';
import { countOf, runJson } from '../reports.js';

const COUNTS = ['rows', ...FINDING_CAUSES, 'corrections'];
const RUN_HEADINGS = ['run', 'started', 'pipeline', 'verdict', ...COUNTS, 'reason'];
const REPAIR_HEADINGS = ['repair', 'started', 'pipeline', 'kind', 'outcome', 'next verdict'];

export interface LogOptions {
  readonly json?: boolean;
  readonly repairs?: boolean;
  readonly limit: number;
}

function runCells(run: AuditRun): string[] {
  const counts = isJudged(run)
    ? [run.tableRows, ...FINDING_CAUSES.map((cause) => countOf(run, cause)), run.corrections].map(grouped)
    : COUNTS.map(() => '');
  return [String(run.run), run.startedAt, run.pipeline, run.verdict, ...counts, run.reason ?? ''];
}

function outcomeOf(it: LoggedRepair): string {
  if (it.kind !== 'repair') return counted(it.table_rows ?? 0, 'row');
  const counts = (['mended', 'corrected', 'skipped'] as const).map((name) => `${grouped(it[name] ?? 0)} ${name}`);
  return `of run ${it.run}: ${it.refusal === null ? counts.join(', ') : 'refused'}`;
}

function repairCells(it: LoggedRepair): string[] {
  const next = it.refusal ?? (it.next_run === null ? 'none yet' : `${it.next_verdict} (run ${it.next_run})`);
  return [String(it.repair), it.started_at, it.pipeline, `${it.automatic ? 'automatic ' : ''}${it.kind}`, outcomeOf(it), next];
}

export async function showLog(context: Context, names: readonly string[], options: LogOptions): Promise<Exit> {
  const chosen = choose(context.config, names).map(({ name }) => name);
  const postgres = await context.stores.ledger();
  const runs = options.repairs ? [] : await readRuns(postgres, chosen, options.limit);
  // A reader of the JSON gets lines of one shape.
  const repairs = options.json && !options.repairs ? [] : await readRepairs(postgres, chosen, options.limit);
  if (options.json) {
    await print([...runs.map(runJson), ...repairs].map((it) => JSON.stringify(it)));
    return EXIT.done;
  }
  const since = runs.length === options.limit ? runs[runs.length - 1].startedAt : '';
  const tables = [
    [RUN_HEADINGS, ...runs.map(runCells)],
    [REPAIR_HEADINGS, ...repairs.filter((it) => it.started_at >= since).map(repairCells)],
  ].filter((it) => it.length > 1);
  const nothing = options.repairs ? 'The audit log has no repair or rebuild.' : 'The audit log is empty. Run "trueup audit".';
  await print(tables.length > 0 ? tables.map((it) => aligned(it).join('\n')).join('\n\n') : nothing);
  return EXIT.done;
}
