import { mkdirSync, writeFileSync, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Engine } from '../../changelog/pipeline.js';
import { messageOf, Refusal } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { whyNoChdb } from '../../store/clickhouse/chdb.js';
import { loadConfig } from '../config/load.js';
import { withContext } from '../context.js';
import { CHANGELOG_FILE, configuration, EVENTS_FILE, FIRINGS_FILE, SALES_FILE, SIDE_OUTPUT_FILE } from '../demo/configuration.js';
import { orderTotals } from '../demo/orders.js';
import { ALLOWED_MINUTES, MINUTE_MS, minuteTotals, SALES } from '../demo/sales.js';
import { tellStory } from '../demo/story.js';
import type { Exit } from '../exit.js';

/** An earlier demo's folder may hold the user's own work by now, so it is left alone. */
function freshFile(): string {
  for (let n = 1; ; n++) {
    const folder = n === 1 ? 'trueup-demo' : `trueup-demo-${n}`;
    if (!existsSync(folder)) return join(folder, 'trueup.yaml');
  }
}

function writeNew(file: string, contents: Readonly<Record<string, string>>): void {
  const taken = [...Object.keys(contents), join(dirname(file), '.trueup')].find(existsSync);
  if (taken) throw new Refusal(`The demo would overwrite ${taken}. Leave --config out, or name a file in a new folder.`);
  try {
    mkdirSync(dirname(file), { recursive: true });
    for (const [path, text] of Object.entries(contents)) writeFileSync(path, text);
  } catch (error) {
    throw new Refusal(`The demo cannot write its files: ${messageOf(error)}. Run it in a folder that you may write to.`);
  }
}

const jsonLines = (rows: readonly object[]): string => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

export async function demo(chosenFile: string | undefined, isServed: boolean, log: Log): Promise<Exit> {
  const file = chosenFile ?? freshFile();
  const noChdb = await whyNoChdb();
  const orders = orderTotals();
  const sales = minuteTotals(SALES, ALLOWED_MINUTES * MINUTE_MS);
  const engines: Engine[] = noChdb ? ['postgres'] : ['postgres', 'clickhouse'];
  writeNew(file, {
    [file]: configuration(engines, isServed),
    [join(dirname(file), CHANGELOG_FILE)]: jsonLines(orders.changelog),
    [join(dirname(file), EVENTS_FILE)]: jsonLines(orders.events),
    [join(dirname(file), FIRINGS_FILE)]: jsonLines(sales.firings),
    [join(dirname(file), SALES_FILE)]: jsonLines(SALES),
    [join(dirname(file), SIDE_OUTPUT_FILE)]: jsonLines(sales.late.filter((it) => it.isTooLate).map((it) => it.sale)),
  });
  // The story says what the log would.
  const quiet = log.child({}, { level: log.level === 'info' ? 'warn' : log.level });
  return withContext(loadConfig(file, {}), quiet, false, (context) =>
    tellStory(context, { file, engines, orders, sales, noChdb, isServed }),
  );
}
