import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { atExit } from '../test/servers/cleanup.js';
import { endedChildrenCpuSeconds, peakBytes, type Usage } from './usage.js';

const SAMPLE_MS = 50;
const KEPT_LOG_CHARACTERS = 2000;
const TIMEOUT_MS = 3_600_000;

export interface NodeProcess {
  readonly pid: number;
  /** Rejects, with the end of its log, if it fails. Its CPU time is right only if no other child ended meanwhile. */
  readonly ended: Promise<Required<Usage>>;
  /** What it has printed. */
  output(): string;
  stop(): Promise<void>;
}

/** `statuses` are those with which it has not failed. `program` may stand in for Node. */
export function startNode(args: string[], { program = process.execPath, statuses = [0] } = {}): NodeProcess {
  const cpuBefore = endedChildrenCpuSeconds();
  const child = spawn(program, args, {
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  const pid = child.pid!;
  const forget = atExit(() => child.kill('SIGKILL'));
  let [output, log] = ['', ''];
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (log = (log + text).slice(-KEPT_LOG_CHARACTERS)));
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, peakBytes(pid))), SAMPLE_MS);

  const ended = once(child, 'close').then(([status, signal]) => {
    clearInterval(sampler);
    forget();
    if (!statuses.includes(status) && !child.killed) throw new Error(`It ended with ${signal ?? `status ${status}`}:\n${log}`);
    if (signal === 'SIGKILL') throw new Error(`It did not end in time:\n${log}`);
    return { cpuSeconds: endedChildrenCpuSeconds() - cpuBefore, peakBytes: peak };
  });
  return {
    pid,
    ended,
    output: () => output,
    async stop() {
      child.kill('SIGTERM');
      await ended;
    },
  };
}
