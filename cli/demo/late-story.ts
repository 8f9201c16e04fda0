/** The demo's second part: a late event is found and corrected. docs/late-data.md quotes it. */
import type { Engine } from '../../changelog/pipeline.js';
import { readRuns } from '../../store/ledger/audit-log.js';
import { audit } from '../commands/audit.js';
import { findings } from '../commands/findings.js';
import { repair } from '../commands/repair.js';
import { run } from '../commands/run.js';
import { runSql } from '../commands/sql.js';
import type { Context } from '../context.js';
import { EXIT } from '../exit.js';
import { print } from '../output.js';
import { WINDOWS_TABLE } from './configuration.js';
import { ALLOWED_MINUTES, SALES, type MinuteTotals } from './sales.js';
import { indented, step } from './step.js';

const clock = (time: string): string => time.slice(-8);

/** Gives the number of the audit that found it. */
export async function tellLateStory(context: Context, engines: readonly Engine[], { late }: MinuteTotals): Promise<number> {
  const names = engines.map((engine) => `sales_${engine}`);
  await print([
    '',
    `6. Another job totals sales by the minute, and allows ${ALLOWED_MINUTES} minutes of lateness. Of its ${SALES.length} sales, these come late:`,
    '',
    ...indented([
      ['sold at', 'amount', 'comes after', 'the job'],
      ...late.map(({ sale, after, isTooLate }) => [
        clock(sale.sold_at),
        sale.amount,
        clock(after),
        isTooLate ? 'sends it to its side output' : 'fires the window again',
      ]),
    ]),
  ]);
  await step(`run --once ${names.join(' ')}`, EXIT.done, () => run(context, names, { once: true }));
  await step(`audit ${names.join(' ')}`, EXIT.drift, () => audit(context, names, {}));
  await step(`findings ${names[0]}`, EXIT.done, () => findings(context, names[0], {}));
  const logged = `SELECT late_ms, event FROM trueup.log_late_events WHERE pipeline = '${names[0]}'`;
  await step(`sql --engine postgres "${logged}"`, EXIT.done, () => runSql(context, logged, { engine: 'postgres' }));
  const [found] = await readRuns(await context.stores.ledger(), [names[0]], 1);

  await print(['', '7. A repair folds that sale in. A view tells a dashboard which windows were revised, and which corrected.']);
  for (const name of names) await step(`repair ${name} --apply`, EXIT.done, () => repair(context, name, { apply: true }));
  const columns = ['window_start', 'sales', 'total', '_state', '_revisions'];
  const view = `${WINDOWS_TABLE}_windows`;
  const { rows } = await context.stores.print('postgres', `SELECT ${columns.join()} FROM ${view} ORDER BY 1`);
  await print(['', `   The view ${view}:`, '', ...indented([columns, ...rows.map((row) => row.map(String))])]);
  return found.run;
}
