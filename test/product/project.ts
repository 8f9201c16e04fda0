import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { temporaryFolder } from '../servers/cleanup.js';
import { queryClickHouse, queryPostgres, scratchClickHouse, scratchPostgres } from '../servers/index.js';

export const BIN = process.env.TRUEUP_TEST_BIN ?? fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const PATIENCE_MS = 90_000;

export const {
  TRUEUP_TEST_KAFKA: KAFKA = '',
  TRUEUP_TEST_POSTGRES: POSTGRES = '',
  TRUEUP_TEST_CLICKHOUSE: CLICKHOUSE = '',
} = process.env;
export const HAS_DATABASES = Boolean(POSTGRES && CLICKHOUSE);
export const HAS_SERVERS = HAS_DATABASES && Boolean(KAFKA);
export const ENGINES = ['postgres', 'clickhouse'] as const;

export type Engine = (typeof ENGINES)[number];
export type Row = Record<string, unknown>;

export interface Ended {
  status: number | null;
  stdout: string;
  /** The messages of the log, one a line. */
  log: string;
}

export interface Running {
  child: ChildProcess;
  ended: Promise<Ended>;
  log(): string;
}

function messagesOf(stderr: string): string {
  const whole = stderr.split('\n').slice(0, -1);
  return whole.map((line) => (line.startsWith('{') ? JSON.parse(line).msg : line)).join('\n');
}

/** Starts the built command, in a time zone that is not UTC. It is killed when the test ends. */
export function start(args: string[], cwd: string, env: Record<string, string> = {}): Running {
  const child = spawn(process.execPath, [BIN, ...args], { cwd, env: { ...process.env, TZ: 'America/Chicago', ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const text = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].setEncoding('utf8').on('data', (piece) => (text[name] += piece));
  const log = () => messagesOf(text.stderr);
  return { child, log, ended: once(child, 'close').then(([status]) => ({ status, stdout: text.stdout, log: log() })) };
}

export const jsonLines = (text: string) => text.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));

/** Waits for a condition. The limit only ends a test that hangs. */
export async function until(what: string, holds: () => unknown): Promise<void> {
  for (const began = Date.now(); !(await holds()); await sleep(50)) {
    if (Date.now() - began > PATIENCE_MS) throw new Error(`Gave up waiting until ${what}.`);
  }
}

/** A user's folder, with its trueup.yaml. */
export class Project {
  readonly folder = temporaryFolder('project');

  /** `settings` are the top-level ones. With no URLs the engines are embedded. */
  constructor(readonly settings: { postgres?: string; clickhouse?: string } & Record<string, unknown> = {}) {}

  /** On new, empty databases of the test servers. */
  static async onServers(settings: Record<string, unknown> = {}): Promise<Project> {
    const [postgres, clickhouse] = await Promise.all([scratchPostgres(POSTGRES), scratchClickHouse(CLICKHOUSE)]);
    return new Project({ postgres, clickhouse, ...settings });
  }

  configure(pipelines: Record<string, object>, settings: Record<string, unknown> = {}): this {
    this.write('trueup.yaml', stringify({ ...this.settings, ...settings, pipelines }, { aliasDuplicateObjects: false }));
    return this;
  }

  write(name: string, content: string | Buffer): void {
    writeFileSync(join(this.folder, name), content);
  }

  /** Appends a line for each message. One that is not a string is written as JSON. */
  append(name: string, messages: readonly unknown[]): void {
    appendFileSync(
      join(this.folder, name),
      messages.map((it) => `${typeof it === 'string' ? it : JSON.stringify(it)}\n`).join(''),
    );
  }

  start(...args: string[]): Running {
    return start(args, this.folder);
  }

  call(...args: string[]): Promise<Ended> {
    return this.start(...args).ended;
  }

  /** Like `call`, for a command that must succeed. */
  async demand(...args: string[]): Promise<Ended> {
    const ended = await this.call(...args);
    if (ended.status !== 0)
      throw new Error(`"${args.join(' ')}" exited with status ${ended.status}:\n${ended.log}\n${ended.stdout}`);
    return ended;
  }

  /** The JSON lines of a command that must succeed. */
  async json(...args: string[]) {
    return jsonLines((await this.demand(...args)).stdout);
  }

  /** The report on one pipeline, with the exit status. */
  async audit(name: string) {
    const { status, stdout } = await this.call('audit', name, '--json');
    return { status, ...jsonLines(stdout)[0] };
  }

  /** Asks a server directly. */
  query(engine: Engine, sql: string): Promise<Row[]> {
    return (engine === 'postgres' ? queryPostgres : queryClickHouse)<Row>(this.settings[engine] ?? '', sql);
  }
}

/** Messages of debezium-json. */
export const add = (after: Row) => JSON.stringify({ before: null, after, op: 'c' });
export const retract = (before: Row) => JSON.stringify({ before, after: null, op: 'd' });
export const update = (before: Row, after: Row) => JSON.stringify({ before, after, op: 'u' });
