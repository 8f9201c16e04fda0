// npm run servers                  starts the servers, prints their addresses and waits for Ctrl-C
// npm run servers -- COMMAND...    runs the command with those addresses in its environment
// npm run servers -- --fetch       only fetches the jars of Kafka and of the schema registry
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { kafkaClassPath, startServers } from './index.js';
import { registryHome } from './registry.js';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

async function runCommand([program, ...args]: string[], env: Record<string, string>): Promise<number> {
  const child = spawn(program, args, { stdio: 'inherit', env: { ...process.env, ...env } });
  for (const signal of ENDING_SIGNALS) process.on(signal, () => child.kill(signal));
  const [status, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  return status ?? 128 + constants.signals[signal];
}

async function waitForSignal(env: Record<string, string>): Promise<number> {
  for (const [name, value] of Object.entries(env)) console.log(`export ${name}=${value}`);
  console.error('Ctrl-C stops the servers and deletes their data.');
  await Promise.race(ENDING_SIGNALS.map((signal) => once(process, signal)));
  return 0;
}

async function serve(command: string[]): Promise<number> {
  const servers = await startServers();
  try {
    return await (command.length > 0 ? runCommand(command, servers.env) : waitForSignal(servers.env));
  } finally {
    await servers.dispose();
  }
}

try {
  const command = process.argv.slice(2);
  if (command[0] === '--fetch') await kafkaClassPath().then(registryHome);
  else process.exitCode = await serve(command);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 2;
}
