import { isNested } from '../../changelog/column-type.js';
import { Refusal } from '../../runtime/faults.js';
import { counted, grouped } from '../../runtime/words.js';
import { FINDING_CAUSES, isJudged, readFindings, readRuns, type AuditRun, type Finding } from '../../store/ledger/audit-log.js';
import { readRepairs, type LoggedRepair } from '../../store/ledger/audit-repairs.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { describeFinding, findingJson } from '../finding-report.js';
import { print } from '../output.js';
import { countOf, describeRun } from '../reports.js';

const SHOWN_OF_A_CAUSE = 10;

export interface FindingsOptions {
  readonly json?: boolean;
  readonly run?: number;
  readonly cause?: Finding['cause'];
  /** Keys of each cause. */
  readonly limit?: number;
}

function advice(name: string): Record<Finding['cause'], string> {
  const correct = `Meanwhile "trueup repair ${name}" shows the corrections that a source allows.`;
  return {
    sink: `Run "trueup repair ${name}" to see the fix, and look for whatever else writes to the table.`,
    rejected: `See "trueup dead-letters ${name}", and replay or discard them.`,
    job: `Look at the job. ${correct}`,
    late: `Let the job accept later events: see "trueup lateness ${name}". ${correct}`,
    unsettled: 'Audit again. If the same keys stay unsettled, raise audit.patience or look at the job.',
  };
}

/** What has happened since the run, and may have made its findings stale. */
function sequel(run: AuditRun, latest: AuditRun, repair?: LoggedRepair): string[] {
  const isRepaired = repair && repair.refusal === null && repair.started_at > run.startedAt;
  return [
    ...(latest.run > run.run ? [`There is a later run, ${latest.run}: ${latest.verdict}.`] : []),
    ...(isRepaired ? [`There has been a ${repair.kind.replace('_', ' of the ')} since. See "trueup log --repairs".`] : []),
  ];
}

export function findings(context: Context, name: string, options: FindingsOptions): Promise<Exit> {
  return inTurn(context, [name], async ({ definition }) => {
    const postgres = await context.stores.ledger();
    const run = (await readRuns(postgres, [name], 1, options.run ?? 'judged')).at(0);
    if (!run || !isJudged(run)) {
      throw new Refusal(
        options.run === undefined
          ? `No audit of this pipeline has finished. Run "trueup audit ${name}" first.`
          : `The audit log has no finished run ${options.run} of this pipeline. See "trueup log ${name}".`,
      );
    }
    const found = await readFindings(postgres, run.run);
    const limit = options.limit ?? (options.json ? Infinity : SHOWN_OF_A_CAUSE);
    const groups = FINDING_CAUSES.filter((cause) => cause === (options.cause ?? cause) && countOf(run, cause) > 0).map(
      (cause) => {
        const kept = found.filter((it) => it.cause === cause);
        return { cause, count: countOf(run, cause), kept: kept.length, shown: kept.slice(0, limit) };
      },
    );
    if (options.json) return void (await print(groups.flatMap(({ shown }) => shown.map((it) => findingJson(run.run, it)))));

    const bare = definition.columns.filter(({ type }) => !isNested(type) && type.kind !== 'string' && type.kind !== 'bytes');
    const bareNames = new Set(bare.map((it) => it.name));
    const [[latest], [repair]] = [await readRuns(postgres, [name], 1), await readRepairs(postgres, [name], 1)];
    await print([
      `Run ${run.run}, at ${run.finishedAt}`,
      ...describeRun(run),
      ...sequel(run, latest, repair),
      ...groups.flatMap(({ cause, count, kept, shown }) => [
        '',
        `${cause}: ${shown.length < count ? `${grouped(shown.length)} of ` : ''}${counted(count, 'key')}`,
        ...shown.flatMap((finding, i) => ['', ...describeFinding(finding, bareNames, shown.slice(Math.max(i - 1, 0), i + 2))]),
        ...(shown.length < count ? [''] : []),
        ...(shown.length < kept ? [`  For more, add --cause ${cause} --limit ${kept}.`] : []),
        ...(kept < count ? [`  The log describes ${grouped(kept)} of these keys, and only counts the rest.`] : []),
      ]),
      ...(groups.length > 0 ? ['', 'What to do', ...groups.map(({ cause }) => `  ${cause}: ${advice(name)[cause]}`)] : []),
      ...(groups.length === 0 && options.cause ? ['', `No key has the cause ${options.cause}.`] : []),
    ]);
  });
}
