import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { runProgram } from '../../test/servers/programs.js';
import type { Audited, Found } from '../audited.js';
import { KEY } from '../input/columns.js';
import { startNode } from '../node-process.js';
import { TABLE } from './contender.js';

const VERSION = '0.6.0';
const VENV = fileURLToPath(new URL(`../../.servers/reladiff/${VERSION}`, import.meta.url));
/** Its defaults. */
const [SEGMENTS, THRESHOLD] = [32, 16_384];

/** The first call makes a virtual environment for it. */
export async function installReladiff(): Promise<void> {
  const done = join(VENV, 'installed');
  if (existsSync(done)) return;
  await runProgram('python3', ['-m', 'venv', '--clear', VENV]);
  await runProgram(join(VENV, 'bin', 'pip'), ['install', '--quiet', `reladiff[clickhouse]==${VERSION}`, 'psycopg2-binary']);
  writeFileSync(done, '');
}

/** Compares every column of the source's table with the target's. Its manual asks for threads, and for a larger threshold where much differs. */
export async function reladiff({ rig, engine, workload, source, target }: Audited, isMuchWrong: boolean): Promise<Found> {
  const asPostgres = (url: string) => url.replace(/^postgres:/, 'postgresql:');
  const asNative = (url: string) => rig.nativeOrigin + new URL(url).pathname;
  // With this one it downloads the first segments that differ, instead of summing their parts to no purpose.
  const threshold = Math.max(THRESHOLD, isMuchWrong ? Math.ceil((2 * workload.records) / SEGMENTS) : 0);
  const args = [
    ...[asPostgres(source), TABLE, (engine === 'postgres' ? asPostgres : asNative)(target[engine]), TABLE],
    ...['--key-columns', KEY.name, ...workload.columns.slice(1).flatMap(({ name }) => ['--columns', name])],
    ...['--threads', String(availableParallelism()), '--bisection-threshold', String(threshold)],
    ...['--assume-unique-key', '--skip-sort-results', '--stats', '--json'],
  ];
  const running = startNode(args, { program: join(VENV, 'bin', 'reladiff') });
  const usage = await running.ended;
  return { ...usage, wrong: Number(/"total":\s*(\d+)/.exec(running.output())?.[1]) };
}
