// Runs real workers against real servers, fires faults at them from outside, and compares the tables with a model.
import { removeFolder } from '../servers/cleanup.js';
import { audit } from './audit.js';
import { catchUp } from './catch-up.js';
import { countWrongRows } from './check.js';
import { Journal } from './journal.js';
import { readOptions, USAGE } from './options.js';
import type { Options } from './options.js';
import { outages } from './outage.js';
import { seeded } from './random.js';
import type { Random } from './random.js';
import { buildRig, startPipelines } from './rig.js';
import type { Rig } from './rig.js';
import { storm } from './storm.js';

async function torment(rig: Rig, { lanes, durationMs, outageMs, backoffMs }: Options, random: Random): Promise<void> {
  const over = new AbortController();
  async function disturb(): Promise<void> {
    await catchUp(rig);
    await (outageMs > 0 ? outages(rig, outageMs, backoffMs) : storm(rig, lanes, random, durationMs));
    over.abort();
  }
  await Promise.all([rig.feed.flow(over.signal), disturb()]);
}

/** A kind that never fired is listed too: a trap stops matching, with no other sign, when the product rewords a statement. */
function printFaults({ fired }: Journal, { lanes, outageMs }: Options): void {
  const planned = outageMs > 0 ? [] : lanes.flatMap(({ faults }) => faults.map(({ kind }) => kind));
  for (const kind of [...new Set([...planned, ...fired.keys()])].sort()) {
    console.log(`${String(fired.get(kind) ?? 0).padStart(6)}  ${kind}`);
  }
}

async function settleAndCheck(rig: Rig): Promise<number> {
  const fail = (error: Error) => rig.journal.fail(error.message);
  await Promise.all(rig.workers.map((worker) => worker.terminate()));
  await rig.operator.demand('run', '--once').catch(fail);
  const wrong = await countWrongRows(rig);
  await audit(rig, false);
  return wrong;
}

async function soak(options: Options): Promise<number> {
  const journal = new Journal();
  const random = seeded(options.seed);
  journal.say(`Seed ${options.seed}. Logs are in ${journal.folder}.`);
  const rig = await buildRig(options, random, journal);
  await startPipelines(rig);
  await torment(rig, options, random.fork('faults'));
  printFaults(journal, options);
  const wrong = await settleAndCheck({ ...rig, operator: rig.checker });

  const passed = wrong === 0 && journal.failures.length === 0;
  if (passed && !options.keep) removeFolder(journal.folder);
  else console.log(`Logs are in ${journal.folder}.`);
  const failures = journal.failures.length > 0 ? `, ${journal.failures.length} other failures` : '';
  console.log(`seed ${options.seed}: ${journal.faults} faults, ${rig.feed.records} records, ${wrong} wrong rows${failures}`);
  return passed ? 0 : 1;
}

try {
  const options = readOptions(process.argv.slice(2));
  if (options) process.exitCode = await soak(options);
  else console.log(USAGE);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 2;
}
// Exiting is what ends the servers and the workers. Output to a pipe must be out first.
process.stdout.write('', () => process.exit());
