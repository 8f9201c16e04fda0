import { grouped } from '../../runtime/words.js';
import { CAUSES, readRuns, type AuditRun } from '../../store/ledger/audit-log.js';
import { choose, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { aligned, print } from '../output.js';
import { isJudged, runJson, verdictOf } from '../reports.js';

const HEADINGS = ['run', 'started', 'pipeline', 'verdict', 'rows', ...CAUSES, 'reason'];

function cells(run: AuditRun): string[] {
  const counts = isJudged(run)
    ? [run.tableRows, ...CAUSES.map((cause) => run.causes[cause])].map(grouped)
    : ['', ...CAUSES.map(() => '')];
  return [String(run.run), run.startedAt, run.pipeline, verdictOf(run), ...counts, run.reason ?? ''];
}

export async function showLog(
  context: Context,
  names: readonly string[],
  { json, limit }: { json?: boolean; limit: number },
): Promise<Exit> {
  const chosen = choose(context.config, names).map(({ name }) => name);
  const runs = await readRuns(await context.stores.ledger(), chosen, limit);
  if (json) await print(runs.map((run) => JSON.stringify(runJson(run))));
  else await print(runs.length > 0 ? aligned([HEADINGS, ...runs.map(cells)]) : 'The audit log is empty. Run "trueup audit".');
  return EXIT.done;
}
