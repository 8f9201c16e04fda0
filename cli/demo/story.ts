/** The demo's narration. Every step is one of the real commands, and what it says of the tables is read from them. */
import { appendFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Engine } from '../../changelog/pipeline.js';
import { grouped } from '../../runtime/words.js';
import { audit } from '../commands/audit.js';
import { findings } from '../commands/findings.js';
import { repair } from '../commands/repair.js';
import { run } from '../commands/run.js';
import { runSql } from '../commands/sql.js';
import type { Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { print } from '../output.js';
import { EVENTS_FILE, TABLE } from './configuration.js';
import { tellLateStory } from './late-story.js';
import { lastWriteWins, type Change, type Orders, type Totals } from './orders.js';
import type { MinuteTotals } from './sales.js';
import { indented, step } from './step.js';

const ENGINE_NAMES: Record<Engine, string> = { postgres: 'Postgres', clickhouse: 'ClickHouse' };
const MISSED_AMOUNT = '50.00';

interface Story {
  readonly file: string;
  readonly engines: readonly Engine[];
  readonly orders: Orders;
  readonly sales: MinuteTotals;
  /** Why ClickHouse is left out, with the fix. */
  readonly noChdb?: string;
  readonly isServed: boolean;
}

const rowOf = (change: Change): Totals => (change.op === 'c' ? change.after : change.before);

async function readTable({ stores }: Context, engine: Engine, view = 'live'): Promise<Map<string, Totals>> {
  const { rows } = await stores.print(engine, `SELECT customer, orders, total FROM ${TABLE}_${view}`);
  const totals = rows.map(([customer, orders, total]) => ({
    customer: String(customer),
    orders: Number(orders),
    total: Number(total).toFixed(2),
  }));
  return new Map(totals.map((row) => [row.customer, row]));
}

function scoreOf(name: string, table: ReadonlyMap<string, Totals>, { truth }: Orders): string[] {
  const right = [...truth.values()].filter((row) => JSON.stringify(row) === JSON.stringify(table.get(row.customer)));
  const revenue = [...table.values()].reduce((sum, { total }) => sum + Number(total), 0);
  return [name, `${right.length} of ${truth.size}`, revenue.toLocaleString('en-US', { minimumFractionDigits: 2 })];
}

async function blameAndRepair(context: Context, file: string, edited: string, missed: string): Promise<void> {
  const name = 'totals_postgres';
  await print([
    '',
    `4. Two things go wrong. Someone edits the row of ${edited}, and the job misses an order of ${missed}. The next audit tells them apart.`,
  ]);
  const edit = `UPDATE ${TABLE} SET total = total + 100 WHERE customer = '${edited}'`;
  await step(`sql --engine postgres "${edit}"`, EXIT.done, () => runSql(context, edit, { engine: 'postgres' }));
  const [order, events] = [JSON.stringify({ customer: missed, amount: MISSED_AMOUNT }), join(dirname(file), EVENTS_FILE)];
  await print(`$ echo '${order}' >> ${events}`);
  appendFileSync(events, `${order}\n`);
  await step(`audit ${name}`, EXIT.drift, () => audit(context, [name], {}));
  await step(`findings ${name}`, EXIT.done, () => findings(context, name, {}));

  await print([
    '',
    "5. A repair mends the edited row in place. The job's own row stays, for the job to retract, and a view shows it corrected.",
  ]);
  await step(`repair ${name} --apply`, EXIT.done, () => repair(context, name, { apply: true }));
  const rows = [['', edited, missed]];
  for (const view of ['live', 'corrected']) {
    const table = await readTable(context, 'postgres', view);
    rows.push([`${TABLE}_${view}`, ...[edited, missed].map((it) => table.get(it)?.total ?? 'no row')]);
  }
  await print(['', ...indented(rows)]);
}

export async function tellStory(context: Context, { file, engines, orders, sales, noChdb, isServed }: Story): Promise<Exit> {
  const { changelog, truth } = orders;
  const names = engines.map((engine) => `totals_${engine}`);
  const naive = lastWriteWins(changelog);
  const [victim, other] = [...truth.keys()].filter((customer) => !naive.has(customer)).sort();
  const lastTwo = changelog.filter((change) => rowOf(change).customer === victim).slice(-2);

  await print([
    `1. A job totals ${grouped(orders.events.length)} orders by customer. For each one it retracts the old total and adds the new.`,
    `   Its ${grouped(changelog.length)} records arrive a little out of order. These are the last two for customer ${victim}:`,
    '',
    ...indented(
      lastTwo.map((it) => [it.op === 'c' ? 'add' : 'retract', `orders=${rowOf(it).orders}`, `total=${rowOf(it).total}`]),
    ),
    '',
    `2. A sink where the last write wins now deletes ${victim}. trueup applies the same records to ${engines.map((it) => ENGINE_NAMES[it]).join(' and ')}.`,
  ]);
  await step(`run --once ${names.join(' ')}`, EXIT.done, () => run(context, names, { once: true }));
  const scores = [scoreOf('the orders themselves', truth, orders), scoreOf('last write wins', naive, orders)];
  for (const engine of engines)
    scores.push(scoreOf(`trueup in ${ENGINE_NAMES[engine]}`, await readTable(context, engine), orders));
  await print(['', ...indented([['', 'customers right', 'revenue'], ...scores])]);

  await print(['', '3. The auditor recomputes the tables from the changelog, and the changelog from the orders, and agrees.']);
  await step(`audit ${names.join(' ')}`, EXIT.done, () => audit(context, names, {}));

  await blameAndRepair(context, file, victim, other);
  const lateRun = await tellLateStory(context, engines, sales);
  const missed = { totals: truth.get(other)!, amount: MISSED_AMOUNT };
  const status = isServed ? await (await import('./served.js')).serveStory(context, missed) : EXIT.done;

  await print([
    '',
    `The configuration is ${file}, and the jobs' files are beside it. To go on, add --config ${file} to any of these:`,
    '',
    ...indented([
      ['npx trueup log', 'the audit log'],
      ['npx trueup lateness sales_postgres', 'what a longer lateness would have kept'],
      [`npx trueup findings sales_postgres --run ${lateRun}`, 'what that audit found'],
      ['npx trueup export sales_postgres --corrected', 'the corrected rows'],
      ['npx trueup run', 'follow the changelogs as you append to them'],
      ...(isServed ? [['npx trueup repair totals_postgres --apply', 'mend the edited row']] : []),
    ]),
    ...(noChdb ? ['', `This demo ran on Postgres alone. ${noChdb}`] : []),
  ]);
  return status;
}
