import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { temporaryFolder } from '../servers/cleanup.js';
import { runProgram } from '../servers/programs.js';
import { COUNTS } from './counts.js';
import { HAS_DATABASES, Project, start } from './project.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const DRIVER = /node_modules\/(pg|kafkajs|chdb|bullmq|@clickhouse\/client|@electric-sql\/pglite)\//;

// Says whether V8 took the cache for each script that was offered one.
const WATCH_SCRIPTS = `const vm = require('node:vm');
  vm.Script = class extends vm.Script {
    constructor(source, options) { super(source, options); if (options.cachedData) console.log('rejected:', this.cachedDataRejected); }
  };`;

const built = temporaryFolder('build');
beforeAll(async () => void (await runProgram(process.execPath, ['--import', 'tsx', 'build/main.ts', built], { cwd: ROOT })));

test('the command starts from the code that the build compiled, but never once the bundle has been edited', async () => {
  const folder = temporaryFolder('installed');
  cpSync(built, join(folder, 'dist'), { recursive: true });
  writeFileSync(join(folder, 'package.json'), '{ "type": "module", "version": "1.2.3" }');
  writeFileSync(join(folder, 'watch.cjs'), WATCH_SCRIPTS);
  const call = (flag: string) => runProgram(process.execPath, ['-r', './watch.cjs', 'dist/cli/main.js', flag], { cwd: folder });
  expect(await call('--version')).toBe('rejected: false\n1.2.3\n');

  const bundle = join(folder, 'dist', 'bundle', 'trueup.js');
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replace('Exit status: 0 done', 'Exit status: 0 DONE'));
  expect(await call('--help')).toMatch(/^Usage[^]*0 DONE/);
});

test('a bundled package keeps its licence, and so does one that it brings with it', () => {
  const licences = readFileSync(join(built, 'bundle', 'LICENSES.txt'), 'utf8');
  for (const name of ['zod', 'pg-types']) expect(licences).toMatch(new RegExp(`^== ${name} [^=]*Copyright`, 'm'));
});

interface Covered {
  url: string;
  functions: { functionName: string; ranges: { count: number }[] }[];
}

/** The drivers whose code a command ran. In the bundle, a module is a function that has its path for a name. */
async function driversOf(project: Project, ...args: string[]): Promise<string[]> {
  const folder = temporaryFolder('coverage');
  expect(await start(args, project.folder, { NODE_V8_COVERAGE: folder }).ended).toMatchObject({ status: 0 });
  const scripts = readdirSync(folder).flatMap((file): Covered[] => JSON.parse(readFileSync(join(folder, file), 'utf8')).result);
  const called = scripts.flatMap(({ url, functions }) =>
    functions.filter(({ ranges }) => ranges[0].count > 0).map(({ functionName }) => `${url} ${functionName}`),
  );
  return [...new Set(called.flatMap((name) => DRIVER.exec(name)?.[1] ?? []))];
}

test.skipIf(!HAS_DATABASES)('a command loads only the drivers that it needs', async () => {
  const project = await Project.onServers({ kafka: { brokers: ['127.0.0.1:1'] } });
  project.configure({
    counts: { ...COUNTS, into: { engine: 'postgres', table: 'counts' } },
    other: { ...COUNTS, from: { topic: 'other' }, into: { engine: 'clickhouse', table: 'other' } },
  });
  project.append('in.jsonl', []);
  expect(await driversOf(project, '--help')).toEqual([]);
  expect(await driversOf(project, 'run', 'counts', '--once')).toEqual(['pg']);
  expect(await driversOf(project, 'sql', '--engine', 'clickhouse', 'SELECT 1')).toEqual(['@clickhouse/client']);
});
