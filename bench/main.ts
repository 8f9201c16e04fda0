import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { failed, isMet, verdict, type Goal } from './goals.js';
import { readOptions, type PartName } from './options.js';
import { audit, drift } from './parts/audit.js';
import { bloat } from './parts/bloat.js';
import { decode } from './parts/decode.js';
import { fifty } from './parts/fifty.js';
import { formats } from './parts/formats.js';
import { growth } from './parts/growth.js';
import { idle } from './parts/idle.js';
import { latency } from './parts/latency.js';
import type { Part } from './parts/part.js';
import { speed } from './parts/speed.js';
import { windows } from './parts/windows.js';
import { formatFigure, printTable, progress } from './report.js';
import { startRig, type Rig } from './rig.js';

const PARTS: Record<PartName, Part> = { decode, formats, speed, growth, fifty, latency, idle, bloat, audit, drift, windows };

const options = readOptions();
const machine = {
  cpu: cpus()[0].model,
  cores: availableParallelism(),
  gibibytes: Math.round(totalmem() / 2 ** 30),
  node: process.version,
};
console.log(
  `${machine.cpu}, ${machine.cores} cores, ${machine.gibibytes} GiB, Node ${machine.node}. Runs of each: ${options.runs}.\n`,
);

let rig: Rig | undefined;
const goals: Goal[] = [];
const parts: Partial<Record<PartName, object>> = {};

for (const name of options.part) {
  const started = performance.now();
  try {
    const outcome = await PARTS[name](options, async () => (rig ??= await startRig(options)));
    const seconds = (performance.now() - started) / 1000;
    goals.push(...outcome.goals);
    parts[name] = { seconds, results: outcome.results };
    progress(`${name} took ${formatFigure(seconds)} s`);
  } catch (error) {
    console.error(error);
    goals.push(failed(name, String(error)));
    process.exitCode = 2;
  }
}
await rig?.dispose();

if (options.json) {
  writeFileSync(options.json, `${JSON.stringify({ machine, versions: rig?.versions, options, parts, goals }, undefined, 2)}\n`);
}
printTable(
  'Targets',
  goals.map((goal) => ({ what: goal.name, measured: goal.figure, target: goal.target, '': isMet(goal) ? 'met' : 'MISSED' })),
);
console.log(verdict(goals));
process.exit(process.exitCode ?? (goals.every(isMet) ? 0 : 1));
