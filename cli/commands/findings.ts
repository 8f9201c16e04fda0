import { Refusal } from '../../runtime/faults.js';
import { grouped } from '../../runtime/words.js';
import { CAUSES, readFindings, readRuns } from '../../store/ledger/audit-log.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { print } from '../output.js';
import { describeFinding, describeRun, findingJson, isJudged } from '../reports.js';

export function findings(context: Context, name: string, options: { json?: boolean; run?: number }): Promise<Exit> {
  return inTurn(context, [name], async () => {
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
    if (options.json) return void (await print(found.map((finding) => findingJson(run.run, finding))));
    const total = CAUSES.reduce((sum, cause) => sum + run.causes[cause], 0);
    await print([
      `Run ${run.run}, at ${run.finishedAt}`,
      ...describeRun(run),
      ...found.flatMap((finding) => ['', ...describeFinding(finding)]),
      ...(total > found.length ? ['', `Not listed: ${grouped(total - found.length)} more.`] : []),
    ]);
  });
}
