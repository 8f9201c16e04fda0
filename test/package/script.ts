import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

/** Starts a line of shell in a process group of its own, as a terminal does. It is killed when the test ends. */
export function startScript(line: string, cwd: string, env: NodeJS.ProcessEnv = process.env) {
  const child = spawn('sh', ['-c', line], { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  let [said, isOver] = ['', false];
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (piece) => (said += piece));
  const ended = once(child, 'close').then(([status]) => ((isOver = true), { status, said }));
  const signal = (name: NodeJS.Signals) => void (isOver || process.kill(-child.pid!, name));
  onTestFinished(() => signal('SIGKILL'));
  return { ended, signal, said: () => said };
}
