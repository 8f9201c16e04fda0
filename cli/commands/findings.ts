import { Refusal } from '../../runtime/faults.js';
import { counted, grouped } from '../../runtime/words.js';
import { FINDING_CAUSES, isJudged, readFindings, readRuns, type Finding } from '../../store/ledger/audit-log.js';
import { readRepairs } from '../../store/ledger/audit-repairs.js';
import { advice, repairedSince } from '../advice.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { bareColumns } from '../finding-diff.js';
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

    const bare = bareColumns(definition);
    const [[latest], [repair]] = [await readRuns(postgres, [name], 1), await readRepairs(postgres, [name], 1)];
    await print([
      `Run ${run.run}, at ${run.finishedAt}`,
      ...describeRun(run),
      ...(latest.run > run.run ? [`There is a later run, ${latest.run}: ${latest.verdict}.`] : []),
      ...repairedSince(run, repair),
      ...groups.flatMap(({ cause, count, kept, shown }) => [
        '',
        `${cause}: ${shown.length < count ? `${grouped(shown.length)} of ` : ''}${counted(count, 'key')}`,
        ...shown.flatMap((finding, i) => ['', ...describeFinding(finding, bare, shown.slice(Math.max(i - 1, 0), i + 2))]),
        ...(shown.length < count ? [''] : []),
        ...(shown.length < kept ? [`  For more, add --cause ${cause} --limit ${kept}.`] : []),
        ...(kept < count ? [`  The log describes ${grouped(kept)} of these keys, and only counts the rest.`] : []),
      ]),
      ...(groups.length > 0 ? ['', 'What to do', ...groups.map(({ cause }) => `  ${cause}: ${advice(name)[cause]}`)] : []),
      ...(groups.length === 0 && options.cause ? ['', `No key has the cause ${options.cause}.`] : []),
    ]);
  });
}
