/** The end of `demo --serve`: things go wrong once more, and are left for the status page to show. */
import { appendFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { repairPipeline } from '../../auditor/repair.js';
import { auditAndTell } from '../auditing.js';
import { run } from '../commands/run.js';
import type { Context } from '../context.js';
import type { Exit } from '../exit.js';
import { PortInUse } from '../http/server.js';
import { print } from '../output.js';
import { CHANGELOG_FILE, SALES_FILE, SERVED_EVERY, SIDE_OUTPUT_FILE, TABLE } from './configuration.js';
import { withOrder, type Change, type Totals } from './orders.js';
import { LATER_SALE } from './sales.js';

/** The job's row of the customer whose order it missed, and that order's amount. */
interface Missed {
  readonly totals: Totals;
  readonly amount: string;
}

async function goWrong(context: Context, { totals, amount }: Missed): Promise<void> {
  const { config, stores } = context;
  const append = (file: string, ...rows: (Change | typeof LATER_SALE)[]): void =>
    rows.forEach((row) => appendFileSync(join(dirname(config.file), file), `${JSON.stringify(row)}\n`));
  append(CHANGELOG_FILE, { before: totals, after: null, op: 'd' }, { before: null, after: withOrder(totals, amount), op: 'c' });
  await run(context, [], { once: true });
  await stores.print('postgres', `UPDATE ${TABLE} SET total = total * 10 WHERE customer = 'c42'`);
  for (const file of [SALES_FILE, SIDE_OUTPUT_FILE]) append(file, LATER_SALE);
  for (const pipeline of config.pipelines) {
    await auditAndTell(context, pipeline);
    if (pipeline.name !== 'sales_clickhouse') continue;
    await repairPipeline(context, pipeline, { causes: ['late'], trigger: 'manual' }, auditAndTell);
    await auditAndTell(context, pipeline);
  }
}

/** Runs until it is interrupted. */
export async function serveStory(context: Context, missed: Missed): Promise<Exit> {
  await print([
    '',
    '8. The job catches up on the order that it missed. But someone edits another row, and another sale is too late.',
  ]);
  await goWrong(context, missed);

  // Each audit's warning would push the address off the screen.
  const log = context.log.child({}, { level: context.log.level === 'warn' ? 'error' : context.log.level });
  const onServing = (url: string): void =>
    void print([
      '',
      '$ trueup run',
      `The status page is at ${url}`,
      `Every table is audited every ${SERVED_EVERY}. Ctrl-C stops the demo.`,
    ]);
  const { config } = context;
  try {
    return await run({ ...context, log }, [], { onServing });
  } catch (error) {
    if (!(error instanceof PortInUse && config.http)) throw error;
    return run({ ...context, log, config: { ...config, http: { ...config.http, port: 0 } } }, [], { onServing });
  }
}
