import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { atExit } from '../servers/cleanup.js';
import { shapeOf } from './sinks.js';
import type { Sink } from './sinks.js';

// Short, so that a takeover costs seconds and many faults fit into a run.
export const SESSION_TIMEOUT_MS = 3000;
export const FROZEN_TIMEOUT_MS = 2000;
export const REQUEST_TIMEOUT_MS = 5000;
const COMMAND_LIMIT_MS = 120_000;

export interface Setup {
  command: string[];
  folder: string;
  sinks: Sink[];
  backoffMs: number;
  /** The product's own timeouts, in place of the short ones. */
  isUnhurried?: boolean;
}

export interface Addresses {
  kafka: string;
  postgres: string;
  clickhouse: string;
}

function configuration({ sinks, backoffMs, isUnhurried }: Setup, { kafka, postgres, clickhouse }: Addresses): object {
  const pipeline = (sink: Sink) => ({
    from: { topic: sink.name },
    format: 'debezium-json',
    ...shapeOf(sink),
    into: { engine: sink.engine, table: sink.name, mode: sink.mode, partition_by: sink.partitionBy },
    batch: { records: 200, interval: '50ms' },
    // Some retractions never get their row, and an audit would wait its whole patience for each pipeline that has one.
    audit: { patience: '300ms' },
  });
  const short = { request: `${REQUEST_TIMEOUT_MS}ms`, frozen: `${FROZEN_TIMEOUT_MS}ms` };
  return {
    postgres,
    clickhouse,
    kafka: { brokers: [kafka], group: 'soak', session_timeout: `${SESSION_TIMEOUT_MS}ms` },
    timeouts: { ...(isUnhurried ? {} : short), backoff: `${backoffMs}ms` },
    pipelines: Object.fromEntries(sinks.map((sink) => [sink.name, pipeline(sink)])),
  };
}

/** The command under test, with one configuration and one log. */
export class Product {
  private readonly configFile: string;
  private readonly logFile: string;

  constructor(
    name: string,
    private readonly setup: Setup,
    addresses: Addresses,
  ) {
    this.configFile = join(setup.folder, `${name}.yaml`);
    this.logFile = join(setup.folder, `${name}.log`);
    writeFileSync(this.configFile, JSON.stringify(configuration(setup, addresses), null, 2));
    writeFileSync(this.logFile, '');
  }

  log(): string[] {
    return readFileSync(this.logFile, 'utf8').split('\n').filter(Boolean);
  }

  lastWords(): string {
    return ['Its log ends:', ...this.log().slice(-3)].join('\n');
  }

  spawn(args: string[], stdout: 'pipe' | 'ignore' = 'ignore'): ChildProcess {
    const [program, ...leading] = this.setup.command;
    const log = openSync(this.logFile, 'a');
    const child = spawn(program, [...leading, ...args, '--config', this.configFile], { stdio: ['ignore', stdout, log] });
    closeSync(log);
    const forget = atExit(() => child.kill('SIGKILL'));
    return child.once('exit', forget);
  }

  /** Runs a command to its end. The status is null if it hung, and `printed` is its JSON Lines. */
  async run<Line>(...args: string[]): Promise<{ status: number | null; printed: Line[] }> {
    const child = this.spawn(args, 'pipe');
    let output = '';
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output += text));
    const timer = setTimeout(() => child.kill('SIGKILL'), COMMAND_LIMIT_MS);
    const [status] = (await once(child, 'close').finally(() => clearTimeout(timer))) as [number | null];
    const lines = args.includes('--json') ? output.split('\n').filter(Boolean) : [];
    return { status, printed: lines.map((line) => JSON.parse(line) as Line) };
  }

  /** Like `run`, for a command that must exit with status 0. */
  async demand<Line>(...args: string[]): Promise<Line[]> {
    const { status, printed } = await this.run<Line>(...args);
    if (status === 0) return printed;
    throw new Error(`"${args.join(' ')}" ${status === null ? 'hung' : `exited with status ${status}`}. ${this.lastWords()}`);
  }
}
